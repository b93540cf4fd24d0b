"""A newcomer's first `./dev run`, as a plain user with sudo, in a fresh Debian 13.

It includes installing the packages, and ends when a command has run in the lab.
"""

import subprocess
import time

from tests.bench.harness import Bench, figure, print_table
from tests.common import ROOT
from tests.packaging.roots import FreshRoot, can_make_roots

EDITED = "sm/manager/election.cpp"


def newcomers_machine(bench: Bench) -> FreshRoot:
    root = FreshRoot(bench.folder / "root", "trixie")
    root.install("git", "sudo")
    root.run("useradd -m newcomer; echo 'newcomer ALL=NOPASSWD: ALL' >/etc/sudoers.d/newcomer")
    checkout = root.folder / "home/newcomer/weft"
    subprocess.run(["git", "clone", "--quiet", "--no-hardlinks", ROOT, checkout], check=True)
    root.run("chown -R newcomer: /home/newcomer")
    return root


def seconds_to_run(root: FreshRoot, before: str = "true") -> float:
    start = time.monotonic()
    root.run(f"su - newcomer -c 'cd weft && {before} && ./dev run -- weft status'")
    return time.monotonic() - start


def run(bench: Bench) -> None:
    if not can_make_roots():
        print("Skipped: a fresh Debian root is made by root, on Debian.\n")
        return
    root = newcomers_machine(bench)
    times = [seconds_to_run(root), seconds_to_run(root)]
    times += [seconds_to_run(root, f"echo using Edit{n} = int\\; >>{EDITED}") for n in (1, 2)]
    headings = ["first run, s", "again", "after a source's first edit", "after its next"]
    print_table(headings, [list(map(figure, times))])
