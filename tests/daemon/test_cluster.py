"""Every host of a switchless cluster knows all of it, and tells its losses apart."""

import json
import shlex
import signal

import pytest

from tests.common import BUILD, wait_until
from tests.daemon.bed import stop
from tests.daemon.cluster_bed import Cabling

SIZES = [("ring", count) for count in range(3, 9)] + [("mesh", count) for count in range(3, 6)]
IN_CI = [("ring", 5), ("mesh", 4)]


def named(cable):
    return f"{cable[0].name} <-> {cable[1].name}"


def codes(report):
    return [one["code"] for one in report["findings"] if one["severity"] != "info"]


def changes(host, *words):
    return [one["code"] for one in host.ask("diff", *words)["changes"]]


def follow_cure(host, finding):
    """Runs the last command of the cure, as it is printed."""
    program, *words = shlex.split(finding["cure"].split("`")[-2])
    done = host.weft(*words)
    assert (program, done.returncode) == ("weft", 0), done.stderr


@pytest.mark.parametrize(
    "shape, count",
    [pytest.param(*size, marks=[] if size in IN_CI else pytest.mark.slow) for size in SIZES],
)
def test_every_host_has_the_same_picture(cluster_of, shape, count):
    cabling = getattr(Cabling, shape)(count, seed=count)
    cluster = cluster_of(cabling)
    cluster.wait_until_whole()
    hosts = list(cluster.hosts.values())

    def differing():
        pictures = {host.weft("links", "--cluster", "--json").stdout for host in hosts}
        links = json.loads(min(pictures))["links"]
        return len(pictures) > 1 or [link for link in links if not link["standby"]]

    wait_until(differing)
    links = hosts[-1].ask("links", "--cluster")["links"]
    ends = [tuple(f"{link[e]['guid']}:{link[e]['port']}" for e in ("from", "to")) for link in links]
    assert ends == [(str(a), str(b)) for a, b in cabling.cables]
    for link, cable in zip(links, cabling.cables):
        [master] = [end for end in cable if end.adapter == link["master"]["name"]]
        facts = cluster.subnet.facts(f"port {master}")
        assert (link["state"], facts["sm_lid"]) == ("Active", facts["lid"])

    assert len({host.weft("topology", "--cluster").stdout for host in hosts}) == 1
    [plan] = {host.weft("ipoib", "plan", "10.10.0.0/16", "--json").stdout for host in hosts}
    assert len(json.loads(plan)["cables"]) == len(cabling.cables)
    for host in hosts:
        assert host.ask("doctor", "--cluster")["findings"] == []
        assert host.weft("status").returncode == 0
        assert codes(host.ask("doctor", "-i", "1ms")) == []
        assert not host.logged(" warning ") + host.logged(" error ")
    machines = hosts[0].ask("hosts", "--cluster", "--by-host")["hosts"]
    assert [one["host"] for one in machines] == cabling.hosts

    first = hosts[0]
    first.weft("topology", "--cluster", "-o", "all.net")
    assert codes(first.ask("doctor", "--from", "all.net")) == []
    assert changes(first, "all.net", "--cluster") == []
    own = first.ask("diff", "all.net")
    unseen = len(cabling.cables) - len(cabling.ends_of("node1"))
    assert own["changes"] == []
    assert [int(note["place"].split()[0]) for note in own["notes"]] == [unseen]
    assert cluster.subnet.console("complaints") == ""


def test_a_lost_cable_is_named_everywhere_until_it_is_forgotten(cluster_of):
    cluster = cluster_of(Cabling.ring(4, seed=2))
    cluster.wait_until_whole()
    cable = cluster.cabling.cables[0]
    near = cluster.hosts[cable[0].host]
    other = next(one for name, one in cluster.hosts.items() if name not in (e.host for e in cable))
    for host in near, other:
        host.weft("topology", "--cluster", "-o", "all.net")
    other.weft("topology", "--cluster", "-o", "all.csv")
    assert changes(other, "all.csv") == []

    cluster.pull(cable[0])
    cluster.wait_for(f"cable-lost {named(cable)}")
    assert codes(other.ask("doctor", "-i", "1ms")) == ["cable-lost"]
    assert codes(near.ask("doctor", "-i", "1ms")) == ["port-down"]
    assert other.weft("status").returncode == other.weft("doctor", "--cluster").returncode == 1
    assert "Lost" in other.weft("links", "--cluster").stdout
    assert changes(other, "all.net", "--cluster") == changes(near, "all.net") == ["cable-gone"]
    assert changes(other, "all.net") == []
    logged = [event["code"] for event in near.ask("events")["events"]]
    assert "link-down" in logged and "node-gone" not in logged

    for name in cluster.hosts:
        assert stop(cluster.daemons[name]) == 0
    assert codes(near.ask("doctor", "-i", "1ms"))[0] == "port-down"
    for name in cluster.hosts:
        cluster.start(name)
    cluster.wait_for(f"cable-lost {named(cable)}")

    assert other.weft("forget", cable[0].host).returncode == 2
    follow_cure(other, other.ask("doctor", "--cluster")["findings"][0])
    cluster.wait_until_whole()
    wait_until(lambda: near.weft("status").returncode)
    assert stop(cluster.daemons[cable[0].host]) == 0
    cluster.start(cable[0].host)
    cluster.wait_until_whole()
    assert near.weft("status").returncode == 0


def test_a_ring_that_is_cut_in_two_has_no_fault_but_its_two_cables(cluster_of):
    cluster = cluster_of(Cabling.ring(4, seed=2))
    cluster.wait_until_whole()
    first, *others = cluster.cabling.cables
    hosts = {end.host for end in first}
    [second] = [cable for cable in others if hosts.isdisjoint(end.host for end in cable)]
    for cable in first, second:
        cluster.pull(cable[0])
    cluster.wait_for(f"cable-lost {named(first)}", f"cable-lost {named(second)}")
    for cable in first, second:
        cluster.plug(cable[0])
    cluster.wait_until_whole()


def test_each_end_logs_once_that_its_cable_went_down_and_came_up(cluster_of):
    cluster = cluster_of(Cabling.ring(3))
    cluster.wait_until_whole()
    cable = cluster.cabling.cables[0]
    hosts = [cluster.hosts[end.host] for end in cable]
    cluster.pull(cable[0])
    for host in hosts:
        host.wait_for_log("has no link")
    cluster.plug(cable[0])
    cluster.wait_until_whole()

    def told(host, *codes):
        return [one["code"] for one in host.ask("events")["events"] if one["code"] in codes]

    # The master's events have reached the standby once it knows of the second bring-up.
    wait_until(lambda: [host for host in hosts if len(told(host, "subnet-up")) < 3])
    for host in hosts:
        assert told(host, "link-down", "link-up", "node-gone") == ["link-down", "link-up"]


def test_a_stopped_weftd_and_a_lost_host_are_told_apart(cluster_of):
    cluster = cluster_of(Cabling.ring(4, seed=3))
    cluster.wait_until_whole()
    [opposite] = set(cluster.hosts) - cluster.cabling.neighbours("node1") - {"node1"}
    witness = cluster.hosts[opposite]
    witness.weft("topology", "--cluster", "-o", "all.net")

    cluster.kill("node1")
    cluster.wait_for("weftd-stopped node1")
    assert changes(witness, "all.net", "--cluster") == []
    cluster.start("node1")
    cluster.wait_until_whole()

    cluster.power_off("node1")
    cluster.wait_for("host-lost node1")
    assert set(changes(witness, "all.net", "--cluster")) == {"node-gone"}
    cluster.kill(opposite)
    cluster.start(opposite)
    cluster.wait_for("host-lost node1")

    follow_cure(witness, cluster.status(opposite)["findings"][0])
    cluster.wait_for(hosts=3)
    cluster.power_on("node1")
    cluster.wait_until_whole()


@pytest.mark.slow
def test_a_weftd_that_hangs_is_named_and_can_be_forgotten(cluster_of):
    cluster = cluster_of(Cabling.ring(3))
    cluster.wait_until_whole()
    cluster.daemons.pop("node1").send_signal(signal.SIGSTOP)
    cluster.wait_for("weftd-stopped node1")
    follow_cure(cluster.hosts["node2"], cluster.status("node2")["findings"][0])
    cluster.wait_for("cluster-gap node1")


@pytest.mark.parametrize("manager", [pytest.param("opensm", marks=pytest.mark.slow), None])
def test_a_host_with_opensm_or_no_sm_is_a_gap_and_no_error(cluster_of, manager):
    cabling = Cabling.ring(4, seed=4)
    cluster = cluster_of(cabling, without=cabling.hosts)
    for name in cabling.hosts:
        if name != "node2":
            cluster.daemons[name] = cluster.hosts[name].start()  # with OpenSM's prefix
    for end in cabling.ends_of("node2") if manager else []:
        guid = f"{end.guid + end.port:#x}"
        cluster.subnet.start_opensm("--guid", guid, "--priority", "15", host=end.adapter)
    host = cluster.hosts["node1"]

    def masters_on_node2():
        links = cluster.status("node1").get("links", [])
        return sum(bool(one["master"]) and "node2" in one["master"]["name"] for one in links)

    wait_until(lambda: masters_on_node2() != (2 if manager else 0))
    wait_until(lambda: [one for one in cluster.daemons if not cluster.status(one).get("healthy")])
    wait_until(lambda: len(cluster.status("node1")["links"]) != 4)
    report = host.ask("doctor", "--cluster")
    [gap] = [one for one in report["findings"] if one["code"] == "cluster-gap"]
    assert (gap["place"], report["healthy"]) == ("node2", True)
    assert ("OpenSM" in gap["fault"]) == bool(manager)
    plans = [cluster.hosts[name].weft("ipoib", "plan", "10.10.0.0/16") for name in cluster.daemons]
    [(table, remark)] = {(plan.stdout, plan.stderr.splitlines()[0]) for plan in plans}
    assert "10.10.0.2" in table and remark.startswith("node2 does not report")


def test_a_cable_that_is_moved_leaves_no_warning_and_the_record_replays(cluster_of):
    cabling = next(c for seed in range(99) if len((c := Cabling.ring(3, seed)).spare) > 1)
    cluster = cluster_of(cabling, without=["node1"])
    cluster.start("node1", "--record", "record")
    cluster.wait_until_whole()
    spare = cabling.spare[0]
    cable = next(cable for cable in cabling.cables if spare.host in (end.host for end in cable))
    stays = next(end for end in cable if end.host != spare.host)

    cluster.pull(stays)
    cluster.wait_for(f"cable-lost {named(cable)}")
    # The spare port is slower than its host's others, which is no fault on a cable to a host.
    cluster.subnet.console(f"connect {stays} {spare}")
    cluster.wait_until_whole()
    wait_until(lambda: cluster.hosts[spare.host].weft("status").returncode)

    assert stop(cluster.daemons["node1"]) == 0
    replay = cluster.hosts["node1"].run(BUILD / "tests/weft-replay", "record")
    assert replay.returncode == 0, replay.stdout + replay.stderr


def test_a_switched_fabric_keeps_nothing_of_a_cluster(subnet, host, host_on):
    host.serve()
    host_on(subnet, "node00002").serve(state="standby")
    assert host.ask("links", "--cluster")["error"]["code"] == "no-cluster"
    assert not (host.state / "cluster").exists()
