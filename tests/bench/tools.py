"""Reading a running fabric on ibsim. The doctor reads every LFT, as dump_fts does,
and also the P_Key tables and, twice, every port's counters."""

import subprocess
import time
from pathlib import Path

from tests.bench.harness import Bench, bring_up, print_comparison
from tests.common import WEFT
from tests.ibsim.bed import Subnet, cpu_seconds


def measure_once(subnet: Subnet, *command: str | Path) -> dict[str, float]:
    before = cpu_seconds(subnet.ibsim.pid)
    start = time.monotonic()
    subprocess.run(
        command,
        cwd=subnet.folder,
        env=subnet.environment(subnet.hosts[-1]),
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return {
        "wall time, s": time.monotonic() - start,
        "ibsim's CPU, s": cpu_seconds(subnet.ibsim.pid) - before,
    }


def measure(subnet: Subnet, *command: str | Path) -> dict[str, float]:
    """The median of three runs."""
    runs = [measure_once(subnet, *command) for _ in range(3)]
    return sorted(runs, key=lambda one: one["wall time, s"])[1]


def run(bench: Bench) -> None:
    hosts = bench.hosts(3456)
    with bench.fat_tree(hosts) as subnet:
        bring_up(subnet, "weftd", "--sweep", "0")
        for ours, peer in ("topology", "ibnetdiscover"), ("doctor", "dump_fts"):
            results = {f"weft {ours}": measure(subnet, WEFT, ours), peer: measure(subnet, peer)}
            print_comparison(f"{hosts:,} hosts", results)
