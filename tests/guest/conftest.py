"""One boot serves every test. Each gets fresh adapters, and its processes end with it."""

import pytest

from tests.guest.ethernet import lan_in
from tests.guest.infiniband import cluster_in
from tests.guest.kernel import Unavailable
from tests.guest.machine import Machine


@pytest.fixture(scope="session")
def machine():
    try:
        guest = Machine()
    except Unavailable as reason:
        pytest.skip(f"no real-kernel bed: {reason}")
    with guest:
        yield guest


@pytest.fixture
def cluster(machine):
    with cluster_in(machine) as made:
        yield made


@pytest.fixture
def lan(machine):
    with lan_in(machine) as made:
        yield made
