"""Real daemons that are killed or paused. See docs/failover.md."""

import signal

from tests.common import BUILD
from tests.daemon.bed import stop

SECRET = '[keys]\nm_key = 5\nsecret = "0123456789abcdef0123456789abcdef"\n'


def start_pair(subnet, host, standby, settings=""):
    for one in host, standby:
        one.config.write_text(settings)
        one.config.chmod(0o600)
    master = host.serve("--priority", "5")
    subnet.start_hosts()
    second = standby.serve("--record", "record", state="standby")
    standby.wait_for_log("has a copy")
    return master, second


def test_a_takeover_goes_by_the_copied_view_and_its_record_replays(subnet, host, host_on):
    standby = host_on(subnet, "node00004")
    master, second = start_pair(subnet, host, standby, SECRET)
    stop(master)  # which, unlike a kill, waits until the copy is up to date
    standby.wait_for_states("master")
    assert standby.logged("is as the last master left it") == 1
    subnet.wait_until_up("node00004")
    stop(second)
    replay = standby.run(BUILD / "tests/weft-replay", "record")
    assert replay.returncode == 0, replay.stdout
    assert "taken from this SM's copy" in replay.stdout


def test_a_master_that_slept_through_a_takeover_leaves_the_subnet_alone(subnet, host, host_on):
    standby = host_on(subnet, "node00004")
    master, _ = start_pair(subnet, host, standby)
    master.send_signal(signal.SIGSTOP)
    standby.wait_for_states("master")
    master.send_signal(signal.SIGCONT)
    host.wait_for_log("shows priority 0")
    host.wait_for_log("has a copy")
    host.wait_for_states("standby")
    assert standby.logged("hands the subnet over") == 0
    assert "node-silent" not in host.weft("events", "--json").stdout

    assert host.weft("reload").returncode == 0
    host.wait_for_states("master")
    subnet.wait_until_up()
