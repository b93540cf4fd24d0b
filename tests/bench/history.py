"""The size of a month of history with the default limits, and the wall time of queries in it, as
the median of three. Every port is busy and waits in every sample, which packs worst."""

import json
import subprocess
import time
from pathlib import Path
from statistics import median

from tests.bench.harness import FAT_TREES, Bench, figure, print_table
from tests.common import BUILD, WEFT

DAYS = 31

QUERIES = [
    "counters --since 24h --top 20",
    "counters --since 24h --json",
    "counters --since 14h --top 20",
    "counters --since 30d --until 29d --top 20",
    "counters --since 31d --top 20",
    "doctor --since 24h",
    "events --since 24h",
]


def ask(file: Path, query: str) -> tuple[float, bytes]:
    start = time.monotonic()
    done = subprocess.run([WEFT, *query.split(), "--history", file], capture_output=True)
    if done.returncode > 1:
        raise RuntimeError(f"weft {query}: {done.stderr.decode()}")
    return time.monotonic() - start, done.stdout


def measure(bench: Bench, shape: str, interval: int) -> None:
    file = bench.folder / "history.db"
    fill = [str(BUILD / "tests/bench_history"), str(file), shape, str(DAYS), str(interval)]
    cost = json.loads(subprocess.check_output(fill))
    size = sum(part.stat().st_size for part in bench.folder.glob("history.db*"))
    # The file could also be small because its oldest days were dropped.
    [port] = json.loads(ask(file, f"counters --since {DAYS}d --top 1 --json")[1])["ports"]
    rows = [
        ["On disk, MiB", figure(size / 2**20)],
        ["Days that it holds", figure(port["seconds"] / 86400)],
        ["Writing, percent of a core", figure(cost["percent_of_a_core"])],
        ["Writing, MiB of memory", figure(cost["mebibytes"])],
    ]
    for query in QUERIES:
        rows.append([f"`weft {query}`, s", figure(median(ask(file, query)[0] for _ in range(3)))])
    print_table([f"`{shape}`", ""], rows)


def run(bench: Bench) -> None:
    subprocess.run(["ninja", "-C", BUILD, "bench_history"], check=True, stdout=subprocess.DEVNULL)
    # 62 s is weftd's interval for the 20,736 ports of 3,456 hosts.
    measure(bench, "fat2 4 2 4" if bench.small else FAT_TREES[3456], 62)
