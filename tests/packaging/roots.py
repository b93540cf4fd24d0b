"""A fresh Debian in a folder, with nothing but its base system. Only root can make one."""

import os
import platform
from pathlib import Path

from tests.packaging.conftest import run

APT = "DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends"
# The mounts end with their namespace.
ENTER = """mount --bind "$0" "$0"; mount -t proc proc "$0/proc"; mount --rbind /dev "$0/dev"
    exec chroot "$0" env -u TMPDIR sh -ec "$1" """


def can_make_roots() -> bool:
    return os.geteuid() == 0 and platform.freedesktop_os_release()["ID"] == "debian"


class FreshRoot:
    def __init__(self, folder: Path, release: str) -> None:
        self.folder = folder
        run("debootstrap", "--variant=minbase", release, folder)
        policy = folder / "usr/sbin/policy-rc.d"
        policy.write_text("#!/bin/sh\nexit 101\n")  # so that no package starts its service
        policy.chmod(0o755)

    def run(self, script: str) -> str:
        return run("unshare", "--mount", "sh", "-ec", ENTER, self.folder, script)

    def install(self, *packages: str) -> None:
        self.run(f"apt-get -qq update; {APT} {' '.join(packages)}")

    def receive(self, file: str | Path) -> str:
        """Copies a file in, and returns its path there."""
        run("cp", file, self.folder)
        return f"/{Path(file).name}"
