"""What it costs a master to watch the counters, on ibsim: weftd with no config, and with
`monitoring.interval = "0s"`. CPU and memory are taken over three samples. The time to mend is the
median of five cables, each pulled while a sample is being read."""

import re
import time
from pathlib import Path
from statistics import median

from tests.bench.harness import Bench, print_comparison, react
from tests.common import wait_for
from tests.ibsim.bed import Manager, cpu_seconds

SAMPLES = 3


def resident_mebibytes(pid: int) -> float:
    found = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert found
    return int(found[1]) / 1024


def is_sampling(manager: Manager) -> bool:
    """The SM's own light sweeps are shorter than this."""
    for _ in range(3):
        before = manager.sent().packets
        time.sleep(0.05)
        if manager.sent().packets - before < 50:
            return False
    return True


def measure(bench: Bench, hosts: int, settings: str, samples: bool) -> dict[str, float]:
    config = bench.folder / "weft.toml"
    config.write_text(settings)
    with bench.fat_tree(hosts) as subnet:
        manager = subnet.weftd(config=config)
        wait_for(lambda: manager.sent().sets["LFT"], "weftd to write tables", 600)
        manager.wait_until_quiet(1)
        subnet.wait_until_active()
        pid = manager.process.pid
        interval = (5 if bench.small else 15) * max(1, len(subnet.cables) / 5000)

        before, cpu, start, peak = manager.sent(), cpu_seconds(pid), time.monotonic(), 0.0
        while (seconds := time.monotonic() - start) < SAMPLES * interval:
            peak = max(peak, resident_mebibytes(pid))
            time.sleep(0.1)
        figures = {
            "percent of a core": 100 * (cpu_seconds(pid) - cpu) / seconds,
            "MiB resident, at most": peak,
            "packets a second": (manager.sent().packets - before.packets) / seconds,
        }

        def wait_for_sample() -> None:
            wait_for(lambda: not samples or is_sampling(manager), "a sample", 3 * interval)

        cables = [subnet.trunks[len(subnet.trunks) * part // 11] for part in (1, 3, 5, 7, 9)]
        repairs = [react(subnet, manager, f"Unlink {c}", "LFT", wait_for_sample) for c in cables]
        return figures | {"ms to mend a pulled cable": median(r["milliseconds"] for r in repairs)}


def run(bench: Bench) -> None:
    hosts = bench.hosts(3456)
    watching = measure(bench, hosts, '[monitoring]\ninterval = "5s"\n' if bench.small else "", True)
    idle = measure(bench, hosts, '[monitoring]\ninterval = "0s"\n', False)
    print_comparison(f"{hosts:,} hosts", {"watching": watching, "not watching": idle})
    cpu, memory = (watching[name] - idle[name] for name in list(idle)[:2])
    print(f"Watching costs {cpu:.2f}% of a core, and {memory:.1f} MiB.\n")
