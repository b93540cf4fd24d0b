"""weftd against Linux's own ib_umad, ib_sa and IPoIB."""

import re
import signal

import pytest

from tests.guest.infiniband import Host
from tests.guest.machine import eventually


def connect(near, far, interface="ib0", network=0):
    for host in near, far:
        host.bring_up(interface, network)
    near.wait_for_ping(far.address(network))


class SteadyPing:
    """Ten a second."""

    def __init__(self, host, address):
        self.process = host.start(f"ping -i 0.1 {address}")
        self.let_more_pass()

    def answered(self):
        return [int(n) for n in re.findall(r"bytes from.*icmp_seq=(\d+)", self.process.poll().out)]

    def let_more_pass(self):
        goal = len(self.answered()) + 10
        eventually("ten more pings are answered", lambda: len(self.answered()) >= goal)

    def lost(self):
        self.let_more_pass()
        self.process.stop()
        answered = self.answered()
        return sorted(set(range(1, max(answered))) - set(answered))


def test_a_flagless_daemon_brings_a_pair_up_and_sits_out_a_pulled_cable(cluster):
    near, far = cluster.hosts()
    assert far.ibstat()["State"] == "Initializing"

    daemon = near.start("weftd")
    far.wait_for_master(near)
    near.wait_for_state("Active")
    lids = near.lid(), far.lid()
    assert 0 not in lids and lids[0] != lids[1]

    cluster.pull()
    near.until("! weft status")
    cluster.plug()
    for host in near, far:
        host.wait_for_state("Active")
    assert (near.lid(), far.lid()) == lids

    assert daemon.stop().status == 0
    assert far.ibstat()["State"] == "Active"


def test_the_daemon_waits_for_the_driver_and_the_adapter(cluster):
    near, far = hosts = [Host(cluster.machine, number) for number in range(2)]
    once = near.attempt("weftd --once")
    assert once.status == 2 and "ib_umad" in once.text

    daemon = near.start("weftd")
    daemon.wait_for("ib_umad")
    cluster.load_drivers(hosts)

    far.wait_for_master(near)
    assert daemon.poll().text.count("ib_umad is not loaded") == 1


def test_ethernet_adapters_that_sort_first_are_passed_over(cluster, lan):
    lan.roce()
    far = Host(cluster.machine, 1)
    cluster.load_drivers([far])
    refused = cluster.machine.attempt("weftd --ca rxe1")
    assert refused.status == 2 and "softib0 port 1" in refused.text

    cluster.machine.run("weftd --once")

    assert far.ibstat()["State"] == "Active"


def test_a_second_manager_on_the_port_is_told_why_it_cannot_start(cluster):
    near, far = cluster.hosts()
    near.start("opensm --log_file stdout")
    far.wait_for_master(near)

    second = near.attempt("weftd --once")

    assert second.status == 2 and "subnet manager" in second.text


def test_ipoib_works_within_partitions_and_not_across(cluster):
    near, far = cluster.hosts(ipoib=True)
    near.write(
        "/run/partitions.conf",
        f"""Default=0x7fff, ipoib : ALL=full;
        both=0x0002, ipoib : ALL=full;
        closed=0x0003, ipoib : {near.guid()}=full;""",
    )
    near.start("weftd --partitions /run/partitions.conf")
    for host in near, far:
        host.bring_up("ib0.8003", network=3)

    connect(near, far)
    connect(near, far, "ib0.8002", network=2)
    for host in near, far:
        host.run(f"ip address add fd00::{host.number + 1}/64 dev ib0")
    near.wait_for_ping("fd00::2")
    assert far.run("saquery -g").out.count("MGID") >= 6  # longer than one packet

    near.until("grep 1 /sys/class/net/ib0.8003/carrier")
    assert far.read("/sys/class/net/ib0.8003/carrier") == "0"
    assert not near.succeeds(f"ping -c1 -W1 {far.address(3)}")


def test_pings_go_on_across_a_restart(cluster):
    near, far = cluster.hosts(ipoib=True)
    daemon = near.start("weftd")
    connect(near, far)
    ping = SteadyPing(far, near.address())

    daemon.stop()
    ping.let_more_pass()
    near.start("weftd")
    members = "saquery MCMR --smkey 1 --mgid ff12:401b:ffff::ffff:ffff"
    eventually("both have joined again", lambda: near.attempt(members).out.count("PortGid") == 2)

    assert ping.lost() == []


def test_a_standby_takes_over_from_a_frozen_master_and_no_ping_is_lost(cluster):
    near, far = cluster.hosts(ipoib=True)
    near.write("/var/tmp/partitions.conf", "Default=0x7fff,ipoib:ALL=full; late=2,ipoib:ALL=full;")
    master = near.start("weftd --partitions /var/tmp/partitions.conf")
    connect(near, far)
    far.start("weftd --partitions /var/tmp/partitions.conf")
    near.until(f"sminfo {far.lid()} | grep STANDBY")
    ping = SteadyPing(near, far.address())

    master.send(signal.SIGSTOP)
    near.wait_for_master(far)

    connect(near, far, "ib0.8002", network=2)  # a new group, and a new path
    assert ping.lost() == []


def test_a_drain_and_a_partition_outlast_a_killed_master_and_no_ping_is_lost(cluster):
    near, far = cluster.hosts(ipoib=True)
    master = near.start("weftd")
    connect(near, far)
    far.start("weftd").wait_for("has a copy")
    ping = SteadyPing(near, far.address())

    # The guest has no switch, so the only thing to drain is the hosts' own cable.
    near.run("weft drain host1:1 --with-hosts")
    far.run("weft partitions create late --pkey 2 --ipoib; weft partitions add late host0")
    master.send(signal.SIGKILL)
    near.wait_for_master(far)

    assert re.search("Drained .*host1", far.run("weft status").out)
    assert "no longer drained" in far.run("weft undrain host1:1").out
    assert "0x8002" in near.run(f"cat /sys/class/infiniband/{near.adapter}/ports/1/pkeys/*").out
    assert "0x8002" not in far.run(f"cat /sys/class/infiniband/{far.adapter}/ports/1/pkeys/*").out
    far.run("weft partitions add late host1")
    connect(near, far, "ib0.8002", network=2)
    assert ping.lost() == []


def test_one_daemon_serves_both_ports(cluster):
    near, far = cluster.hosts(ports=2, ipoib=True)

    near.start("weftd")

    for port in 1, 2:
        far.wait_for_master(near, port, master_port=port)
        connect(near, far, f"ib{port - 1}", network=port)


@pytest.mark.slow
def test_a_ring_keeps_a_master_on_every_cable_when_a_daemon_dies(cluster):
    first, second, third = hosts = cluster.hosts(3, ports=2)
    daemons = [host.start("weftd") for host in hosts]
    for host in hosts:
        for port in 1, 2:
            host.wait_for_state("Active", port)

    daemons[0].stop(signal.SIGKILL)

    first.wait_for_master(second, port=2, master_port=1)
    first.wait_for_master(third, port=1, master_port=2)
    # The cable between these two has kept its master, which is one of them.
    if int(second.ibstat(2)["SM lid"]) == second.lid(2):
        third.wait_for_master(second, port=1, master_port=2)
    else:
        second.wait_for_master(third, port=2, master_port=1)
