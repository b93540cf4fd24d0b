"""weftd watches the fabric by itself: as the master, and as a monitor under OpenSM."""

import json
import re
from datetime import datetime, timedelta

import pytest

from tests.common import wait_for, wait_until
from tests.daemon.bed import free_port, scrape, stop


def prepare(host, interval="100ms"):
    """Returns a function that lists the findings of which the event program has heard."""
    heard, program = host.folder / "heard", host.folder / "program"
    heard.touch()
    program.write_text(f"#!/bin/sh\ncat >>{heard}\n")
    program.chmod(0o755)
    host.config.write_text(
        f'[daemon]\nevent_program = "{program}"\n[monitoring]\ninterval = "{interval}"\n'
    )

    def findings():
        events = map(json.loads, heard.read_text().split("\n")[:-1])
        return sorted((one["code"], one["cleared"]) for one in events if "cleared" in one)

    return findings


def retrain(subnet, port, mode):
    for command in f"mode {port} {mode}", f"pull {port}", f"plug {port}":
        subnet.console(command)


def plant_the_nights_faults(subnet):
    subnet.console("cable leaf1:2 part=MCP1600-E002 serial=MT0001")
    subnet.console("cable leaf2:2 part=MCP1600-E003 serial=MT0002")
    subnet.console("counter leaf1:2 SymbolErrorCounter 39000")
    subnet.console("counter-rate leaf1:2 SymbolErrorCounter 300")
    retrain(subnet, "leaf2:2", "1xSDR")


BOTH = [("link-errors", False), ("link-narrow", False)]
CLEARED = [(code, True) for code, _ in BOTH]


def assert_one_command_tells_all(host):
    def told(code):
        report = host.weft("doctor", "--since", "1h").stdout
        return [part for part in report.split("\n\n") if part.startswith(f"warning {code}: ")]

    wait_for(lambda: told("link-errors") and told("link-narrow"), "the history to have both")
    [errors], [narrow] = told("link-errors"), told("link-narrow")
    assert "leaf1 port 2 <-> node00002" in errors and "MCP1600-E002, serial number MT0001" in errors
    assert "leaf2 port 2 <-> node00004" in narrow and "MCP1600-E003, serial number MT0002" in narrow
    for part in errors, narrow:
        [when] = re.findall(r"since (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)", part)
        assert timedelta() <= datetime.now() - datetime.fromisoformat(when) < timedelta(minutes=5)


def test_the_nights_faults_are_told_once_even_across_a_restart(subnet, host):
    findings, port = prepare(host), free_port()
    daemon = host.serve("--metrics", str(port))
    plant_the_nights_faults(subnet)
    wait_until(lambda: findings() != BOTH and findings() + ["is all that was heard"])
    assert_one_command_tells_all(host)
    with scrape(port) as reply:
        assert 'weft_findings{subnet="sim0:1",code="link-errors"} 1' in reply.read().decode()

    stop(daemon)
    host.serve()
    assert host.weft("status").returncode == 1
    doctor = host.ask("doctor", "-i", "1ms")["findings"]
    warnings = sorted(one["code"] for one in doctor if one["severity"] == "warning")
    listed = sorted(one["code"] for one in host.subnet("status")["findings"])
    assert warnings == listed == ["link-errors", "link-narrow"]

    subnet.console("counter-rate leaf1:2 SymbolErrorCounter 0")
    retrain(subnet, "leaf2:2", "4xQDR")
    wait_for(lambda: len(findings()) >= 4, "both to be cleared")
    assert findings() == sorted(BOTH + CLEARED)
    assert host.weft("status").returncode == 0


@pytest.mark.slow
def test_with_no_config_the_event_program_hears_within_30_seconds(subnet, host):
    findings = prepare(host)
    host.config.write_text("")
    host.serve("--event-program", host.folder / "program")
    plant_the_nights_faults(subnet)
    wait_for(lambda: findings() == BOTH, "both faults", 30)
    assert_one_command_tells_all(host)


def past_findings(host):
    events = host.ask("events")["events"]
    return sorted((one["code"], one["cleared"]) for one in events if "cleared" in one)


def test_a_finding_is_raised_once_and_cleared_once_across_a_takeover(subnet, host, host_on):
    standby = host_on(subnet, "node00003")
    first, second = prepare(host), prepare(standby)
    master = host.serve()
    standby.serve(state="standby")
    plant_the_nights_faults(subnet)
    wait_until(lambda: first() != BOTH or past_findings(standby) != BOTH)
    wait_until(lambda: standby.weft("status").stdout.count("serial number MT000") != 2)

    master.kill()
    standby.wait_for_states("master")
    assert_one_command_tells_all(standby)
    subnet.console("counter-rate leaf1:2 SymbolErrorCounter 0")
    retrain(subnet, "leaf2:2", "4xQDR")
    wait_for(lambda: len(second()) >= 2, "both to be cleared")
    assert second() == CLEARED

    host.serve(state="standby")
    wait_until(lambda: past_findings(host) != sorted(BOTH + CLEARED))
    assert (first(), host.weft("status").returncode) == (BOTH, 0)


def test_both_hosts_of_a_pair_show_its_bad_cable_and_one_tells_of_it(simulate, host_on):
    subnet = simulate("pair")
    hosts = [host_on(subnet, name) for name in ("node00001", "node00002")]
    first, second = map(prepare, hosts)
    hosts[0].serve()
    hosts[1].serve(state="standby")
    subnet.console("cable node00002:1 serial=MT0007")
    subnet.console("counter-rate node00002:1 SymbolErrorCounter 300")
    for host in hosts:
        wait_for(lambda: "MT0007" in host.weft("status").stdout, "the finding")
        assert host.weft("status").returncode == 1
    wait_until(lambda: first() + second() != [("link-errors", False)])


def test_a_monitor_watches_under_weftd_and_remembers_its_findings(subnet, host, host_on):
    host.serve()
    monitor = host_on(subnet, "node00003")
    findings = prepare(monitor)
    daemon = monitor.serve("--monitor", "--sweep", "0.2", state="not-active")
    plant_the_nights_faults(subnet)
    wait_until(lambda: findings() != BOTH and findings() + ["is all that was heard"])
    assert len(host.subnet("sms")["election"]["managers"]) == 1

    stop(daemon)
    monitor.serve("--monitor", "--sweep", "0.2", state="not-active")
    subnet.console("counter-rate leaf1:2 SymbolErrorCounter 0")
    retrain(subnet, "leaf2:2", "4xQDR")
    wait_for(lambda: len(findings()) >= 4, "both to be cleared")
    assert findings() == sorted(BOTH + CLEARED)


def test_a_silenced_bad_link_leaves_the_routes_and_alarms_nobody(subnet, host):
    findings, silences = prepare(host), subnet.folder / "silences"
    silences.write_text("2999-01-01 link-errors leaf2:3\n")
    host.environment["WEFT_SILENCES"] = str(silences)
    host.serve()
    subnet.console("counter-rate leaf2:3 SymbolErrorCounter 300")
    host.wait_for_log("routes avoid it")
    status = host.weft("status", "--json")
    [report] = json.loads(status.stdout)["subnets"]
    assert [one["code"] for one in report["silenced"]] == ["link-errors", "link-avoided"]
    assert (status.returncode, host.weft("doctor", "-i", "1ms").returncode) == (0, 0)
    assert findings() == []

    silences.write_text("")
    wait_for(lambda: findings() == [("link-errors", False)], "the finding")


def test_a_link_that_is_out_is_told_once_and_is_back_when_its_cable_is_moved(simulate, host_on):
    subnet = simulate("fat2 2 2 2", "--spare-ports", "1")
    host = host_on(subnet)
    prepare(host)
    host.serve()
    subnet.console("cable leaf2:3 errors=300")
    host.wait_for_log("routes avoid it")
    silences = subnet.folder / "silences"
    silences.write_text("2999-01-01 link-errors leaf2:3\n")
    host.environment["WEFT_SILENCES"] = str(silences)  # not for weftd
    doctor = host.ask("doctor", "-i", "1ms")["findings"]
    assert [one["severity"] for one in doctor if one["code"] == "link-avoided"] == ["warning"]
    silences.write_text("")

    subnet.console("cable leaf2:3 errors=0")
    subnet.console("move-cable leaf2:3 leaf2:5")

    def past(code):
        findings = host.ask("doctor", "--since", "1h")["findings"]
        return [one for one in findings if one["code"] == code]

    wait_for(lambda: [one for one in past("link-avoided") if one["until"]], "its end")
    wait_for(lambda: host.ask("counters", "leaf2:5", "--since", "1h").get("ports"), "its samples")
    [errors] = past("link-errors")
    assert re.findall(r"In all, (.*?) counted", errors["fault"]) == ["leaf2 port 3"]


@pytest.mark.parametrize("adapter", ["node00003", "node00001"], ids=["elsewhere", "beside"])
def test_a_monitor_watches_under_opensm_and_writes_nothing(subnet, host_on, adapter):
    opensm = subnet.bring_up("opensm")
    host = host_on(subnet, adapter)
    findings = prepare(host)
    host.serve("--monitor", "--sweep", "0.2", state="not-active")
    assert "sim0 port 1: monitor, subnet up" in host.weft("status").stdout
    assert subnet.run("saquery", "-s").stdout.count("PortInfoRecord dump") == 1
    assert host.ask("drain", "spine1")["error"]["code"] == "not-master"

    plant_the_nights_faults(subnet)
    wait_until(lambda: not set(BOTH) <= set(findings()) and findings() + ["is all that was heard"])
    assert_one_command_tells_all(host)

    opensm.kill()
    wait_for(lambda: ("no-sm", False) in findings(), "the monitor to miss the master")
    sets = subnet.figures()["sets"]
    subnet.console("pull leaf2:3")
    host.wait_for_log("leaf2 port 3 <-> spine1 port 2: went down")
    subnet.console("plug leaf2:3")
    host.wait_for_log("leaf2 port 3 <-> spine1 port 2: came up")
    assert host.weft("sweep").returncode == 0
    assert subnet.figures()["sets"] == sets
    assert not list(host.state.glob("*.json"))


def test_a_monitor_is_never_run_once(host):
    done = host.weftd("--monitor", "--once")
    assert (done.returncode, "a monitor writes nothing" in done.stderr) == (2, True)
