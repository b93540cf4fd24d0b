"""What a benchmark is given, and what several have in common."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.common import wait_for
from tests.ibsim.bed import Manager, Subnet, shape

FAT_TREES = {648: "fat2 36 18 18", 3456: "fat3 24", 11664: "fat3 36"}

# How to start each manager, with its default settings, for benchmarks that keep one running.
MANAGERS: dict[str, Callable[..., Manager]] = {"weftd": Subnet.weftd, "opensm": Subnet.opensm}

# For benchmarks of a cold start. Ours is first.
COLD_STARTS = ["weftd --once", "opensm --once", "opensm --once --maxsmps 64"]


@dataclass(frozen=True)
class Bench:
    folder: Path  # scratch space
    small: bool  # the figures do not matter: only show that it runs

    def hosts(self, wanted: int) -> int:
        return min(FAT_TREES) if self.small else wanted

    @contextmanager
    def fat_tree(self, hosts: int) -> Iterator[Subnet]:
        with Subnet(self.folder, shape(self.folder, FAT_TREES[hosts])) as subnet:
            yield subnet


def bring_up(subnet: Subnet, name: str, *flags: str) -> Manager:
    """Starts one of MANAGERS, and waits until it has nothing more to do."""
    manager = MANAGERS[name](subnet, *flags)
    wait_for(lambda: manager.sent().sets["LFT"], f"{name} to write tables", 600)
    manager.wait_until_quiet(1)
    subnet.wait_until_active()
    return manager


def react(
    subnet: Subnet,
    manager: Manager,
    command: str,
    attribute: str,
    wait_for_moment: Callable[[], None] = lambda: None,
) -> dict[str, float]:
    """Gives ibsim a command, and times the manager's last write of the attribute after it."""
    before = manager.wait_until_quiet(1)
    wait_for_moment()
    start = time.monotonic()
    subnet.console(command)
    wait_for(lambda: manager.sent().sets[attribute] > before.sets[attribute], "a reaction", 120)
    after = manager.wait_until_quiet(1)
    return {
        "milliseconds": (after.last_set[attribute] - start) * 1000,
        "packets": after.packets - before.packets,
        "unicast blocks written": after.sets["LFT"] - before.sets["LFT"],
    }


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for row in [headings, ["---"] * len(headings), *rows]:
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def print_comparison(title: str, results: Mapping[str, Mapping[str, float]]) -> None:
    """A column for each contender. The first is ours, and is also shown as a ratio to each peer."""
    ours, *peers = results
    rows = []
    for measure, own in results[ours].items():
        theirs = [results[peer][measure] for peer in peers]
        ratios = [figure(own / other) if other else "" for other in theirs]
        rows.append([measure, *map(figure, [own, *theirs]), *ratios])
    print_table([title, *results, *(f"ratio to {peer}" for peer in peers)], rows)
