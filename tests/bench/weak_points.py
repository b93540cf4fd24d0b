"""`weft route --weak-points` on 48,750 hosts, beside one routing: `weft route` without it."""

import resource
import subprocess
import time

from tests.bench.harness import FAT_TREES, Bench, print_comparison
from tests.common import WEFT
from tests.ibsim.bed import shape

LARGEST = "fat2 250 50 195"


def measure(*words: object) -> dict[str, float]:
    cpu, start = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime, time.monotonic()
    subprocess.run([WEFT, "route", *map(str, words)], check=True, stdout=subprocess.DEVNULL)
    return {
        "wall time, s": time.monotonic() - start,
        "user CPU, s": resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - cpu,
    }


def run(bench: Bench) -> None:
    dump = shape(bench.folder, FAT_TREES[648] if bench.small else LARGEST)
    results = {
        "--weak-points": measure("--from", dump, "--weak-points"),
        "one routing": measure("--from", dump),
    }
    print_comparison("weft route", results)
