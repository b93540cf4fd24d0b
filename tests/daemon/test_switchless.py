"""One flagless weftd on each host of a cluster that has no switch."""

from itertools import combinations

import pytest

from tests.common import wait_until


def why_not_served(subnet, hosts, cables):
    masters = [
        f"{name}:{one['port']}"
        for name, host in hosts.items()
        for one in host.ask("status").get("subnets", [])
        if one["state"] == "master"
    ]
    if len(masters) != cables:
        return f"{cables} cables have these masters: {masters}"
    peers = {master: subnet.facts(f"port {master}")["peer"] for master in masters}
    return "".join(subnet.why_not_serving(master, peer) for master, peer in peers.items())


@pytest.mark.parametrize("shape, count", [("ring", 3), ("mesh", 4)])
def test_each_cable_keeps_a_master_whichever_daemon_dies(simulate, host_on, shape, count):
    subnet = simulate(f"host-{shape} {count}")
    cables = len(list(combinations(range(count), 2)))
    hosts = {name: host_on(subnet, name) for name in (f"node{i + 1:05}" for i in range(count))}
    daemons = {name: host.start() for name, host in hosts.items()}
    wait_until(lambda: why_not_served(subnet, hosts, cables))
    ports = [f"{name}:{port}" for name in hosts for port in range(1, count)]
    lids = [subnet.lid(port) for port in ports]

    for victim, host in hosts.items():
        daemons[victim].kill()
        daemons[victim].wait()
        wait_until(lambda: why_not_served(subnet, hosts, cables))
        daemons[victim] = host.start()
        host.wait_for_states(*["standby"] * (count - 1))

    assert [subnet.lid(port) for port in ports] == lids
    assert subnet.console("complaints") == ""
