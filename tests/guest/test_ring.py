"""Four hosts in a ring with no switch, set up by the scripts that `weft ipoib plan` prints."""

import re

import pytest

from tests.guest.kernel import unpacked
from tests.guest.machine import eventually

PLAN = "weft ipoib plan 10.10.0.0/16"
OWN = ["10.10.0.254", "10.10.0.1", "10.10.0.2", "10.10.0.3"]
PING_INTERVAL = 0.2


@pytest.fixture
def ring(cluster):
    tars = unpacked("babeld", "libb2-1", "ifupdown")
    cluster.machine.run(
        f"""for tar in '{tars}'/*.tar; do tar -xf "$tar" --keep-directory-symlink -C /; done
        modprobe dummy numdummies=0"""
    )
    hosts = cluster.hosts(4, ports=2, ipoib=True)
    for host in hosts:
        host.take_own_etc()
        host.start("weftd")
    for host in hosts:
        host.until("weft status --cluster && [ $(weft links --cluster | grep -c Active) = 4 ]")
    yield hosts
    cluster.machine.attempt("pkill -x babeld")


def set_up(ring, tool):
    for job in [host.spawn(f"{PLAN} --for {tool} | sh") for host in ring]:
        result = job.wait()
        assert result.status == 0 and "weft:" not in result.err, result.text
    wait_for_opposite_hosts(ring)


def wait_for_opposite_hosts(ring):
    ring[0].wait_for_ping(OWN[2])
    ring[1].wait_for_ping(OWN[3])


def pull_and_plug(cluster, ring, cable):
    """The pings of both opposite pairs, and of the cable's own hosts, resume within 5 s."""
    near, far, third = (ring[(cable + step) % 4] for step in range(3))
    eventually("it is used", lambda: "ib1" in near.run(f"ip route get {OWN[far.number]}").out)
    pairs = (near, far), (near, third), (far, ring[cable - 1])
    pings = [a.start(f"ping -O -i {PING_INTERVAL} {OWN[b.number]}") for a, b in pairs]
    for ping in pings:
        ping.wait_for("bytes from")

    cluster.pull(cable)

    def answered(ping):
        return [int(n) for n in re.findall(r"bytes from.*seq=(\d+)", ping.poll().out)]

    eventually("the route turns", lambda: "ib0" in near.attempt(f"ip r get {OWN[far.number]}").out)
    for ping in pings:
        before = max(map(int, re.findall(r"seq=(\d+)", ping.poll().out)))
        eventually("the pings resume", lambda: answered(ping)[-1] > before)
        numbers = answered(ping)
        ping.stop()
        assert max(b - a for a, b in zip(numbers, numbers[1:])) <= 5 / PING_INTERVAL
    doctor = third.attempt("weft doctor --cluster --json")
    assert doctor.status == 1
    lost = [found for found in doctor.json()["findings"] if found["code"] == "cable-lost"]
    assert [re.findall(r"host\d", found["place"]) for found in lost] == [
        sorted([near.name, far.name])
    ]
    cluster.plug(cable)


def test_opposite_hosts_reach_each_other_through_a_lost_cable(cluster, ring):
    plan = ring[0].run(f"{PLAN} --json").json()
    assert [host["address"] for host in plan["hosts"]] == OWN
    set_up(ring, "ip")
    assert ring[2].run(f"{PLAN} --json").json() == plan

    pull_and_plug(cluster, ring, 1)


@pytest.mark.slow
def test_the_persistent_set_up_outlasts_each_lost_cable_and_a_boot(cluster, ring):
    set_up(ring, "ip")
    set_up(ring, "interfaces")
    for cable in range(4):
        pull_and_plug(cluster, ring, cable)

    # What a boot does, from the files alone.
    ring[2].run(
        """service babeld stop
        ifdown -a
        ip link delete weft0
        sysctl -qw net.ipv4.conf.ib0.forwarding=0 net.ipv4.conf.ib1.forwarding=0
        sysctl -qp /etc/sysctl.d/90-weft-ipoib.conf
        ifup -a
        service babeld start"""
    )
    wait_for_opposite_hosts(ring)
