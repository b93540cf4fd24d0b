"""weftd on the strict simulator, on hosts that can be given troubles. See troubled_host.cpp."""

import json
import os
import signal
import socket
import subprocess
import urllib.request
from pathlib import Path
from typing import Any

from tests.common import BUILD, WEFT, WEFTD, wait_until
from tests.strict.bed import Subnet


class Host:
    """One machine, whose adapters are these nodes of the simulated fabric."""

    def __init__(self, subnet: Subnet, adapters: str) -> None:
        self.folder = subnet.folder / f"host-{adapters[:9]}"
        self.troubles = self.folder / "troubles"
        self.troubles.mkdir(parents=True)
        self.config = self.folder / "weft.toml"
        self.config.touch()
        self.state = self.folder / "state"
        self.socket = self.folder / "socket"
        self.log = self.folder / "log"
        self.processes: list[subprocess.Popen[bytes]] = []
        self.environment = subnet.environment(adapters)
        self.environment["LD_PRELOAD"] = (
            f"{BUILD}/tests/libtroubled_host.so {self.environment['LD_PRELOAD']}"
        )
        self.environment |= {"WEFT_TROUBLES": str(self.troubles), "WEFT_SOCKET": "socket"}
        for inherited in "NOTIFY_SOCKET", "JOURNAL_STREAM":
            self.environment.pop(inherited, None)

    def close(self) -> None:
        for process in self.processes:
            process.kill()
            process.wait()

    def give(self, trouble: str, text: str = "") -> Path:
        path = self.troubles / trouble
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def command(self, *flags: str | Path) -> list[str | Path]:
        # A relative path, as a socket's must be short.
        own = "--config", self.config, "--state-dir", self.state, "--socket", "socket"
        return [WEFTD, *own, *flags]

    def spawn(self, *command: str | Path, output: Path) -> subprocess.Popen[bytes]:
        with output.open("ab") as file:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )
        self.processes.append(process)
        return process

    def start(self, *flags: str | Path) -> subprocess.Popen[bytes]:
        return self.spawn(*self.command(*flags), output=self.log)

    def serve(self, *flags: str | Path, state: str = "master") -> subprocess.Popen[bytes]:
        """Starts weftd, and waits until it has settled."""
        daemon = self.start(*flags)
        self.wait_for_states(state)
        return daemon

    def run(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )

    def weftd(self, *flags: str | Path) -> subprocess.CompletedProcess[str]:
        return self.run(*self.command(*flags))

    def weft(self, *words: str) -> subprocess.CompletedProcess[str]:
        return self.run(WEFT, *words)

    def ask(self, *words: str) -> Any:
        return json.loads(self.weft(*words, "--json").stdout)

    def subnet(self, *words: str) -> Any:
        reply = self.ask(*words)
        assert len(reply.get("subnets", [])) == 1, reply
        return reply["subnets"][0]

    def wait_for_states(self, *states: str) -> None:
        def why_not() -> str:
            reply = self.ask("status")
            found = [
                (port["state"], one["health"])
                for one in reply.get("subnets", [])
                for port in [one, *one.get("other_ports", [])]
            ]
            return "" if sorted(found) == sorted((s, "up") for s in states) else str(reply)

        wait_until(why_not)

    def wait_for_standbys(self, count: int) -> None:
        """Until this host's master knows of them."""

        def known() -> int:
            [master] = [one for one in self.ask("sms")["subnets"] if one["state"] == "master"]
            return [sm["state"] for sm in master["election"]["managers"]].count("standby")

        wait_until(lambda: known() != count)

    def logged(self, text: str) -> int:
        return self.log.read_text().count(text)

    def wait_for_log(self, text: str, times: int = 1) -> None:
        wait_until(lambda: "" if self.logged(text) >= times else f"'{text}' is not in the log")


def connect(host: Host) -> socket.socket:
    """Connects to weftd through the folder's descriptor, as a socket's path must be short."""
    folder = os.open(host.folder, os.O_PATH)
    client = socket.socket(socket.AF_UNIX)
    client.connect(f"/proc/self/fd/{folder}/socket")
    client.settimeout(10)  # with one, connect() would not wait while the backlog is full
    os.close(folder)
    return client


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def scrape(port: int, path: str = "metrics") -> Any:
    """weftd's HTTP reply, fetched without any proxy that the environment names."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return direct.open(f"http://127.0.0.1:{port}/{path}", timeout=20)


def page_with(port: int, *texts: str) -> str:
    """The first page of metrics that has all of these, as a sample must first bring them."""
    page = ""

    def missing() -> list[str]:
        nonlocal page
        with scrape(port) as reply:
            page = reply.read().decode()
        return [text for text in texts if text not in page]

    wait_until(missing)
    return page


def plug_and_wait(subnet: Subnet, host: str) -> None:
    subnet.console(f"plug {host}:1")
    wait_until(lambda: subnet.facts(f"port {host}")["state"] != "Active")
    subnet.wait_until_up()


def stop(process: subprocess.Popen[bytes]) -> int:
    process.send_signal(signal.SIGTERM)
    return process.wait(timeout=10)


def is_running(pid: int) -> bool:
    try:
        return os.readlink(f"/proc/{pid}/exe") != ""
    except OSError:
        return False
