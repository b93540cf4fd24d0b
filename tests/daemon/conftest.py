import pytest

from tests.daemon.bed import Host
from tests.daemon.cluster_bed import Cluster
from tests.strict.conftest import simulate

__all__ = ["simulate"]


@pytest.fixture
def host_on(simulate):
    """`host_on(subnet, "node00002")` gives a Host. It ends before the simulator does."""
    hosts = []

    def make(subnet, adapters="node00001"):
        hosts.append(Host(subnet, adapters))
        return hosts[-1]

    yield make
    for host in hosts:
        host.close()
        if host.log.exists():
            print(f"--- {host.log}\n{host.log.read_text()[-3000:]}")


@pytest.fixture
def subnet(simulate):
    return simulate("fat2 2 2 2", "--spare-ports", "1")


@pytest.fixture
def host(subnet, host_on):
    return host_on(subnet)


@pytest.fixture
def cluster_of(simulate, host_on, tmp_path):
    """`cluster_of(Cabling.ring(4))` gives a Cluster, with a weftd on all hosts but `without`."""

    def make(cabling, without=()):
        subnet = simulate(cabling.write(tmp_path / "cabling.net"))
        hosts = {
            name: host_on(subnet, ",".join(card.adapter for card in cabling.cards(name)))
            for name in cabling.hosts
        }
        cluster = Cluster(cabling, subnet, hosts)
        for name in cabling.hosts:
            if name not in without:
                cluster.start(name)
        return cluster

    return make
