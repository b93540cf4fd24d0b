"""Real programs on the strict simulator. See docs/simulator.md."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tests.common import BUILD, wait_until
from tests.serving import why_not_serving

PATH = f"{BUILD}/bin:{os.environ['PATH']}:/usr/sbin"

Process = subprocess.Popen[bytes]


class Subnet:
    """A running weft-sim, and the programs started on it. Closing it ends them all.

    `host` is a node's name, or several with commas between; the default is the fabric's origin.
    """

    def __init__(self, folder: Path, fabric: str | Path, *flags: str | Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self._programs: list[Process] = []
        self._server = subprocess.Popen(
            [BUILD / "tests/weft-sim", *flags, fabric],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._socket = self._read_line().partition("=")[2]

    def __enter__(self) -> "Subnet":
        return self

    def __exit__(self, *_: object) -> None:
        for program in self._programs:
            program.kill()
            program.wait()
        self._server.communicate(timeout=30)

    @property
    def pid(self) -> int:
        return self._server.pid

    def _read_line(self) -> str:
        assert self._server.stdout
        line: str = self._server.stdout.readline()
        if not line:
            raise RuntimeError(f"weft-sim ended with status {self._server.wait()}")
        return line.rstrip("\n")

    def console(self, command: str) -> str:
        """Give one of weft-sim's commands, and return what it printed."""
        print(command, file=self._server.stdin, flush=True)
        lines = []
        while (line := self._read_line()) != "ok":
            if line.startswith("error: "):
                raise ValueError(line)
            lines.append(line)
        return "\n".join(lines)

    def facts(self, command: str) -> dict[str, str]:
        return dict(word.split("=", 1) for word in self.console(command).split())

    def figures(self, command: str = "counts") -> dict[str, int]:
        return {name: int(value) for name, value in self.facts(command).items()}

    def lid(self, port: str) -> str:
        return self.facts(f"port {port}")["lid"]

    def guid(self, port: str) -> str:
        return self.facts(f"port {port}")["guid"]

    def wait_until_up(self, sm_port: str = "node00001", seconds: float = 30) -> None:
        wait_until(lambda: self.console(f"why-not-up {sm_port}"), seconds)

    def why_not_serving(self, sm_port: str, witness: str) -> str:
        """Every port must have this SM, and its SA must answer the witness, a NODE or NODE:PORT."""
        host, _, port = witness.partition(":")

        def run(*command: str) -> str:
            return self.run(*command, host=host, check=False).stdout

        return self.console(f"why-not-up {sm_port}") or why_not_serving(
            run, int(self.lid(sm_port)), "-t", "200", "-P", port or "1"
        )

    def wait_until_serving(self, sm_port: str, witness: str, seconds: float = 30) -> None:
        wait_until(lambda: self.why_not_serving(sm_port, witness), seconds)

    def start_hosts(self, groups: str = "ip", seconds: float = 30) -> None:
        """Run IPoIB's joins on every host."""
        self.console(f"hosts {groups}")
        self.wait_for_joins(seconds)

    def wait_for_joins(self, seconds: float = 30) -> None:
        def waiting() -> str:
            load = self.figures("load")
            return "" if load["joined"] == load["hosts"] else f"not all have joined: {load}"

        wait_until(waiting, seconds)

    def environment(self, host: str = "", program: str = "") -> dict[str, str]:
        parts = ["umad", "verbs"] if program == "ibsrpdm" else ["umad"]
        return {
            **os.environ,
            "PATH": PATH,
            "LD_PRELOAD": " ".join(f"{BUILD}/tests/libweft-sim-{part}.so" for part in parts),
            "WEFT_SIM_SOCKET": self._socket,
            "WEFT_SIM_HOST": host,
            "OSM_CACHE_DIR": str(self.folder / f"opensm-{host}"),
            "OSM_TMP_DIR": str(self.folder),
        }

    def _surroundings(self, host: str, command: Sequence[str | Path]) -> dict[str, Any]:
        environment = self.environment(host, str(command[0]))
        return {"env": environment, "cwd": self.folder, "stdin": subprocess.DEVNULL}

    def run(
        self, *command: str | Path, host: str = "", check: bool = True, seconds: float = 60
    ) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            command,
            **self._surroundings(host, command),
            capture_output=True,
            text=True,
            errors="replace",
            timeout=seconds,
            check=False,
        )
        if check and done.returncode != 0:
            raise RuntimeError(f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}")
        return done

    def start(self, *command: str | Path, host: str = "") -> Process:
        """Start a program in the background. Its output goes to `log_of` it."""
        with self.log_of(str(command[0]), host).open("ab") as log:
            program = subprocess.Popen(
                command,
                **self._surroundings(host, command),
                stdout=log,
                stderr=log,
            )
        self._programs.append(program)
        return program

    def log_of(self, program: str, host: str = "") -> Path:
        return self.folder / f"{program}-{host}.log"

    def socket_of(self, host: str = "") -> Path:
        """The control socket of the weftd on this host, for `weft --socket`."""
        return self.folder / f"weftd-{host}.sock"

    def start_opensm(self, *flags: str | Path, host: str = "") -> Process:
        # None of this machine's own settings, and a log that is flushed.
        config = [] if "--config" in flags else ["--config", os.devnull]
        files = [*config, "--Pconfig", "no-partitions.conf"]
        log = ["--log_file", str(self.log_of("opensm", host)), "-d2"]
        return self.start("opensm", *files, *log, *flags, host=host)

    def start_weftd(self, *flags: str | Path, host: str = "") -> Process:
        config = [] if "--config" in flags else ["--config", os.devnull]
        own = ["--state-dir", f"weftd-{host}", "--socket", self.socket_of(host).name]
        return self.start("weftd", *config, *own, *flags, host=host)

    def bring_up(self, manager: str, *flags: str | Path, seconds: float = 30) -> Process:
        """Start "weftd" or "opensm" on node00001, and wait until its SA answers."""
        process = {"weftd": self.start_weftd, "opensm": self.start_opensm}[manager](*flags)
        self.wait_until_up(seconds=seconds)
        wait_until(lambda: self.run("saquery", "-t", "100", "-c", check=False).returncode, seconds)
        return process
