"""A switchless cluster on the strict simulator, cabled at random, with a weftd on each host."""

import random
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

from tests.common import wait_until
from tests.daemon.bed import Host
from tests.strict.bed import Subnet


@dataclass(frozen=True, order=True)
class End:
    host: str
    card: int
    port: int
    guid: int  # of its card
    card_ports: int

    @property
    def adapter(self) -> str:
        """Its node description."""
        return f"{self.host} mlx5_{self.card}"

    @property
    def name(self) -> str:
        """As Weft prints it."""
        return self.adapter if self.card_ports == 1 else f"{self.adapter} port {self.port}"

    def __str__(self) -> str:
        """As weft and the simulator's console take it."""
        return f"{self.guid:#018x}:{self.port}"


class Cabling:
    """Hosts node1, node2 and so on. The seed decides their cards, GUIDs and order, and which port
    each cable is in. Some ports are left spare."""

    def __init__(
        self, count: int, pairs: Iterable[tuple[int, int]], seed: int, stem: str = "node"
    ) -> None:
        dice = random.Random(seed)
        self.hosts = [f"{stem}{i + 1}" for i in range(count)]
        order = dice.sample(self.hosts, count)
        joined = [(order[a], order[b]) for a, b in pairs]
        guids = iter(dice.sample(range(1, 4096), 8 * count))
        self.ends: dict[str, list[End]] = {}
        for host in self.hosts:
            ends: list[End] = []
            while len(ends) < sum(host in pair for pair in joined):
                card, ports = len({end.card for end in ends}), dice.choice([1, 2, 2])
                guid = 0x0002C90300000000 + (next(guids) << 4)
                ends += [End(host, card, port + 1, guid, ports) for port in range(ports)]
            self.ends[host] = ends
        free = {host: dice.sample(ends, len(ends)) for host, ends in self.ends.items()}
        cables = [(free[a].pop(), free[b].pop()) for a, b in joined]
        self.cables = sorted((min(cable), max(cable)) for cable in cables)
        self.spare = sorted(end for ends in free.values() for end in ends)

    @classmethod
    def ring(cls, count: int, seed: int = 1) -> "Cabling":
        return cls(count, [(i, (i + 1) % count) for i in range(count)], seed)

    @classmethod
    def mesh(cls, count: int, seed: int = 1) -> "Cabling":
        return cls(count, combinations(range(count), 2), seed)

    def ends_of(self, host: str) -> list[End]:
        """Those that have a cable."""
        return [end for cable in self.cables for end in cable if end.host == host]

    def neighbours(self, host: str) -> set[str]:
        mine = [cable for cable in self.cables if host in (end.host for end in cable)]
        return {end.host for cable in mine for end in cable} - {host}

    def cards(self, host: str) -> list[End]:
        return [end for end in self.ends[host] if end.port == 1]

    def write(self, path: Path) -> Path:
        """In ibnetdiscover's format."""
        far = dict(self.cables) | {b: a for a, b in self.cables}
        lines = []
        for end in (end for host in self.hosts for end in self.ends[host]):
            if end.port == 1:
                lines += ["", f"sysimgguid={end.guid:#x}", f"caguid={end.guid:#x}"]
                lines.append(f'Ca\t{end.card_ports} "H-{end.guid:016x}"\t# "{end.adapter}"')
            if to := far.get(end):
                lines.append(
                    f'[{end.port}]({end.guid + end.port:x})\t"H-{to.guid:016x}"[{to.port}]'
                    f'({to.guid + to.port:x})\t# lid 0 lmc 0 "{to.adapter}" lid 0 4xEDR'
                )
        path.write_text("\n".join(lines) + "\n")
        return path


class Cluster:
    """The hosts of a running simulator. Card N of a host is its adapter simN."""

    def __init__(self, cabling: Cabling, subnet: Subnet, hosts: dict[str, Host]) -> None:
        self.cabling = cabling
        self.subnet = subnet
        self.hosts = hosts
        self.daemons: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, *flags: str | Path) -> None:
        self.daemons[name] = self.hosts[name].start("--subnet-prefix", "auto", *flags)

    def kill(self, name: str) -> None:
        daemon = self.daemons.pop(name)
        daemon.kill()
        daemon.wait()

    def pull(self, end: End) -> None:
        self.subnet.console(f"pull {end}")

    def plug(self, end: End) -> None:
        self.subnet.console(f"plug {end}")

    def power_off(self, name: str) -> None:
        self.kill(name)
        for end in self.cabling.ends_of(name):
            self.pull(end)

    def power_on(self, name: str) -> None:
        for end in self.cabling.ends_of(name):
            self.plug(end)
        self.start(name)

    def status(self, name: str) -> Any:
        return self.hosts[name].ask("status", "--cluster")

    def wait_for(self, *findings: str, hosts: int | None = None) -> None:
        """Until each weftd knows so many hosts, and has just these findings, as "code place"."""
        count = len(self.hosts) if hosts is None else hosts

        def why_not(name: str) -> str:
            status = self.status(name)
            found = [f"{one['code']} {one['place']}" for one in status.get("findings", [])]
            is_right = len(status.get("hosts", [])) == count and found == list(findings)
            return "" if is_right else f"{name} has {found}: {status}"

        try:
            wait_until(lambda: next(filter(None, map(why_not, self.daemons)), ""))
        except TimeoutError:
            for name in self.daemons:
                print(name, self.hosts[name].weft("status").stdout, sep="\n")
            raise

    def wait_until_whole(self) -> None:
        self.wait_for()
