"""Faults planted in the strict simulator, and what the diagnostic commands report."""

import json
import re
import signal
import tarfile

import pytest

from tests.common import wait_until

TREE = "fat2 4 2 4"
HOSTILE = b'=cmd|"<b>\x1b[31m\xff\n{x}'


def up(subnet, *flags):
    subnet.daemon = subnet.start_weftd(*flags)
    subnet.wait_until_up()
    return subnet


def weft(subnet, *words, host="", status=0):
    done = subnet.run("weft", *words, host=host, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def report(subnet, *words, host=""):
    return json.loads(subnet.run("weft", *words, "--json", host=host, check=False).stdout)


def examine(subnet, *flags, host=""):
    return report(subnet, "doctor", "--interval", "50ms", *flags, host=host)["findings"]


def faults(subnet, *flags, host=""):
    return [one for one in examine(subnet, *flags, host=host) if one["severity"] != "info"]


def only(findings):
    assert len(findings) == 1, findings
    return findings[0]


def up_with_partitions(subnet, text):
    (subnet.folder / "partitions.conf").write_text(text)
    return up(subnet, "--partitions", "partitions.conf")


@pytest.mark.parametrize("shape", ["pair", "star 3", TREE, "fat3 4", "torus 3 3 1 1"])
def test_a_healthy_fabric_of_mixed_models_gets_no_warning(simulate, shape):
    subnet = up(simulate(shape, "--vary"))
    subnet.console("clear")
    assert [one["code"] for one in examine(subnet, host="node00002")] == ["no-standby"]
    assert "No problems found" in weft(subnet, "doctor", "--local")
    weft(subnet, "reach")
    assert subnet.figures()["changes"] == 0


def test_without_a_manager_there_is_one_finding_and_ping_still_tests_the_cables(simulate):
    subnet = simulate(TREE)
    for flags in [], ["--local"]:
        finding = only(examine(subnet, *flags))
        assert (finding["code"], finding["place"]) == ("no-sm", "sim0 port 1")
        assert "Initializing" in finding["fault"]
    assert "directed route" in weft(subnet, "ping", "-c", "1", "node00009")
    assert only(report(subnet, "reach")["findings"])["code"] == "port-not-active"
    assert subnet.figures()["sets"] == 0


@pytest.mark.parametrize(
    ("plant", "code", "place"),
    [
        ("mode leaf2:1 1xSDR", "link-narrow", "leaf2 port 1 <-> node00005 mlx5_0"),
        ("counter leaf2:5 SymbolErrorCounter 5 90", "link-errors", "leaf2 port 5"),
        ("counter leaf2:1 LinkDownedCounter 1 2", "link-flapping", "leaf2 port 1 <-> node00005"),
        ("counter leaf2:1 PortXmitWait 0 4000000000", "congestion", "leaf2 port 1"),
        ("manner node00005 silent", "node-silent", "leaf2 port 1"),
        ("manner leaf2 silent", "node-silent", "spine1 port 2 and spine2 port 2"),
        ("copy-guids node00002 node00009", "duplicate-guid", "leaf3 port 1"),
        ("route leaf2 node00009 255", "unreachable", "leaf2"),
        ("route leaf3 node00009 2", "unreachable", "leaf3 port 2"),
        ("route leaf3 node00009 5", "forwarding-loop", "leaf3 port 5"),
        ("pull node00001", "port-down", "sim0 port 1"),
    ],
)
def test_one_fault_is_one_finding_at_its_place(simulate, plant, code, place):
    subnet = up(simulate(TREE), "--sweep", "0")
    subnet.console(plant)
    finding = only(faults(subnet))
    assert finding["code"] == code and place in finding["place"], finding


def test_two_ports_with_one_lid_are_both_named(simulate):
    subnet = up(simulate(TREE), "--sweep", "0")
    subnet.console(f"lid node00009 {subnet.lid('node00005')}")
    finding = only(faults(subnet))
    assert finding["code"] == "duplicate-lid"
    assert "node00005" in finding["place"] and "node00009" in finding["fault"]


def test_a_missing_uplink_is_one_finding_with_or_without_the_expected_cabling(simulate):
    subnet = up(simulate(TREE))
    weft(subnet, "topology", "-o", "cables.csv")
    subnet.console("pull leaf3:6")
    subnet.wait_until_up()
    finding = only(faults(subnet))
    assert (finding["code"], finding["place"]) == ("uplinks-missing", "leaf3")
    assert "none to spine2" in finding["fault"]
    assert only(faults(subnet, "--expect", "cables.csv"))["code"] == "cable-gone"

    (subnet.folder / "known").write_bytes(b"\xef\xbb\xbf2999-01-01 uplinks-missing LEAF3 # due\r\n")
    assert "1 silenced" in weft(subnet, "doctor", "-i", "0", "--silences", "known")


def test_the_credit_loop_that_opensm_makes_on_a_ring_is_found(simulate):
    subnet = simulate("ring 5 1")
    subnet.start_opensm()
    subnet.wait_until_up()
    assert subnet.console("loops")
    assert only(faults(subnet))["code"] == "credit-loop"


def test_a_standby_is_told_why_and_a_lost_master_is_noticed(simulate):
    subnet = up(simulate("star 3"), "--priority", "5")
    standby = subnet.start_weftd(host="node00002")
    wait_until(lambda: [f["code"] for f in examine(subnet, host="node00002")] != ["sm-standby"])
    subnet.wait_until_serving("node00001", "node00003")
    assert "(priority 5) has the higher" in only(examine(subnet, host="node00002"))["fault"]
    for daemon in standby, subnet.daemon:
        daemon.kill()
        daemon.wait()
    assert "no master SM any more" in only(examine(subnet))["fault"]


def test_a_host_too_slow_for_the_broadcast_group_and_odd_firmware_are_named(simulate):
    subnet = up(simulate("star 4"), "--sweep", "0")
    subnet.console("mode node00003 1xSDR")
    subnet.console("firmware node00004 7")
    found = {one["code"]: one for one in examine(subnet)}
    assert set(found) == {"link-narrow", "firmware-mixed", "no-standby"}
    assert "cannot join the IPoIB group" in found["link-narrow"]["fault"]
    assert found["firmware-mixed"]["place"] == "node00004 mlx5_0"
    assert "20.7.1000" in found["firmware-mixed"]["fault"]


def test_hosts_that_talk_only_beyond_index_0(simulate):
    subnet = simulate("star 3")
    members = ", ".join(f"{subnet.guid(host)}=full" for host in ["node00002", "node00003"])
    up_with_partitions(subnet, f"Default=0x7fff,ipoib: ALL, SELF=full;\njobs=0x2: {members};\n")
    said = weft(subnet, "reach", "node00002", "node00003")
    assert "talk to each other on 0x8002 only" in said and "256-byte" in said
    finding = only(faults(subnet))
    assert finding["code"] == "partition-index0" and "index 1" in finding["fault"]
    assert "node00002 mlx5_0 and node00003 mlx5_0" in finding["place"]


def test_reach_names_hosts_that_share_no_partition(simulate):
    subnet = up_with_partitions(simulate("star 3"), "Default=0x7fff,ipoib: ALL, SELF=full;\n")
    reach = report(subnet, "reach")
    assert (reach["pairs"], reach["reachable"]) == (6, 4)
    assert only(reach["findings"])["code"] == "no-common-partition"


@pytest.mark.parametrize(("port", "code"), [(2, "route-astray"), (7, "route-dead-end")])
def test_reach_names_the_port_that_a_wrong_route_takes(simulate, port, code):
    subnet = up(simulate(TREE, "--spare-ports", "1"), "--sweep", "0")
    subnet.console(f"route leaf3 node00009 {port}")
    finding = only(report(subnet, "reach")["findings"])
    assert finding["code"] == code and f"leaf3 port {port}" in finding["place"], finding


def test_a_partition_member_that_does_not_exist(simulate):
    subnet = up_with_partitions(
        simulate("star 2"), "Default=0x7fff,ipoib: ALL=full;\njobs=0x2: ALL=full, 0x1234;\n"
    )
    finding = only(faults(subnet, "--partitions", "partitions.conf"))
    assert (finding["code"], finding["place"]) == ("partition-member-absent", f"{0x1234:#018x}")


def two_cables(simulate, *flags):
    subnet = simulate("host-ring 2")
    subnet.start_weftd(*flags)
    for port in "node00001:1", "node00001:2":
        subnet.wait_until_up(port)
    return subnet


def test_two_subnets_with_one_prefix(simulate):
    finding = only(faults(two_cables(simulate)))
    assert (finding["code"], finding["place"]) == ("prefix-shared", "sim0 port 1 and sim0 port 2")
    assert faults(two_cables(simulate, "--subnet-prefix", "auto")) == []


def test_a_lid_in_two_subnets_is_refused_and_a_local_port_goes_by_its_card(simulate):
    subnet = two_cables(simulate)
    said = weft(subnet, "port", subnet.lid("node00002:1"), "--disable", "--yes", status=2)
    assert "sim0 port 1" in said and "sim0 port 2" in said
    assert subnet.facts("port node00002:1")["state"] == "Active"

    assert "has several ports" in weft(subnet, "port", "sim0", "--disable", "--yes", status=2)

    weft(subnet, "port", "sim0:2", "--disable", "--yes")
    assert report(subnet, "port", "sim0:2")["physical_state"] == "Disabled"
    assert only(faults(subnet, "-C", "sim0", "-P", "2"))["code"] == "port-disabled"
    weft(subnet, "port", "sim0:2", "--enable")
    subnet.wait_until_up("node00001:2")
    assert subnet.facts("port node00001:2")["state"] == "Active"


def test_port_asks_only_before_cutting_hosts_off(simulate):
    subnet = up(simulate(TREE))
    assert "would cut off node00005" in weft(subnet, "port", "leaf2:1", "--disable", status=2)
    assert subnet.facts("port node00005")["state"] == "Active"
    weft(subnet, "port", "leaf2:6", "--disable")
    assert subnet.facts("port leaf2:6")["state"] == "Down"
    subnet.wait_until_up()
    assert "would cut off node00005" in weft(subnet, "port", "leaf2:5", "--reset", status=2)
    weft(subnet, "port", "leaf2:6", "--enable")
    wait_until(lambda: subnet.facts("port leaf2:6")["state"] != "Active")

    subnet.daemon.send_signal(signal.SIGSTOP)
    weft(subnet, "port", "leaf2:6", "--reset")
    assert subnet.facts("port leaf2:6")["state"] != "Active"
    assert subnet.figures()["refusals"] == 0


def test_ping_reach_and_trace_agree_on_a_broken_route(simulate):
    subnet = up(simulate(TREE), "--sweep", "0")
    assert "256-byte" in weft(subnet, "ping", "-c", "1", "-G", subnet.guid("node00009"))
    flood = report(subnet, "ping", "-f", "-c", "50", "-L", subnet.lid("node00009"))
    assert flood["received"] == 50
    assert 0 < flood["microseconds"]["min"] <= flood["microseconds"]["p99"]

    subnet.console("route leaf1 node00009 255")
    assert "100% lost" in weft(subnet, "ping", "-c", "1", "-t", "50ms", "node00009", status=1)
    reach = report(subnet, "reach")
    assert (reach["pairs"], reach["reachable"], reach["answered"]) == (240, 236, 21)
    assert only(reach["findings"])["place"] == "leaf1"
    there, back = report(subnet, "trace", "node00002", "node00009")["ways"]
    assert (there["problem"]["code"], there["problem"]["place"]) == ("no-route", "leaf1")
    assert back["arrives"] and len(back["hops"]) == 4


def test_a_multicast_trace_arrives_once_both_have_joined(simulate):
    subnet = up(simulate(TREE))
    words = "trace", "node00002", "node00009", "--mlid", "0xc000"
    assert "have joined" in weft(subnet, *words, status=1)
    subnet.start_hosts("broadcast")
    wait_until(lambda: subnet.run("weft", *words, check=False).returncode)
    hops = report(subnet, *words)["ways"][0]["hops"]
    names = [hops[0]["from"]["name"], *(hop["to"]["name"] for hop in hops)]
    assert (names[0], names[-1]) == ("node00002 mlx5_0", "node00009 mlx5_0")
    assert [hop["from"]["name"] for hop in hops] == names[:-1] and len(set(names)) == len(names)
    # A tree has one such way. `ibtracert -m` would print it, but that of rdma-core 56 crashes.
    for leaving in (hop["from"] for hop in hops[1:]):
        table = subnet.run("ibroute", "-M", str(leaving["lid"]), "0xc000", "0xc000").stdout
        marks = re.search(r"^0xc000 {6}(.*)", table, re.M)[1][::2]
        assert marks[leaving["port"]] == "x", table


def test_a_silent_host_and_a_saturated_counter_spoil_no_other_reading(simulate):
    subnet = up(simulate("star 4"), "--sweep", "0")
    subnet.console("manner node00004 silent")
    subnet.console("counter-width node00002 32")
    subnet.console(f"counter node00002 PortXmitWait {2**32 - 1}")
    seen = report(subnet, "counters", "-i", "10ms")
    hosts = {p["port"]["name"]: p["counters"] for p in seen["ports"] if p["port"]["kind"] == "host"}
    assert len(hosts) == 3 and all(hosts.values())
    wait = hosts["node00002 mlx5_0"]["transmit_wait"]
    assert wait["saturated"] and wait["per_second"] is None
    assert only(seen["problems"])["place"].endswith("port 4")
    assert "saturated" in weft(subnet, "counters", "-i", "10ms", "node00002")
    metrics = weft(subnet, "counters", "--prometheus")
    assert len(re.findall(r'^weft_port_answers.*node="node.* 1$', metrics, re.M)) == 3
    assert re.search(r'^weft_port_counter_saturated.*node00002.*"transmit_wait"', metrics, re.M)


def test_a_counter_cleared_by_another_is_a_reset_and_we_clear_only_when_asked(simulate):
    subnet = up(simulate("star 2"))

    def errors():
        ports = report(subnet, "counters", "-i", "10ms", "node00002")["ports"]
        return only(ports)["counters"]["symbol_errors"]

    subnet.console("counter node00002 SymbolErrorCounter 500 3")
    seen = errors()
    assert (seen["reset"], seen["increase"]) == (True, 3)
    subnet.console("counter node00002 SymbolErrorCounter 500 3")
    assert "was reset, and rose by at least 3" in only(faults(subnet))["fault"]
    assert errors()["value"] == 3
    weft(subnet, "counters", "node00002", "--reset")
    assert errors()["value"] == 0


def test_watching_gives_a_line_for_each_interval(simulate):
    subnet = up(simulate("pair"))
    subnet.start("weft", "counters", "--watch", "--json", "-i", "10ms")
    log = subnet.log_of("weft")
    wait_until(lambda: log.read_text().count("\n") < 3)
    assert [len(json.loads(line)["ports"]) for line in log.read_text().split("\n")[:3]] == [2] * 3


def test_a_hostile_description_stays_text(simulate):
    subnet = up(simulate("star 3"), "--sweep", "0")
    guid = subnet.guid("node00002")
    subnet.console("mode node00002 1xSDR")
    subnet.console(f"describe node00002 {HOSTILE.hex()}")
    for words in [
        ["doctor", "-i", "0"],
        ["ping", "-c", "1", guid],
        ["trace", guid],
        ["counters", "-i", "0"],
        ["port", guid],
    ]:
        text = subnet.run("weft", *words, check=False).stdout
        assert r"\x1b[31m\xff\x0a{x}" in text and "\x1b" not in text and "\ufffd" not in text
        assert r"\\x1b[31m" in json.dumps(report(subnet, *words))
    assert r'node="=cmd|\"<b>\\x1b[31m' in weft(subnet, "counters", "--prometheus")


def test_the_bundle_can_be_read_back_and_holds_no_key(simulate):
    key = 0x5EC2E75EC2E7
    subnet = simulate("star 3")
    (subnet.folder / "weft.toml").write_text(f'[keys]\nm_key = "{key:#x}"\nsm_key = "{key:#x}"\n')
    up(subnet, "--config", "weft.toml")
    flags = ["--config", "weft.toml", "--m-key", hex(key), "--socket", subnet.socket_of()]
    weft(subnet, "doctor", "-i", "0", *flags, "--bundle", "b.tar")
    with tarfile.open(subnet.folder / "b.tar") as bundle:
        names = {name.removeprefix("weft-bundle/") for name in bundle.getnames()}
    assert {"doctor.json", "status.json", "events.json", "weft.toml"} <= names
    raw = (subnet.folder / "b.tar").read_bytes().lower()
    for form in f"{key:x}".encode(), str(key).encode(), key.to_bytes(6, "big").lower():
        assert form not in raw

    subnet.run("tar", "xf", "b.tar")
    saved = [
        "--from",
        "weft-bundle/subnet1/fabric.json",
        "--lfts",
        "weft-bundle/subnet1/routes.lfts",
    ]
    assert "6 of 6 pairs" in weft(subnet, "reach", *saved)
    assert weft(subnet, "trace", "node00001", "node00003", *saved).count("Arrives") == 2
