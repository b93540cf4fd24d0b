"""A cold start on ibsim, from process start to exit. ibsim's own CPU time is the floor."""

import os
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from tests.bench.harness import (
    COLD_STARTS,
    FAT_TREES,
    MANAGERS,
    Bench,
    figure,
    print_comparison,
    print_table,
)
from tests.ibsim.bed import cpu_seconds


@contextmanager
def apart_from(simulator: int) -> Iterator[None]:
    """What is started meanwhile has one core, and the simulator has another.

    ibsim's library reads replies on a thread of its own, so three threads compete for two cores.
    """
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(simulator, {min(cores)})
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def measure(bench: Bench, hosts: int, command: str, apart: bool = False) -> dict[str, float]:
    name, *flags = command.split()
    with bench.fat_tree(hosts) as subnet:
        loading = cpu_seconds(subnet.ibsim.pid)
        start = time.monotonic()
        with apart_from(subnet.ibsim.pid) if apart else nullcontext():
            manager = MANAGERS[name](subnet, *flags)
        status = manager.wait(1800)
        figures = {
            "wall time, s": time.monotonic() - start,
            "CPU, s": manager.cpu_seconds,
            "peak memory, MiB": manager.sent().peak_kib / 1024,
            "packets": manager.sent().packets,
            "ibsim's CPU, s": cpu_seconds(subnet.ibsim.pid) - loading,
        }
        if status != 0 or subnet.port_states() != {"Active": len(subnet.cables)}:
            raise RuntimeError(f"{command} did not bring the subnet up: {manager.log.read_text()}")
        return figures


def ratio_to_floor(bench: Bench, hosts: int, apart: bool) -> float:
    runs = [measure(bench, hosts, COLD_STARTS[0], apart) for _ in range(1 if bench.small else 3)]
    return statistics.median(run["wall time, s"] / run["ibsim's CPU, s"] for run in runs)


def run(bench: Bench) -> None:
    for hosts in sorted({bench.hosts(size) for size in FAT_TREES}):
        results = {command: measure(bench, hosts, command) for command in COLD_STARTS}
        print_comparison(f"{hosts:,} hosts", results)
        print_table(
            ["weftd's ratio to the floor", "with one core for each program"],
            [[figure(ratio_to_floor(bench, hosts, apart)) for apart in (False, True)]],
        )
