"""Two subnet managers on one subnet: two of ours, or ours and OpenSM."""

import signal

import pytest

# By default an OpenSM standby needs a minute to notice a death.
EAGER_OPENSM = "sminfo_polling_timeout 500\npolling_retry_number 2\n"


def start(subnet, kind, host, priority):
    if kind == "weftd":
        return subnet.weftd("--priority", str(priority), host=subnet.hosts[host])
    config = subnet.folder / "opensm.conf"
    config.write_text(EAGER_OPENSM)
    return subnet.opensm("--priority", str(priority), host=subnet.hosts[host], config=config)


@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGTERM], ids=["kill", "term"])
def test_a_standby_takes_over_with_no_lid_changed_and_no_route_written(simulate, death):
    subnet = simulate("fat3 6 --cut 4")
    master = start(subnet, "weftd", 0, priority=5)
    subnet.wait_until_master(master)
    subnet.wait_until_active()
    standby = start(subnet, "weftd", 20, priority=1)
    subnet.wait_until_standby(standby)
    lids = subnet.lids()
    assert standby.sent().sets == {}

    master.process.send_signal(death)
    subnet.wait_until_master(standby, 10)
    master.wait()
    assert standby.wait_until_quiet(0.1).sets["LFT"] == 0
    assert subnet.lids() == lids
    assert set(subnet.port_states()) == {"Active"}


def test_a_drain_reaches_the_standby_through_the_real_libibumad(simulate):
    subnet = simulate("fat2 2 2 2")
    master = start(subnet, "weftd", 0, priority=5)
    subnet.wait_until_master(master)
    standby = start(subnet, "weftd", 2, priority=1)
    subnet.wait_until_standby(standby)
    assert not master.ask("drain", "spine1")["outcome"].get("problems")
    master.stop(signal.SIGKILL)
    subnet.wait_until_master(standby, 10)
    assert standby.ask("status")["summary"]["drained"] == ["spine1"]
    assert standby.wait_until_quiet(0.1).sets["LFT"] == 0


# An OpenSM that has to ask for the subnet needs a TrapRepress, which ibsim drops. That case is in
# tests/strict/test_elections.py.
@pytest.mark.parametrize(
    ("better", "worse", "better_starts"),
    [("weftd", "opensm", "first"), ("weftd", "opensm", "second"), ("opensm", "weftd", "first")],
)
def test_the_higher_priority_wins_and_the_other_takes_over_when_it_is_killed(
    simulate, better, worse, better_starts
):
    subnet = simulate("fat2 4 2 4")
    candidates = [(better, 5, 9), (worse, 0, 3)]
    managers = {}
    for kind, host, priority in candidates if better_starts == "first" else candidates[::-1]:
        managers[kind] = start(subnet, kind, host, priority)
        if len(managers) == 1:
            subnet.wait_until_master(managers[kind])
            subnet.wait_until_active()
            lids = subnet.lids()

    subnet.wait_until_standby(managers[worse])
    subnet.wait_until_master(managers[better])

    managers[better].stop(signal.SIGKILL)
    subnet.wait_until_master(managers[worse], 60)
    assert subnet.lids() == lids
    assert set(subnet.port_states()) == {"Active"}


def test_moving_from_opensm_to_weftd_and_back_changes_no_lid_and_drops_no_link(simulate):
    subnet = simulate("fat3 4 --shuffle")
    assert subnet.opensm("--once").wait() == 0
    lids = subnet.lids()

    assert subnet.weftd("--once").wait() == 0
    assert (subnet.lids(), set(subnet.port_states())) == (lids, {"Active"})
    assert subnet.faults_in_routes() == []

    assert subnet.opensm("--once").wait() == 0
    assert (subnet.lids(), set(subnet.port_states())) == (lids, {"Active"})
