"""A cold start on ibsim, from process start to exit. ibsim's own CPU time is the floor."""

import time

from tests.bench.harness import FAT_TREES, MANAGERS, Bench, print_comparison
from tests.ibsim.bed import cpu_seconds

COMMANDS = ["weftd --once", "opensm --once", "opensm --once --maxsmps 64"]


def measure(bench: Bench, hosts: int, command: str) -> dict[str, float]:
    name, *flags = command.split()
    with bench.fat_tree(hosts) as subnet:
        loading = cpu_seconds(subnet.ibsim.pid)
        start = time.monotonic()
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


def run(bench: Bench) -> None:
    for hosts in sorted({bench.hosts(size) for size in FAT_TREES}):
        results = {command: measure(bench, hosts, command) for command in COMMANDS}
        print_comparison(f"{hosts:,} hosts", results)
