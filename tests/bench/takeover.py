"""On ibsim with default settings, from the master's end until its standby serves.

Beside OpenSM, that is when the SA answers another host. On the large fabrics it is when the new
master logs that the subnet is up: its SA answers, and every port has its SM LID. Those takeovers
are compared with a cold start of the same fabric.
"""

import signal
import time

from tests.bench.bring_up import measure as measure_cold_start
from tests.bench.harness import MANAGERS, Bench, bring_up, figure, print_comparison, print_table
from tests.common import wait_for
from tests.ibsim.bed import Manager, Subnet, cpu_seconds

HOSTS = 648
POLL_INTERVAL = 0.25


def wait_for_log(manager: Manager, text: str) -> None:
    wait_for(lambda: text in manager.log.read_text(), text, 600)


def start_pair(subnet: Subnet, name: str) -> tuple[Manager, Manager]:
    master = bring_up(subnet, name, "--priority", "5")
    standby = MANAGERS[name](subnet, "--priority", "1", host=subnet.hosts[len(subnet.hosts) // 2])
    if name == "weftd":
        wait_for_log(standby, "has a copy")
    subnet.wait_until_standby(standby)
    return master, standby


def measure(bench: Bench, name: str, death: signal.Signals) -> dict[str, float]:
    with bench.fat_tree(HOSTS) as subnet:
        master, standby = start_pair(subnet, name)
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


def percent_of_a_core(manager: Manager, seconds: float) -> float:
    before = cpu_seconds(manager.process.pid)
    time.sleep(seconds)
    return 100 * (cpu_seconds(manager.process.pid) - before) / seconds


def measure_at_scale(bench: Bench, hosts: int) -> dict[str, float]:
    cold_start = measure_cold_start(bench, hosts, "weftd --once")["wall time, s"]
    with bench.fat_tree(hosts) as subnet:
        master, standby = start_pair(subnet, "weftd")
        lids = subnet.lids()
        standby.wait_until_quiet(1)
        idle = percent_of_a_core(standby, 3 if bench.small else 30)

        before, cpu, start = standby.sent(), cpu_seconds(standby.process.pid), time.monotonic()
        master.process.kill()
        wait_for_log(standby, "subnet: is up")
        seconds = time.monotonic() - start
        after, cpu = standby.sent(), cpu_seconds(standby.process.pid) - cpu

        subnet.wait_until_master(standby)
        if subnet.lids() != lids or after.sets["LFT"] or after.sets["PortInfo"] < len(lids):
            raise RuntimeError(f"the takeover was not a clean one: {standby.log.read_text()}")
        return {
            "takeover, s": seconds,
            "its CPU, s": cpu,
            "cold start, s": cold_start,
            "beyond one poll, in cold starts": max(seconds - POLL_INTERVAL, 0) / cold_start,
            "packets for each end port": (after.packets - before.packets) / len(lids),
            "an idle standby, percent of a core": idle,
        }


def run(bench: Bench) -> None:
    sizes = sorted({bench.hosts(3456), bench.hosts(11664)})
    columns = [measure_at_scale(bench, hosts) for hosts in sizes]
    print_table(
        ["SIGKILL", *(f"{hosts:,} hosts" for hosts in sizes)],
        [[row, *(figure(column[row]) for column in columns)] for row in columns[0]],
    )
    for death in (signal.SIGKILL, signal.SIGTERM):
        results = {name: measure(bench, name, death) for name in MANAGERS}
        print_comparison(f"{death.name}, {HOSTS} hosts", results)
