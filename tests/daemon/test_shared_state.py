"""A master and a standby through an administrator's chores. See docs/shared-state.md."""

import pytest

from tests.common import wait_until
from tests.daemon.bed import free_port, scrape, stop

STORAGE = """
[[partition]]
pkey = 0x7fff
ipoib = true

[[partition]]
name = "storage"
pkey = 0x0002
ipoib = true
mtu = 4096
limited = ["name:node00004"]
full = [{}]

[[partition.group]]
mgid = "ff12:1::7"
sl = 2
"""
M_KEY = "0x77"
KEYS = f"""
[keys]
m_key = "{M_KEY}"
sm_key = "0x51"
secret = "a secret that is long enough for this site"
"""


@pytest.fixture
def standby(subnet, host_on):
    return host_on(subnet, "node00004")


def members_of_storage(master):
    partitions = master.subnet("partitions")["partitions"]
    [storage] = [one for one in partitions if one["name"] == "storage"]
    return sorted(member["name"].split()[0] for member in storage["members"])


def codes_in_events(host):
    return [event["code"] for event in host.ask("events")["events"]]


def test_a_member_added_by_a_rolling_restart_keeps_its_partition(subnet, host, standby):
    guids = [f'"{subnet.guid(node)}"' for node in ("node00002", "node00003")]
    for one in host, standby:
        one.config.write_text(STORAGE.format(guids[0]))
    master = host.serve()
    second = standby.serve(state="standby")
    wait_until(lambda: "subnet-up" not in codes_in_events(standby))

    for one in host, standby:
        one.config.write_text(STORAGE.format(", ".join(guids)))
    stop(second)
    standby.serve(state="standby")
    stop(master)
    host.serve(state="standby")
    wait_until(lambda: host.weft("status").returncode or standby.weft("status").returncode)

    subnet.console("pull node00002:1")
    subnet.console("plug node00002:1")
    subnet.wait_until_up("node00004")
    wait_until(lambda: members_of_storage(standby) != ["node00002", "node00003", "node00004"])
    events = standby.ask("events")["events"]
    assert [event["code"] for event in events].count("policy-changed") == 1
    [first] = [event for event in events if event["code"] == "subnet-up" and "from" in event]
    assert first["from"].startswith("node00001")


def test_a_stale_standby_shows_on_both_and_its_takeover_changes_no_lid(subnet, host, standby):
    nodes = [f"node0000{number}" for number in range(1, 5)]
    host.config.write_text(STORAGE.format('"name:node00002"') + "[qos]\nenabled = true\n")
    standby.config.write_text("[subnet]\nlmc = 2\n")
    port = free_port()
    master = host.serve("--metrics", f"127.0.0.1:{port}")
    standby.serve(state="standby")
    lids = [subnet.lid(node) for node in nodes]
    for one in host, standby:
        wait_until(lambda: len(one.subnet("sms")["election"]["differences"]) != 3)
        assert one.weft("status").returncode == 1
        assert "has subnet.lmc = 2 in its config, but 0 is in force" in one.weft("sms").stdout
    assert b'weft_sm_differences{subnet="sim0:1"} 3' in scrape(port).read()

    master.kill()
    standby.wait_for_states("master")
    assert [subnet.lid(node) for node in nodes] == lids
    assert members_of_storage(standby) == ["node00002", "node00004"]

    standby.config.write_text(standby.weft("policy").stdout)
    assert standby.weft("status").returncode == 1
    assert standby.weft("reload").returncode == 0
    assert standby.weft("status").returncode == 0
    assert "policy-changed" not in codes_in_events(standby)


def test_a_superseded_file_is_refused_until_it_is_forced(subnet, host, standby):
    for one in host, standby:
        one.config.write_text(STORAGE.format('"name:node00002"'))
    master = host.serve()
    standby.serve(state="standby")
    host.config.write_text(STORAGE.format('"name:node00003"'))
    assert host.weft("reload").returncode == 0
    master.kill()
    standby.wait_for_states("master")

    refused = standby.weft("reload")
    assert refused.returncode == 1 and "weft reload --force" in refused.stdout
    assert members_of_storage(standby) == ["node00003", "node00004"]
    assert standby.weft("reload", "--force").returncode == 0
    assert members_of_storage(standby) == ["node00002", "node00004"]


def test_a_drain_outlives_a_killed_master_and_stays_undone_when_it_returns(subnet, host, standby):
    for one in host, standby:
        one.config.write_text(KEYS)
        one.config.chmod(0o600)
    master = host.serve("--priority", "5")
    standby.serve(state="standby")
    host.wait_for_standbys(1)

    def drained(one):
        return one.subnet("status")["summary"].get("drained", [])

    def spines_in_use():
        nodes = [subnet.lid(f"node0000{number}") for number in range(1, 5)]
        pairs = [(one, other) for one in nodes[::3] for other in nodes]
        routes = [subnet.run("ibtracert", "-y", M_KEY, *pair).stdout for pair in pairs]
        return {spine for spine in ("spine1", "spine2") if spine in "".join(routes)}

    assert host.weft("drain", "spine1").returncode == 0
    master.kill()
    standby.wait_for_states("master")
    assert len(drained(standby)) == 1 and spines_in_use() == {"spine2"}
    assert standby.weft("undrain", "spine1").returncode == 0
    assert spines_in_use() == {"spine1", "spine2"}

    host.serve("--priority", "5")
    assert not drained(host) and spines_in_use() == {"spine1", "spine2"}
