"""A cold start on the strict simulator, where each agent takes time for each request.

Its queue holds a whole window, or OpenSM with --maxsmps 64 would lose requests and fail. The time
is from process start to exit. The floor is the largest of four bounds, for weftd's requests.
"""

import os
import tempfile
import time
from pathlib import Path

from tests.bench.harness import COLD_STARTS, FAT_TREES, Bench, figure, print_comparison, print_table
from tests.ibsim.bed import cpu_seconds
from tests.strict.bed import Subnet

WINDOW = 64


def longest_chain(hosts: int) -> int:
    """A hop is found by a NodeInfo and a PortInfo. Then come a LID, a table, Armed and Active."""
    hops = 2 * int(FAT_TREES[hosts][len("fat")])
    return 2 * (hops + 1) + 4


def measure(
    bench: Bench, hosts: int, microseconds: int, command: str
) -> tuple[dict[str, float], dict[str, float]]:
    """The figures of a run, and its floors."""
    name, *flags = command.split()
    folder = Path(tempfile.mkdtemp(dir=bench.folder))
    with Subnet(folder, FAT_TREES[hosts], "--exact") as subnet:
        subnet.console(f"agents {microseconds} {WINDOW}")
        loading = cpu_seconds(subnet.pid)
        start = time.monotonic()
        if name == "weftd":
            manager = subnet.start_weftd(*flags)
        else:
            manager = subnet.start("opensm", "--config", os.devnull, "-f", "opensm.log", *flags)
        status = manager.wait()
        seconds = time.monotonic() - start
        simulating = cpu_seconds(subnet.pid) - loading
        if fault := status or subnet.console("why-not-up node00001"):
            raise RuntimeError(f"{command} did not bring the subnet up: {fault}")
        work, counts = subnet.figures("work"), subnet.figures()
        figures = {
            "wall time, s": seconds,
            "requests": counts["gets"] + counts["sets"],
            "lost at a full queue": counts["overflows"],
        }
        return figures, {
            "the busiest agent": work["busiest_us"] / 1e6,
            "the longest chain": longest_chain(hosts) * microseconds / 1e6,
            "all work over a full window": work["all_us"] / 1e6 / WINDOW,
            "the simulator's CPU": simulating,
        }


def median_run(
    bench: Bench, hosts: int, microseconds: int, command: str
) -> tuple[dict[str, float], dict[str, float]]:
    """A run of weftd is so short that one stall of the machine would show, so it gets five."""
    count = 5 if command == COLD_STARTS[0] and not bench.small else 1
    runs = [measure(bench, hosts, microseconds, command) for _ in range(count)]
    return sorted(runs, key=lambda one: one[0]["wall time, s"])[count // 2]


def run(bench: Bench) -> None:
    for hosts in sorted({bench.hosts(648), bench.hosts(3456)}):
        for microseconds in [200] if bench.small else [200, 1000]:
            runs = {
                command: median_run(bench, hosts, microseconds, command) for command in COLD_STARTS
            }
            title = f"{hosts:,} hosts, {microseconds / 1000:g} ms"
            print_comparison(title, {command: figures for command, (figures, _) in runs.items()})
            ours, floors = runs[COLD_STARTS[0]]
            ratio = ours["wall time, s"] / max(floors.values())
            print_table(
                [*(f"{name}, s" for name in floors), "weftd's ratio to the floor"],
                [list(map(figure, [*floors.values(), ratio]))],
            )
