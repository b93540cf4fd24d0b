"""Scrapes of weftd's metrics on the strict simulator, while 500 of 3,456 hosts are silent. Each
time is that of the slowest scrape in three sample intervals, from connecting to the last byte."""

import re
import socket
import time

from tests.bench.harness import FAT_TREES, Bench, figure, print_table
from tests.bench.watch import SAMPLES, resident_mebibytes
from tests.common import wait_for
from tests.daemon.bed import free_port
from tests.ibsim.bed import cpu_seconds
from tests.strict.bed import Subnet

FEW = "?collect[]=sm&collect[]=sa&collect[]=findings&collect[]=fabric"
SCRAPES = {
    "everything, with gzip": ("", "gzip"),
    "everything, uncompressed": ("", "identity"),
    "sm, sa, findings and fabric, with gzip": (FEW, "gzip"),
}


def fetch(port: int, query: str, encoding: str) -> bytes:
    with socket.create_connection(("127.0.0.1", port), timeout=60) as client:
        request = f"GET /metrics{query} HTTP/1.1\r\nAccept-Encoding: {encoding}\r\n\r\n"
        client.sendall(request.encode())
        answer = client.makefile("rb").read()
    if not answer.startswith(b"HTTP/1.1 200 "):
        raise RuntimeError(f"the scrape failed: {answer[:200]!r}")
    return answer


def gauge(port: int, name: str) -> float:
    found = re.search(rf"^{name}\S* (\S+)", fetch(port, FEW, "identity").decode(), re.MULTILINE)
    return float(found[1]) if found else 0


class SilentTree(Subnet):
    """A fat tree with a weftd, a seventh of whose hosts have fallen silent."""

    def __init__(self, bench: Bench, name: str, *flags: str) -> None:
        hosts = bench.hosts(3456)
        super().__init__(bench.folder / name, FAT_TREES[hosts])
        self.pause = 2 if bench.small else 15
        self.silent = hosts * 500 // 3456
        config = self.folder / "weft.toml"
        config.write_text(f'[monitoring]\ninterval = "{self.pause}s"\n')
        self.weftd_pid = self.bring_up("weftd", "--config", config, *flags, seconds=600).pid
        for number in range(self.silent):
            self.console(f"manner node{hosts - 6 * number:05} silent")

    def __enter__(self) -> "SilentTree":
        return self

    def cost(self, seconds: float, port: int | None = None) -> tuple[float, float]:
        """Percent of a core and the most MiB resident, with one scraper or none."""
        cpu, start, peak, due = cpu_seconds(self.weftd_pid), time.monotonic(), 0.0, 0.0
        while (elapsed := time.monotonic() - start) < seconds:
            if port and elapsed >= due:
                due += self.pause
                fetch(port, "", "gzip")
            peak = max(peak, resident_mebibytes(self.weftd_pid))
            time.sleep(0.1)
        return 100 * (cpu_seconds(self.weftd_pid) - cpu) / elapsed, peak


def print_slowest_scrapes(port: int, seconds: float, pause: float) -> None:
    slowest, sizes, end = dict.fromkeys(SCRAPES, 0.0), {}, time.monotonic() + seconds
    while time.monotonic() < end:
        for name, (query, encoding) in SCRAPES.items():
            start = time.monotonic()
            sizes[name] = len(fetch(port, query, encoding))
            slowest[name] = max(slowest[name], time.monotonic() - start)
        time.sleep(pause)
    rows = [[name, figure(sizes[name] / 1e6), figure(slowest[name])] for name in SCRAPES]
    print_table(["scrape", "MB", "seconds"], rows)


def run(bench: Bench) -> None:
    port = free_port()
    with SilentTree(bench, "scraped", "--metrics", str(port)) as fabric:
        wait_for(lambda: gauge(port, "weft_sample_silent_ports") >= fabric.silent, "a sample", 600)
        seconds = SAMPLES * gauge(port, "weft_sample_interval_seconds")
        print_slowest_scrapes(port, seconds, fabric.pause)
        scraped = fabric.cost(seconds, port)
    with SilentTree(bench, "unscraped") as fabric:
        fabric.cost(seconds)  # until the silent hosts have been found, as above
        cpu, memory = (one - other for one, other in zip(scraped, fabric.cost(seconds)))
    print(f"Serving one scraper costs {cpu:.2f}% of a core, and {memory:.1f} MiB.\n")
