"""The morning after: what weftd's history tells, and what it survives."""

import os
import pty
import shutil
import signal
import subprocess
from datetime import datetime, timezone

import pytest

from tests.cli import browser
from tests.cli.conftest import Weft
from tests.cli.map_driver import Map
from tests.common import WEFT, wait_for
from tests.daemon.bed import stop

QUICK = '[monitoring]\ninterval = "100ms"\n'


@pytest.fixture(autouse=True)
def sample_quickly(host):
    host.config.write_text(QUICK)


def now():
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds")


def past_of(host, port, since="1h", *flags):
    return host.ask("counters", port, "--since", since, *flags).get("ports", [{}])[0]


def wait_for_samples(host, port="leaf1:1"):
    """Until a sample that began after this call is in the history."""
    start = now()
    wait_for(lambda: past_of(host, port, start).get("seconds", 0) > 0.3, "samples")


def count_errors(subnet, host, port, total):
    """Sets the port's counter, and waits until the history has that many errors."""
    subnet.console(f"counter {port} SymbolErrorCounter {total}")
    wait_for(lambda: past_of(host, port).get("errors") == {"symbol_errors": total}, "the errors")


def incidents(host, *flags):
    return {one["code"]: one for one in host.ask("doctor", "--since", *flags)["findings"]}


def on_a_terminal(host, *words):
    ours, theirs = pty.openpty()
    environment = host.environment | {"NO_COLOR": "1"}
    subprocess.run([WEFT, *words], cwd=host.folder, env=environment, stdout=theirs, check=True)
    text = os.read(ours, 4096).decode()
    os.close(ours)
    os.close(theirs)
    return text


def test_the_night_is_told_after_it_has_passed_and_with_weftd_stopped(subnet, host):
    daemon = host.serve()
    wait_for_samples(host)
    evening = now()
    wait_for_samples(host)
    subnet.console("cable leaf2:2 part=MCP1600-E002 serial=MT0001")
    subnet.console("counter-rate leaf1:3 PortXmitData 250000000")
    count_errors(subnet, host, "leaf2:2", 40000)
    wait_for(lambda: incidents(host, "1h").get("link-errors", {}).get("until"), "its end")
    morning = now()
    wait_for_samples(host)

    assert "counted 40000 errors there from 20" in host.weft("doctor", "-i", "1ms").stdout
    assert stop(daemon) == 0

    night = host.weft("doctor", "--since", evening, "--until", morning)
    assert night.returncode == 1
    for words in "leaf2 port 2 <-> node00004 mlx5_0, from 20", "MCP1600-E002", "+40000":
        assert words in night.stdout
    assert host.weft("doctor", "--since", morning).returncode == 0
    assert host.weft("doctor", "--since", "yesterday", "--until", evening).returncode == 0

    worst, busiest = host.ask("counters", "--since", evening, "--top", "2")["ports"]
    assert (worst["port"]["name"], sum(filter(None, worst["series"]["errors"]))) == ("leaf2", 40000)
    assert evening[:23] < worst["errors_until"][:23] < morning[:23]
    assert (busiest["port"]["name"], busiest["port"]["port"]) == ("leaf1", 3)
    assert "█" in on_a_terminal(host, "counters", "leaf2:2", "--since", evening)
    assert "█" not in host.weft("counters", "leaf2:2", "--since", evening).stdout

    def codes(*flags):
        return [one["code"] for one in host.ask("events", *flags)["events"]]

    assert codes("--node", "node00004", "--since", evening) == ["link-errors"] * 2
    assert codes("--node", "leaf1", "--since", evening) == []
    assert codes("--severity", "warning", "--since", evening) == ["link-errors"]
    assert codes("--code", "started,stopped") == ["started", "stopped"]
    assert codes("--code", "started,stopped", "--until", morning) == ["started"]


def test_the_map_plots_the_past_of_a_clicked_cable(subnet, host, tmp_path):
    if not browser.is_installed():
        pytest.skip("chromium and chromedriver are not installed")
    host.serve()
    wait_for_samples(host)
    count_errors(subnet, host, "leaf2:4", 7)
    assert host.weft("topology", "-o", "map.html").returncode == 0
    with browser.start(tmp_path / "profile") as chromium:
        page = Map(chromium, Weft(host.folder))
        page.open()
        leaf, spine = page.place_of("leaf2"), page.place_of("spine2")
        page.click(leaf["x"], (leaf["y"] + spine["y"]) / 2)
        assert page.title == "Cable"
        assert page.texts(".plot.errors span") == ["7 errors at leaf2 port 4"]
        assert len(page.texts(".plot.errors i[title$=': 7 errors']")) == 1
        page.search("node00002")
        assert page.texts(".plot span") == ["Sent by node00002 mlx5_0", "Sent by leaf1 port 2"]
        assert chromium.get_log("browser") == []


def test_resets_wraps_saturation_and_restarts_make_no_false_counts(subnet, host):
    subnet.console("counter leaf1:2 SymbolErrorCounter 5000")
    subnet.console(f"counter leaf1:2 PortXmitData {2**60}")
    subnet.console(f"counter leaf2:2 PortXmitData {2**64 - 9}")
    daemon = host.serve()
    wait_for_samples(host)
    assert host.weft("counters", "leaf1:2", "--reset").returncode == 0
    subnet.console("counter leaf2:2 PortXmitData 7")
    wait_for_samples(host)
    stop(daemon)
    subnet.console(f"counter leaf1:2 SymbolErrorCounter {2**64 - 1}")
    subnet.console(f"counter leaf1:2 PortXmitData {2**50}")
    host.serve()
    wait_for_samples(host)

    past = host.ask("counters", "--since", "1h")
    assert [one for one in past["ports"] if one["errors"] or one["transmit_bytes"]] == []
    assert past_of(host, "leaf1:2")["saturated"]
    advice = incidents(host, "1h")["counter-saturated"]["cure"]
    assert "`weft counters leaf1:2 --reset`" in advice


def test_a_new_master_tells_the_night_and_says_where_its_counters_are(subnet, host, host_on):
    standby = host_on(subnet, "node00003")
    standby.config.write_text(QUICK)
    master = host.serve()
    standby.serve(state="standby")
    wait_for_samples(host)
    subnet.console("cable leaf2:2 part=MCP1600-E002 serial=MT0001")
    count_errors(subnet, host, "leaf2:2", 40000)
    wait_for(lambda: standby.weft("events", "--code", "link-errors").stdout, "news")
    morning = now()
    refusal = standby.ask("counters", "--since", "1h")["error"]
    assert refusal["code"] == "no-history" and "was on node00001" in refusal["cure"]

    master.kill()
    standby.wait_for_states("master")
    wait_for_samples(standby)
    report = standby.ask("doctor", "--since", "1h")
    [errors] = [one for one in report["findings"] if one["code"] == "link-errors"]
    assert "MCP1600-E002" in errors["fault"]
    assert report["gaps"][0]["masters"] == ["node00001 mlx5_0"]
    assert "was on node00001" in standby.weft("counters", "--since", "1h").stdout
    assert "was on node00001" in incidents(standby, "1h", "--until", morning)["no-history"]["cure"]

    shutil.copytree(host.state / "history", standby.folder / "copy")
    copied = past_of(standby, "leaf2:2", "1h", "--history", "copy")
    assert copied["errors"] == {"symbol_errors": 40000}


def test_a_kill_in_mid_write_loses_no_earlier_sample_and_no_event(subnet, host):
    daemon = host.serve()
    wait_for_samples(host)
    count_errors(subnet, host, "leaf2:2", 5)
    seconds = past_of(host, "leaf2:2")["seconds"]
    trouble = host.give("dies-in-write")
    assert daemon.wait(30) == -signal.SIGKILL
    trouble.unlink()
    after = past_of(host, "leaf2:2")
    assert after["seconds"] >= seconds and after["errors"] == {"symbol_errors": 5}

    assert host.weftd("--once").returncode == 0
    daemon = host.serve()
    wait_for_samples(host)
    count_errors(subnet, host, "leaf2:2", 7)
    stop(daemon)
    assert not host.logged("is damaged")
    logged = (host.state / "events.jsonl").read_text().splitlines()
    assert len(host.ask("events")["events"]) == len(logged)


@pytest.mark.parametrize("how", ["disk-full", "disk-low"])
def test_a_full_disk_makes_one_warning_and_a_gap(subnet, host, how):
    host.serve()
    wait_for_samples(host)
    count_errors(subnet, host, "leaf2:2", 5)
    seconds = past_of(host, "leaf2:2")["seconds"]
    trouble = host.give(how)
    host.wait_for_log("the history gets a gap")
    subnet.console("pull leaf2:3")
    host.wait_for_log("went down")
    subnet.wait_until_up()
    assert past_of(host, "leaf2:2")["seconds"] >= seconds
    assert "leaf2 port 3" in host.weft("events", "--code", "link-down").stdout

    trouble.unlink()
    host.wait_for_log("is written again")
    count_errors(subnet, host, "leaf2:2", 7)
    assert "link-down" in incidents(host, "1h")
    assert (host.logged("the history gets a gap"), host.logged("is damaged")) == (1, 0)


@pytest.mark.parametrize("is_running", [True, False], ids=["running", "stopped"])
def test_a_damaged_database_is_set_aside_and_open_faults_stay_known(subnet, host, is_running):
    for command in "mode leaf2:2 1xSDR", "pull leaf2:2", "plug leaf2:2":
        subnet.console(command)
    daemon = host.serve()
    wait_for_samples(host)
    wait_for(lambda: "link-narrow" in incidents(host, "1h"), "the finding")
    file = host.state / "history/history.db"
    if not is_running:
        stop(daemon)
    with file.open("r+b") as opened:
        opened.write(b"\x7f" * file.stat().st_size)
    if not is_running:
        assert host.ask("counters", "--since", "1h")["error"]["code"] == "history-damaged"
        daemon = host.serve()
    host.wait_for_log("A new history starts now")
    assert file.with_suffix(".db.set-aside").exists()
    wait_for_samples(host)
    assert incidents(host, "1h")["link-narrow"]["until"] is None
    subnet.wait_until_serving("node00001", "node00003")
    assert daemon.poll() is None


def test_a_finding_whose_end_was_missed_does_not_stay_for_ever(subnet, host):
    def retrain(mode):
        for command in f"mode leaf2:2 {mode}", "pull leaf2:2", "plug leaf2:2":
            subnet.console(command)

    retrain("1xSDR")
    daemon = host.serve()
    wait_for(lambda: past_of(host, "leaf1:1").get("seconds", 0) > 1.5, "many samples")
    assert incidents(host, "1h")["link-narrow"]["until"] is None
    stop(daemon)
    retrain("4xQDR")
    for file in host.state.glob("*.json"):
        file.unlink()
    host.serve()
    wait_for(lambda: incidents(host, "1h")["link-narrow"]["until"], "its end")
    assert "was not seen" in host.weft("events", "--code", "link-narrow").stdout


def test_both_hosts_of_a_pair_know_when_its_cable_came_back(simulate, host_on):
    subnet = simulate("pair")
    hosts = [host_on(subnet, name) for name in ("node00001", "node00002")]
    for host, state in zip(hosts, ("master", "standby")):
        host.config.write_text(QUICK)
        host.serve(state=state)
    subnet.console("pull node00001:1")
    for host in hosts:
        wait_for(lambda: "no-link" in host.weft("status", "--json").stdout, "the loss")
    subnet.console("plug node00001:1")
    hosts[0].wait_for_states("master")
    hosts[1].wait_for_states("standby")
    wait_for_samples(hosts[0], "node00001:1")
    for host in hosts:
        wait_for(lambda: incidents(host, "1h")["link-down"]["until"], "its end")
        assert incidents(host, "1h")["link-down"]["count"] == 1


def test_only_the_groups_of_the_socket_may_read_the_history(host):
    for setting, mode in (f'socket_read_group = "{os.getgid()}"', 0o750), ("", 0o700):
        host.config.write_text(f"{QUICK}[daemon]\n{setting}\n")
        daemon = host.serve()
        wait_for_samples(host)
        stop(daemon)
        folder = (host.state / "history").stat()
        assert (folder.st_mode & 0o777, folder.st_gid) == (mode, os.getgid())


def test_with_no_history_the_commands_say_why(host):
    host.config.write_text(QUICK + "[history]\ndays = 0\n")
    host.serve()
    for command in "counters", "doctor":
        done = host.weft(command, "--since", "yesterday")
        assert (done.returncode, "history.days" in done.stderr) == (2, True)
    assert "is up" in host.weft("events").stdout
    assert not (host.state / "history").exists()

    host.config.write_text(QUICK)
    assert host.weft("reload").returncode == 0
    wait_for_samples(host)
