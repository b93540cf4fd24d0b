"""On ibsim with default settings, from the master's end until its standby answers the SA."""

import signal
import time

from tests.bench.harness import MANAGERS, Bench, bring_up, print_comparison

HOSTS = 648


def measure(bench: Bench, name: str, death: signal.Signals) -> dict[str, float]:
    with bench.fat_tree(HOSTS) as subnet:
        master = bring_up(subnet, name, "--priority", "5")
        standby = MANAGERS[name](subnet, "--priority", "1", host=subnet.hosts[HOSTS // 2])
        subnet.wait_until_standby(standby)
        lids = subnet.lids()
        before = standby.wait_until_quiet(0.2)

        start = time.monotonic()
        master.process.send_signal(death)
        subnet.wait_until_master(standby, 180)
        seconds = time.monotonic() - start
        after = standby.wait_until_quiet()
        return {
            "seconds": seconds,
            "writes": after.sets.total() - before.sets.total(),
            "unicast blocks written": after.sets["LFT"] - before.sets["LFT"],
            "LIDs changed": len(lids.items() - subnet.lids().items()),
        }


def run(bench: Bench) -> None:
    for death in (signal.SIGKILL, signal.SIGTERM):
        results = {name: measure(bench, name, death) for name in MANAGERS}
        print_comparison(f"{death.name}, {HOSTS} hosts", results)
