"""`weft perf` beside perftest in one guest, on soft-RoCE: an emulated device on an emulated CPU.

The runs take turns, with the same size, depth and MTU, and about as long. The emulator's speed
drifts, so each run is compared with its neighbour. The host needs two idle cores: without them,
latency is its scheduler's time slice, some milliseconds, for both.
"""

import re
from collections.abc import Callable

from tests.bench.harness import Bench, figure, print_table
from tests.guest.ethernet import Lan
from tests.guest.machine import Machine

SIZE = 65536

# Both ends spin while they measure latency, so each needs a processor.
ON_CLIENT, ON_SERVER = "taskset -c 0", "taskset -c 1"


class Race:
    def __init__(self, machine: Machine, runs: int):
        self.machine = machine
        self.runs = runs
        self.client, self.server = Lan(machine).roce()
        self.server.serve(prefix=ON_SERVER)

    def weft(self, flags: str) -> float:
        """Mb/s, or the median latency."""
        result = self.client.perf(f"{self.server.address} --connect tcp --json {flags}", ON_CLIENT)
        (taken,) = result.json()["results"]
        return float(1000 * taken["gbps"] if "gbps" in taken else taken["latency_us"]["median"])

    def perftest(self, command: str) -> list[float]:
        """The figures of its one line of results."""
        # -F: the emulated processor has no known frequency. -x 1: the GID of the IPv4 address.
        command += " -F -x 1"
        waiting = self.machine.start(f"{ON_SERVER} {command} -d {self.server.adapter}")
        self.machine.until("ss -Hltn sport 18515 | grep .")
        text = self.machine.run(f"{ON_CLIENT} {command} -d {self.client.adapter} 127.0.0.1").out
        waiting.wait()
        return [float(word) for word in re.findall(r"^ *\d+ +\d+ .*$", text, re.M)[-1].split()]

    def compare(self, title: str, contenders: dict[str, Callable[[], float]]) -> None:
        figures: dict[str, list[float]] = {name: [] for name in contenders}
        for turn in range(self.runs):
            for name in sorted(contenders, reverse=turn % 2 == 1):
                figures[name].append(contenders[name]())
        ours, theirs = figures.values()
        figures["ratio in each turn"] = [a / b for a, b in zip(ours, theirs, strict=True)]
        rows = [
            [name, *(figure(sorted(taken)[self.runs * quarter // 4]) for quarter in (2, 1, 3))]
            for name, taken in figures.items()
        ]
        print_table([f"{title}, {self.runs} turns", "median", "first quartile", "third"], rows)

    def latency(self) -> None:
        self.compare(
            "write, 2 bytes, median us",
            {
                "weft perf": lambda: self.weft("--latency -d 3"),
                "ib_write_lat": lambda: self.perftest("ib_write_lat -s 2 -n 1000")[4],
            },
        )

    def bandwidth(self, operation: str) -> None:
        program = f"ib_{operation}_bw"
        self.compare(
            f"{operation}, {SIZE} bytes, Mb/s",
            {
                "weft perf": lambda: self.weft(f"--op {operation} -s {SIZE} -d 1"),
                # Its rate, in millions of messages a second, has more digits than its bandwidth.
                program: lambda: 8 * SIZE * self.perftest(f"{program} -s {SIZE} -n 2000")[4],
            },
        )


def run(bench: Bench) -> None:
    with Machine() as machine:
        race = Race(machine, runs=1 if bench.small else 25)
        race.latency()
        # The two are closer in bandwidth, so it takes more turns to tell them apart.
        race.runs = 1 if bench.small else 61
        race.bandwidth("read")
        race.bandwidth("write")
