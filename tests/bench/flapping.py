"""weftd's CPU on the strict simulator, while 50 cables between switches flap.

Each goes down or up once a second, so there are 50 changes a second in all.
"""

import time

from tests.bench.harness import FAT_TREES, Bench, figure, print_table
from tests.ibsim.bed import cpu_seconds
from tests.strict.bed import Subnet

HOSTS = 648
CABLES = [f"leaf{1 + number % 36}:{19 + number * 7 % 17}" for number in range(50)]


def run(bench: Bench) -> None:
    with Subnet(bench.folder, FAT_TREES[HOSTS]) as subnet:
        manager = subnet.bring_up("weftd")
        subnet.start_hosts()
        subnet.console("clear")
        cpu, start = cpu_seconds(manager.pid), time.monotonic()
        for turn in range(len(CABLES) * (2 if bench.small else 30)):
            second, number = divmod(turn, len(CABLES))
            time.sleep(max(0, start + turn / len(CABLES) - time.monotonic()))
            subnet.console(f"{'plug' if second % 2 else 'pull'} {CABLES[number]}")
        seconds = time.monotonic() - start
        percent = 100 * (cpu_seconds(manager.pid) - cpu) / seconds
        packets = subnet.figures()["packets"] / seconds
        subnet.wait_until_up()
        print_table(["percent of a core", "packets a second"], [[figure(percent), figure(packets)]])
