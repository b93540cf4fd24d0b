"""`weft cables` and `weft switches --health`, judged by the vendor's and the standard tools."""

import json
import math
import re

import pytest

from tests.docs.pages import quoted_in
from tests.docs.test_reference import DOCS, fields_in
from tests.strict.bed import Subnet
from tests.strict.mstflint import mstreg_command

# Each leaf has its hosts on ports 1 and 2, and spine1 on port 3.
TREE = "fat2 2 1 2"
PLANTED = """model leaf1 0xd2f0
    mode leaf1:3 4xHDR
    mode leaf1:2 4xEDR
    cable leaf1:3 vendor=Mellanox part=MFS1S00-H015E serial=MT2049FT01234 length=15 celsius=47.25
    cable leaf1:3 rx=1000,500,0,2000 tx=1100,1200,1300,1400 raw-ber=3e-7 effective-ber=2e-13
    cable leaf2:3 connector=OSFP length=2.5 serial=OSFP1 vendor=a%1b[31m%ff%0a
    counter leaf1:3 PortFECCorrectableBlockCtr 70001
    counter leaf1:3 PortFECUncorrectableBlockCtr 3
    counter leaf1:3 PortFECCorrectedSymbolCtr 90002
    counter leaf1:2 FECCorrectableBlockCtrLane0 100
    counter leaf1:2 FECCorrectableBlockCtrLane3 23
    counter leaf1:2 FECUncorrectableBlockCtrLane1 5
    box leaf1 part=MQM8790-HS2F serial=MT2001X00042 celsius=61.5 fans=6100,0,26000 uptime=270000
    firmware leaf1 2012"""


def plant(subnet):
    for line in PLANTED.splitlines():
        subnet.console(line)
    return subnet


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    with Subnet(tmp_path_factory.mktemp("cables"), TREE, "--spare-ports", "1") as subnet:
        plant(subnet).bring_up("weftd")
        yield subnet
        assert subnet.console("complaints") == ""


def report(subnet, *words):
    return json.loads(subnet.run("weft", *words, "--json", check=False).stdout)


def cable(subnet, port):
    (only,) = report(subnet, "cables", port)["cables"]
    return only


def register(subnet, name, indexes=None):
    """The fields of one of leaf1's registers, as mstflint decodes them."""
    if not (mstreg := mstreg_command()):
        pytest.skip("mstreg comes from Debian's archive, which this host does not use")
    device = f"lid-{subnet.lid('leaf1')},sim0,1"
    words = [*mstreg, "-d", device, "--reg_name", name, "--get"]
    text = subnet.run(*words, *(["--indexes", indexes] if indexes else [])).stdout
    return {key: int(value, 16) for key, value in re.findall(r"^(\S+) +\| (0x\w+)", text, re.M)}


def text_of(fields, name):
    words = [value for key, value in fields.items() if key.startswith(f"{name}[")]
    return b"".join(word.to_bytes(4, "big") for word in words).decode().strip(" \0")


def dotted(text):
    return dict(re.findall(r"^(\w+):\.*\s*(\S+)$", text, re.M))


def test_mstreg_reads_the_same_cable(planted):
    ours = cable(planted, "leaf1:3")
    end = ours["from"]
    port = "local_port=3,pnat=1,lp_msb=0,port_type=0"
    module = register(planted, "PDDR", f"{port},page_select=3")
    assert ours["vendor"] == text_of(module, "vendor_name") == "Mellanox"
    assert ours["part"] == text_of(module, "vendor_pn") == "MFS1S00-H015E"
    assert ours["serial"] == text_of(module, "vendor_sn") == "MT2049FT01234"
    assert ours["length_m"] == module["cable_length"] == 15
    assert (ours["type"], module["cable_type"]) == ("active", 1)
    assert end["temperature_c"] == module["temperature"] / 256 == 47.25
    assert end["rx_power_dbm"] == [0, -3.01, -40, 3.01]
    for way in ("rx", "tx"):
        whole_dbm = [(module[f"{way}_power_lane{lane}"] ^ 0x8000) - 0x8000 for lane in range(4)]
        assert list(map(round, end[f"{way}_power_dbm"])) == whole_dbm

    rates = register(planted, "PPCNT", f"{port},swid=0,grp=0x16,prio_tc=0,lp_gl=0")
    for name, value in (("raw_ber", 3e-7), ("effective_ber", 2e-13)):
        assert math.isclose(rates[f"{name}_coef"] / 10 ** rates[f"{name}_magnitude"], value)
        assert math.isclose(end[name], value)


def test_mstreg_and_vendstat_read_the_same_switch(planted):
    (ours,) = report(planted, "switches", "--health", "leaf1")["switches"]
    label = register(planted, "MSGI")
    assert ours["model"] == text_of(label, "part_number") == "MQM8790-HS2F"
    assert ours["serial"] == text_of(label, "serial_number") == "MT2001X00042"
    sensor = register(planted, "MTMP", "sensor_index=0,slot_index=0")
    assert ours["temperature_c"] == sensor["temperature"] / 8 == 61.5
    assert [tuple(fan.values()) for fan in ours["fans"]] == [
        (1, 6100, "ok"),
        (2, 0, "too-slow"),
        (3, 26000, "too-fast"),
    ]
    assert register(planted, "MFSM", "tacho=3")["rpm"] == 26000
    alarms = register(planted, "FORE")
    assert (alarms["fan_under_limit"], alarms["fan_over_limit"]) == (1 << 2, 1 << 3)

    theirs = dotted(planted.run("vendstat", "-N", planted.lid("leaf1")).stdout)
    assert ours["firmware"] == theirs["fw_version"] == "20.2012.1000"
    assert ours["psid"] == theirs["fw_psid"].strip("'") == "SIM_SWITCH"
    assert 270_000 <= ours["uptime_seconds"] <= int(theirs["hw_uptime"], 16) < 273_600


def test_perfquery_reads_the_same_fec_counters(planted):
    def theirs(port):
        return dotted(planted.run("perfquery", "-T", planted.lid("leaf1"), port).stdout)

    ours, of_port = cable(planted, "leaf1:3")["from"]["fec"], theirs("3")
    assert ours["corrected_blocks"] == int(of_port["PortFECCorrectableBlockCtr"]) == 70001
    assert ours["uncorrectable_blocks"] == int(of_port["PortFECUncorrectableBlockCtr"]) == 3
    assert ours["corrected_symbols"] == int(of_port["PortFECCorrectedSymbolCtr"]) == 90002

    ours, by_lane = cable(planted, "leaf1:2")["from"]["fec"], theirs("2")
    totals = ("corrected", "Correctable", 123), ("uncorrectable", "Uncorrectable", 5)
    for name, counter, total in totals:
        lanes = [int(by_lane[f"FEC{counter}BlockCtrLane{lane}"]) for lane in range(12)]
        assert ours[f"{name}_blocks"] == sum(lanes) == total


def test_each_cable_has_one_line_and_its_text_is_made_safe(planted):
    lines = planted.run("weft", "cables").stdout.splitlines()
    assert len(lines) == 1 + 6
    assert " ".join(lines[3].split()) == (
        "leaf1 3 spine1 port 1 Mellanox MFS1S00-H015E MT2049FT01234 15 m active "
        "47 C -40.0 3e-07 2e-13"
    )
    assert re.search(r"a\\x1b\[31m\\xff +SIM-AOC-10M +OSFP1 +2\.5 m", lines[6])
    details = planted.run("weft", "cables", "leaf1:3").stdout
    assert re.search(r"Receive power +0\.00, -3\.01, -40\.00, 3\.01 dBm", details)
    assert "70001 corrected, 3 uncorrectable" in details
    assert re.search(
        r"leaf1 +MQM8790-HS2F +MT2001X00042 +20\.2012\.1000 +3 d 3 h +62 C +fan 2 is too slow",
        planted.run("weft", "switches", "--health").stdout,
    )
    documents = [report(planted, "cables"), report(planted, "switches", "--health")]
    assert fields_in(documents) - set(quoted_in(DOCS / "json.md")) == set()


def test_a_link_that_is_down_has_the_firmwares_reason(planted):
    assert cable(planted, "leaf1:4")["from"]["down_code"] == 1024
    trouble = register(planted, "PDDR", "local_port=4,pnat=1,lp_msb=0,port_type=0,page_select=1")
    assert text_of(trouble, "status_message") == "Cable is unplugged."
    assert "Cable is unplugged. (code 1024)" in planted.run("weft", "cables", "leaf1:4").stdout


def test_with_no_sm_what_fits_in_an_smp_is_read(simulate):
    subnet = plant(simulate(TREE))
    ours = cable(subnet, "leaf1:3")
    assert (ours["vendor"], ours["length_m"], ours["serial"]) == ("Mellanox", 15, None)
    assert "only over Active links" in subnet.run("weft", "cables").stderr
    (switch,) = report(subnet, "switches", "--health", "leaf1")["switches"]
    assert (switch["serial"], switch["model"]) == ("MT2001X00042", None)
    assert (switch["firmware"], switch["temperature_c"]) == ("20.2012.1000", 61.5)
    assert subnet.console("complaints") == ""


def test_the_doctor_names_the_cable_wherever_it_is_moved(simulate):
    subnet = simulate("fat2 2 2 2", "--spare-ports", "1")
    subnet.console("cable leaf1:3 part=MFS1S00-H015E serial=MT2049FT01234 errors=1000")
    subnet.console("move-cable leaf1:3 leaf1:5")
    subnet.console("redirect leaf1 node00003 7 0x1234 0xffff 2")
    subnet.bring_up("weftd")
    findings = report(subnet, "doctor", "--interval", "100ms")["findings"]
    (errors,) = [one for one in findings if one["code"] == "link-errors"]
    assert "leaf1 port 5" in errors["place"]
    assert errors["fault"].endswith("is Simulated MFS1S00-H015E, serial number MT2049FT01234")

    subnet.console("cable leaf2:3 down-code=15 down-reason=Bad%20signal%20integrity")
    subnet.run("weft", "port", "leaf2:3", "--disable", "--yes")
    (down,) = [one for one in report(subnet, "cables")["cables"] if one["state"] == "Down"]
    assert (down["from"]["name"], down["to"]["name"]) == ("leaf2", "spine1")
    assert (down["from"]["down_code"], down["from"]["down_reason"]) == (15, "Bad signal integrity")
