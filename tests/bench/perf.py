"""`weft perf` beside perftest in one guest, on soft-RoCE: an emulated device on an emulated CPU.

Each figure is the median of runs that take turns, with the same size, depth and MTU.
"""

import re
import statistics
from collections.abc import Callable

from tests.bench.harness import Bench, print_comparison
from tests.guest.ethernet import Lan, Station
from tests.guest.machine import Machine

SIZE = 65536


def perftest(client: Station, server: Station, program: str, flags: str) -> list[float]:
    """The figures of its one line of results."""
    machine = client.machine
    # -F: the emulated processor has no known frequency. -x 1: the GID of the IPv4 address.
    waiting = machine.start(f"{program} -F -x 1 -d {server.adapter} {flags}")
    machine.until("ss -Hltn sport 18515 | grep .")
    text = machine.run(f"{program} -F -x 1 -d {client.adapter} {flags} 127.0.0.1").out
    waiting.wait()
    return [float(word) for word in re.findall(r"^ *\d+ +\d+ .*$", text, re.M)[-1].split()]


def compare(title: str, runs: int, contenders: dict[str, Callable[[], float]]) -> None:
    figures: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(runs):
        for name, measure in contenders.items():
            figures[name].append(measure())
    medians = {name: {title: statistics.median(taken)} for name, taken in figures.items()}
    print_comparison(f"median of {runs}", medians)


def run(bench: Bench) -> None:
    runs = 1 if bench.small else 7
    with Machine() as machine:
        client, server = Lan(machine).roce()
        server.serve()

        def ours(flags: str, *path: str) -> float:
            figure = client.perf(f"{server.address} --connect tcp --json {flags}").json()[
                "results"
            ][0]
            for key in path:
                figure = figure[key]
            return float(figure)

        for operation in "write", "read":
            program = f"ib_{operation}_bw"
            flags = f"-s {SIZE} -n 1000"
            contenders = {
                "weft perf": lambda: 1000 * ours(f"--op {operation} --size {SIZE}", "gbps"),
                # Its message rate, in millions a second, has more digits than its bandwidth.
                program: lambda: 8 * SIZE * perftest(client, server, program, flags)[4],
            }
            compare(f"{operation}, {SIZE} bytes, Mb/s", runs, contenders)

        contenders = {
            "weft perf": lambda: ours("--latency -d 1", "latency_us", "median"),
            "ib_write_lat": lambda: perftest(client, server, "ib_write_lat", "-s 2 -n 5000")[4],
        }
        compare("write, 2 bytes, median latency in us", runs, contenders)
