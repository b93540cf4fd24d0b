"""Hosts joined by software InfiniBand cables, all within one guest."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from tests.guest.machine import Machine, Shell, eventually
from tests.serving import why_not_serving


class Host(Shell):
    """Has its own name, network, adapter, /run and /var/lib, so weftd needs no flags on it."""

    def __init__(self, machine: Machine, number: int):
        self.number = number
        self.name = f"host{number}"
        self.adapter = f"softib{number}"
        # Starting a program is what emulation is slowest at, and busybox has no libraries to load.
        holder = machine.spawn(
            f"""exec unshare --net --mount --uts busybox sh -ec '
            hostname {self.name}
            mount -t sysfs sysfs /sys
            for folder in /run /var/lib /var/cache /var/log; do mount -t tmpfs tmpfs $folder; done
            echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad
            ip link set lo up
            echo ready
            exec sleep 100000'"""
        )
        holder.wait_for("ready")
        self.pid = holder.pid
        super().__init__(machine, ["nsenter", f"--target={self.pid}", "--net", "--mount", "--uts"])

    def take_own_etc(self) -> None:
        self.run(
            """mkdir /run/etc /run/work
            mount -t overlay -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/work overlay /etc"""
        )

    def take_adapter(self) -> None:
        self.machine.run(
            f"""ip netns attach {self.name} {self.pid}
            rdma dev set {self.adapter} netns {self.name}
            ip netns delete {self.name}"""
        )

    def take_interfaces(self) -> None:
        """Linux makes IPoIB interfaces in the first namespace. Here port 1 gets ib0, and so on."""
        listing = self.machine.run("ip -json link show type ipoib").json()
        for link in listing:
            last_byte = int(link.get("address", "0")[-2:], 16)
            if link.get("address") and last_byte // 16 == self.number:
                name = f"ib{last_byte % 16 - 1}"
                self.machine.run(f"ip link set {link['ifname']} netns {self.pid} name {name}")

    def guid(self, port: int = 1) -> str:
        return f"{0x0200000000000100 + 16 * self.number + port:#018x}"

    def ibstat(self, port: int = 1) -> dict[str, str]:
        return dict(
            re.findall(r"^(.+): (.+)$", self.run(f"ibstat {self.adapter} {port}").out, re.M)
        )

    def lid(self, port: int = 1) -> int:
        return int(self.ibstat(port)["Base lid"])

    def wait_for_state(self, state: str, port: int = 1) -> None:
        eventually(f"{self.name}/{port} is {state}", lambda: self.ibstat(port)["State"] == state)

    def wait_for_master(self, master: "Host", port: int = 1, master_port: int = 1) -> None:
        def run(*command: str) -> str:
            return self.attempt(" ".join(command)).out

        def follows() -> bool:
            where = "-C", self.adapter, "-P", str(port)
            return not why_not_serving(run, master.lid(master_port), *where)

        eventually(f"{self.name}/{port} is managed by {master.name}", follows)

    def address(self, network: int = 0) -> str:
        return f"10.0.{network}.{self.number + 1}"

    def bring_up(self, interface: str = "ib0", network: int = 0) -> None:
        """An interface such as ib0.8002 is made first."""
        parent, _, pkey = interface.partition(".")
        if pkey:
            self.run(f"ip link add link {parent} name {interface} type ipoib pkey 0x{pkey}")
        self.run(
            f"""ip address add {self.address(network)}/24 dev {interface}
            ip link set {interface} up"""
        )

    def wait_for_ping(self, address: str) -> None:
        self.until(f"ping -c1 -W1 {address}")


class Cluster:
    """Two hosts are joined port to port. More form a ring, each port 2 to the next port 1."""

    def __init__(self, machine: Machine):
        self.machine = machine

    def hosts(self, count: int = 2, ports: int = 1, ipoib: bool = False) -> list[Host]:
        hosts = [Host(self.machine, number) for number in range(count)]
        self.load_drivers(hosts, count, ports)
        if ipoib:
            self.machine.run("modprobe ib_ipoib")
            for host in hosts:
                host.take_interfaces()
        return hosts

    def load_drivers(self, hosts: list[Host], count: int = 2, ports: int = 1) -> None:
        """An adapter that no host takes stays with the machine itself."""
        softib = self.machine.kernel.softib()
        self.machine.run(f"modprobe ib_umad; insmod '{softib}' hosts={count} ports={ports}")
        for host in hosts:
            host.take_adapter()

    def pull(self, cable: int = 0) -> None:
        self.machine.write("/sys/module/softib/parameters/pull", str(cable))

    def plug(self, cable: int = 0) -> None:
        self.machine.write("/sys/module/softib/parameters/plug", str(cable))


@contextmanager
def cluster_in(machine: Machine) -> Iterator[Cluster]:
    try:
        yield Cluster(machine)
    finally:
        # IPoIB goes while the manager still runs: leaving groups unanswered takes half a minute.
        machine.unload("ib_ipoib", "ib_srpt")
        print(machine.end_processes())
        machine.unload("softib", "ib_umad")
