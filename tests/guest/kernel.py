"""The guest's kernel and modules: unpacked or built once, then kept in ~/.cache/weft."""

import hashlib
import os
import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weft"
PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
BOOT_MODULES = "virtio_pci virtio_console 9pnet_virtio 9p overlay"


class Unavailable(Exception):
    """This host cannot provide the guest, or a part of it."""


def shell(script: str, folder: Path = HERE) -> str:
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=folder,
        env=os.environ | {"PATH": PATH},
        capture_output=True,
        text=True,
    )
    if done.returncode != 0:
        raise RuntimeError(f"{script}\n{done.stdout}{done.stderr}")
    return done.stdout.strip()


def cached(name: str, inputs: list[Path], build: Callable[[Path], None]) -> Path:
    """The folder that `build` fills, made anew only when the name or the inputs change."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(inputs)))
    folder = CACHE / f"{name}-{digest.hexdigest()[:8]}"
    if not folder.is_dir():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            work = Path(scratch, "work")
            work.mkdir()
            build(work)
            if not folder.is_dir():  # another run may have got there first
                work.rename(folder)
    return folder


def download(package: str, folder: Path) -> None:
    try:
        shell(f'apt-get -qq -o APT::Sandbox::User="$(id -un)" download {package}', folder)
    except RuntimeError as error:
        raise Unavailable(
            f"cannot download {package}; run apt-get update and upgrade the kernel headers\n{error}"
        ) from error


def unpacked(*packages: str) -> Path:
    """A folder with a tar of each package's files, for programs that only the guest should have."""

    def build(folder: Path) -> None:
        download(" ".join(packages), folder)
        shell('for deb in *.deb; do dpkg --fsys-tarfile "$deb" >"$deb.tar"; done; rm *.deb', folder)

    return cached("-".join(packages), [], build)


def installed_release() -> str:
    """The kernel release whose headers are installed, since modules must match it."""
    if platform.machine() != "x86_64":
        raise Unavailable("the guest runs the host's own programs, and is x86-64 only")
    for tool in "qemu-system-x86_64", "busybox", "cpio", "modprobe", "rdma", "dpkg-query":
        if not shutil.which(tool, path=PATH):
            raise Unavailable(f"no {tool}; ./dev test installs it")
    depends = shell("dpkg-query -W -f='${Depends}' linux-headers-{amd64,generic} || true")
    if found := re.search(r"linux-headers-(\d\S+)", depends):
        return found[1]
    raise Unavailable("no kernel headers; ./dev test installs them")


class Kernel:
    def __init__(self) -> None:
        self.release = installed_release()
        self.folder = cached(f"linux-{self.release}", [], self.unpack)
        self.image = self.folder / "boot" / f"vmlinuz-{self.release}"
        self.modules = self.folder / "lib/modules"

    def initramfs(self) -> Path:
        inputs = [HERE / "init", HERE / "agent.py", Path(__file__)]
        return cached(f"initramfs-{self.release}", inputs, self.pack) / "initramfs"

    def softib(self) -> Path:
        sources = list((HERE / "softib").iterdir())

        def build(folder: Path) -> None:
            for source in sources:
                shutil.copy(source, folder)
            self.make(folder)

        return cached(f"softib-{self.release}", sources, build) / "softib.ko"

    def siw(self) -> Path:
        """Soft-iWARP. Debian leaves it out, so there it is built from the kernel's source."""
        shipped = self.modules.glob("*/kernel/drivers/infiniband/sw/siw/siw.ko*")
        for module in shipped:
            return module
        return cached(f"siw-{self.release}", [], self.build_siw) / "siw.ko"

    def unpack(self, folder: Path) -> None:
        ubuntu = self.release.endswith("-generic")
        for part in ["image", "modules", "modules-extra"] if ubuntu else ["image"]:
            download(f"linux-{part}-{self.release}", folder)
        shell(
            f"""for package in *.deb; do dpkg -x "$package" .; rm "$package"; done
            [ -d lib/modules ] || ln -s usr/lib lib
            rm -rf lib/modules/*/kernel/{{sound,drivers/{{gpu,media,net/wireless}}}}
            depmod -b . {self.release}""",
            folder,
        )

    def pack(self, folder: Path) -> None:
        root = folder / "root"
        for made in "bin", "modules":
            (root / made).mkdir(parents=True)
        shutil.copy(HERE / "init", root)
        shutil.copy(HERE / "agent.py", root)
        needs = shell(f"modprobe -d . -S {self.release} -aD {BOOT_MODULES}", self.folder)
        modules = dict.fromkeys(Path(path) for path in re.findall(r"^insmod (\S+)", needs, re.M))
        names = [module.name.partition(".")[0] + ".ko" for module in modules]
        for module, name in zip(modules, names):
            unpack = {".zst": "zstdcat", ".xz": "xzcat"}.get(module.suffix, "cat")
            shell(f"{unpack} '{self.folder / module}' >modules/{name}", root)
        (root / "modules/order").write_text("".join(f"{name}\n" for name in names))
        shell(
            """cp "$(command -v busybox)" bin/
            for tool in sh mkdir mount insmod ln cp switch_root poweroff; do
                ln -s busybox bin/$tool
            done
            find . | cpio --quiet -o -H newc >../initramfs""",
            root,
        )
        shutil.rmtree(root)

    def build_siw(self, folder: Path) -> None:
        source = "linux-source-" + ".".join(self.release.split(".")[:2])
        version = shell(f"dpkg-query -W -f='${{Version}}' linux-headers-{self.release}")
        download(f"{source}={version}", folder)
        shell(
            f"""dpkg --fsys-tarfile *.deb | tar -xO ./usr/src/{source}.tar.xz |
                tar -xJ --strip-components=5 {source}/drivers/infiniband/sw/siw
            rm *.deb""",
            folder,
        )
        self.make(folder, "CONFIG_RDMA_SIW=m")

    def make(self, folder: Path, settings: str = "") -> None:
        headers = f"/usr/src/linux-headers-{self.release}"
        shell(f'make -s -j"$(nproc)" -C {headers} M="$PWD" {settings} modules', folder)
