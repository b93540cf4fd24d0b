"""Drains, dry runs, reloads and handovers say what is true. See docs/operations.md."""

import signal

import pytest

from tests.common import wait_until
from tests.daemon.bed import stop

PARTITIONS = """
[[partition]]
pkey = 0x7fff
full = ["all"]
ipoib = true
mtu = {mtu}

[[partition]]
name = "storage"
pkey = 2
full = ["name:{members}"]
"""


def configure(*hosts, mtu=2048, members="node00002", more=""):
    for one in hosts:
        one.config.write_text(PARTITIONS.format(mtu=mtu, members=members) + more)


@pytest.fixture
def standby(subnet, host_on):
    return host_on(subnet, "node00004")


@pytest.fixture
def daemons(subnet, host, standby):
    """A master and a standby that have shared their state, and IPoIB on every host."""
    configure(host, standby)
    both = host.serve(), standby.serve(state="standby")
    host.wait_for_standbys(1)
    subnet.start_hosts("broadcast")
    host.weft("sweep")  # so that the joins have been written
    wait_until(lambda: not any("from" in event for event in standby.ask("events")["events"]))
    return both


def spines_used(subnet):
    """By the switches' own tables, as ibtracert reads them."""
    pairs = [(a, b) for a in (1, 2) for b in (3, 4)]
    lids = {number: subnet.lid(f"node0000{number}") for number in range(1, 5)}
    routes = "".join(subnet.run("ibtracert", lids[a], lids[b]).stdout for a, b in pairs)
    return {spine for spine in ("spine1", "spine2") if spine in routes}


def lines_of(report):
    changes = [*report["outcome"]["changes"], *report["problems"]]
    return sorted((change["code"], change["place"]) for change in changes)


def reload_as_foretold(subnet, host, *flags):
    """Returns the real reload's report, which must agree with a dry run that wrote nothing."""
    subnet.console("clear")
    dry = host.subnet("reload", "--dry-run", *flags)
    assert subnet.console("writes") == ""
    real = host.subnet("reload", *flags)
    assert lines_of(dry) == lines_of(real)
    assert dry["outcome"]["writes"] == real["outcome"]["writes"]
    return real


def events_of(host, code):
    return [event for event in host.ask("events")["events"] if event["code"] == code]


def test_a_drain_that_would_cut_hosts_off_is_refused_and_names_them(subnet, host):
    host.serve()
    assert host.weft("drain", "spine1").returncode == 0
    assert spines_used(subnet) == {"spine2"}

    subnet.console("clear")
    for place in "spine2", "leaf2", "spine[1-2]":
        for flags in [], ["--dry-run"]:
            refused = host.weft("drain", place, *flags)
            assert (refused.returncode, refused.stdout) == (2, "")
            assert "node00003 mlx5_0 and node00004 mlx5_0" in refused.stderr
    assert subnet.console("writes") == ""
    assert host.subnet("status")["summary"]["drained"] == ["spine1"]


def test_an_acknowledged_drain_outlasts_kill_9(subnet, host):
    daemon = host.serve()
    for command, drained in [("drain", ["spine1"]), ("undrain", [])] * 3:
        assert host.weft(command, "spine1").returncode == 0
        daemon.kill()
        daemon.wait()
        daemon = host.serve()
        assert host.subnet("status")["summary"]["drained"] == drained
        assert ("spine1" in spines_used(subnet)) == (not drained)


def test_a_standbys_drain_is_undone_on_the_next_master_for_good(subnet, host, standby, daemons):
    drained = standby.weft("drain", "spine1")
    daemons[0].kill()
    assert drained.returncode == 0 and "From the master, node00001" in drained.stdout
    standby.wait_for_states("master")
    assert standby.subnet("status")["summary"]["drained"] == ["spine1"]
    assert spines_used(subnet) == {"spine2"}

    assert standby.weft("undrain", "spine1").returncode == 0
    assert spines_used(subnet) == {"spine1", "spine2"}
    host.serve("--priority", "5")
    assert host.subnet("status")["summary"]["drained"] == []
    assert spines_used(subnet) == {"spine1", "spine2"}


def test_a_standby_that_replaces_a_frozen_master_drains_by_itself(subnet, standby, daemons):
    daemons[0].send_signal(signal.SIGSTOP)
    assert standby.weft("drain", "spine1").returncode == 0
    assert spines_used(subnet) == {"spine2"}


def test_a_standbys_host_passes_commands_on_and_the_events_say_who_asked(host, standby, daemons):
    for words in ["sweep"], ["drain", "leaf1:3"], ["partitions", "add", "storage", "node00003"]:
        report = standby.subnet(*words)
        assert (report["state"], report["answered_by"]) == ("standby", "node00001 mlx5_0")
    assert " on node00004" in events_of(host, "requested")[-1]["place"]
    assert " on node00004)" in events_of(host, "drained")[0]["fault"]
    for words in ["groups"], ["partitions"], ["path", "node00002", "node00003"]:
        assert standby.subnet(*words)[words[0]] == host.subnet(*words)[words[0]]
    assert "spine1" in standby.weft("drain", "spin1").stderr


def test_a_handover_names_the_new_master_on_either_host(subnet, host, standby, daemons):
    for asker, master, name in (host, standby, "node00004"), (host, host, "node00001"):
        done = asker.weft("handover")
        assert done.returncode == 0 and f"{name} mlx5_0 is the master now" in done.stdout
        assert master.subnet("status")["state"] == "master"
        assert subnet.why_not_serving(name, "node00002") == ""
    assert "is the master already" in standby.weft("handover", "node00001").stderr


def test_another_broadcast_mtu_is_foretold_replied_and_logged(subnet, host, standby, daemons):
    configure(host, mtu=4096)
    assert "so 4 members must join again" in host.weft("reload", "--dry-run").stdout
    real = reload_as_foretold(subnet, host)
    assert real["outcome"]["writes"] == 4
    for one in host, standby:
        wait_until(lambda: not events_of(one, "group-changed"))


def test_a_standbys_edit_writes_nothing_until_it_is_forced(subnet, host, standby, daemons):
    configure(standby, mtu=4096, members="node0000[23]")
    real = reload_as_foretold(subnet, standby)
    assert lines_of(real) == [("policy-differs", "node00004 mlx5_0")]
    assert subnet.console("writes") == ""

    forced = reload_as_foretold(subnet, standby, "--force")
    assert forced["outcome"]["writes"] == 2 + 4  # P_Key tables, and ClientReregister
    assert "node00003 mlx5_0" in [place for _, place in lines_of(forced)]

    stale = reload_as_foretold(subnet, host)
    assert [code for code, _ in lines_of(stale)] == ["policy-superseded"]


@pytest.mark.parametrize("side", ["master", "standby"])
def test_a_priority_that_moves_mastership_is_foretold(subnet, host, standby, daemons, side):
    def set_priority(one, priority):
        configure(one, more=f"[election]\npriority = {priority}\n")

    def priorities(one):
        return sorted(sm["priority"] for sm in one.subnet("sms")["election"]["managers"])

    for one in host, standby:
        set_priority(one, 5)
        assert one.weft("reload").returncode == 0
    wait_until(lambda: priorities(host) != [5, 5] or priorities(standby) != [5, 5])

    edited, priority = (host, 1) if side == "master" else (standby, 9)
    set_priority(edited, priority)
    dry, real = (edited.subnet("reload", *flags)["outcome"] for flags in (["--dry-run"], []))
    assert dry["new_master"]["name"] == real["new_master"]["name"] == "node00004 mlx5_0"
    assert dry["writes"] == real["writes"] > 0
    assert standby.subnet("status")["state"] == "master"


def test_a_dry_run_tells_of_a_port_that_would_lose_its_sm(simulate, host_on):
    host = host_on(simulate("host-ring 3"))
    daemon = host.start()
    host.wait_for_states("master", "master")
    host.config.write_text('[ports]\nexclude = ["sim0:1"]\n')
    for flags in ["--dry-run"], []:
        [note] = host.ask("reload", *flags)["notes"]
        assert note["place"] == "sim0 port 1" and "with no subnet manager" in note["fault"]
    host.config.write_text("")
    assert "sim0 port 1: would be served" in host.weft("reload", "--dry-run").stderr
    assert stop(daemon) == 0
    assert host.logged("sim0 port 1: is no longer served") == 1
