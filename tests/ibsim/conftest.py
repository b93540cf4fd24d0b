"""The `simulate` fixture: ibsim on a shape or on a dump, cleaned up after the test."""

from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.ibsim.bed import Subnet, missing_programs, shape


@pytest.fixture
def simulate(tmp_path):
    if missing := missing_programs():
        pytest.skip(f"not installed: {', '.join(missing)}")
    subnets = []
    with ExitStack() as running:

        def start(fabric: str | Path) -> Subnet:
            topology = shape(tmp_path, fabric) if isinstance(fabric, str) else fabric
            subnet = Subnet(tmp_path, topology)
            subnets.append(running.enter_context(subnet))
            return subnet

        yield start
    # Pytest shows this only for a test that failed.
    for log in dict.fromkeys(manager.log for subnet in subnets for manager in subnet.managers):
        print(f"--- {log}\n{log.read_text(errors='replace')[-3000:]}")
