"""Debian 13's mstreg, which runs on any host with the libraries that are unpacked beside it.

Debian 12's cannot read a register over the fabric: it crashes, or blames the firmware.
"""

import os
import platform
from pathlib import Path

from tests.guest.kernel import cached, shell

PACKAGES = "mstflint libc6 libstdc++6 libgcc-s1 libmuparser2v5 libexpat1"


def unpack(folder: Path) -> None:
    shell(
        f"""mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
        [[ $mirror ]] || exit 0
        mkdir -p apt/lists/partial && cd apt
        echo "deb $mirror trixie main" >sources.list
        for words in update 'download {PACKAGES}'; do
            apt-get -qq -o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none \\
                -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=/dev/null \\
                -o Dir::State::Lists="$PWD/lists" -o Dir::State::Status=/dev/null \\
                -o Dir::Cache="$PWD" $words
        done
        for deb in *.deb; do dpkg --extract "$deb" ..; done
        rm -r "$PWD"
        """,
        folder,
    )


def mstreg_command() -> list[str | Path]:
    """Empty on a host that does not get its packages from Debian."""
    usr = cached("mstflint-trixie", [], unpack) / "usr"
    libraries = usr / f"lib/{platform.machine()}-linux-gnu"
    registers = usr / "share/mstflint/prm_dbs/switch/ext/register_access_table.adb"
    # It opens no device for another user, not even a simulated one.
    as_root = [] if os.geteuid() == 0 else ["unshare", "--map-root-user"]
    for loader in libraries.glob("ld-linux-*"):
        program = [loader, "--library-path", libraries, usr / "bin/mstreg"]
        return [*as_root, *program, "--adb_file", registers]
    return []
