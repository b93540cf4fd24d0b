from contextlib import ExitStack
from itertools import count

import pytest

from tests.strict.bed import Subnet


@pytest.fixture
def simulate(tmp_path):
    """`simulate("fat2 4 2 4", "--vary")` gives a Subnet that lasts as long as the test."""
    numbers = count(1)
    with ExitStack() as subnets:
        yield lambda fabric, *flags: subnets.enter_context(
            Subnet(tmp_path / str(next(numbers)), fabric, *flags)
        )
