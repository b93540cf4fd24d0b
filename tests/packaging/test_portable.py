"""The archive, the .deb and the .rpm of `./dev package --portable`, in fresh systems."""

import os
import re
from pathlib import Path

import pytest

from tests.common import ROOT, WEFT
from tests.packaging.conftest import run
from tests.packaging.roots import FreshRoot, can_make_roots

pytestmark = pytest.mark.slow

ENVIRONMENT = ROOT / "build/conda/portable"
CHECK_SYMBOLS = ROOT / "packaging/portable/check-symbols"
RDMA_CORE = "libibmad5", "libibumad3", "libibverbs1", "librdmacm1"
LAB = "cd /tmp; {0} lab -- weft doctor; {0} lab host-ring 3 -- weft doctor --cluster"


@pytest.fixture(scope="module")
def packages():
    paths = run(ROOT / "dev", "package", "--portable").splitlines()[-3:]
    return {Path(path).suffix: Path(path) for path in paths}


@pytest.fixture
def tree(packages, tmp_path):
    run("tar", "-xf", packages[".gz"], "-C", tmp_path)
    return tmp_path / packages[".gz"].name.removesuffix(".tar.gz")


@pytest.fixture(scope="module")
def old_system(tmp_path_factory):
    """Debian 11, whose C++ library is too old for Weft's programs."""
    if not can_make_roots():
        pytest.skip("a fresh Debian root is made by root, on Debian")
    root = FreshRoot(tmp_path_factory.mktemp("bullseye"), "bullseye")
    root.install("ibsim-utils", *RDMA_CORE)
    assert not list(root.folder.glob("usr/lib/*/lib[fs][mp][td]*.so*"))  # fmt and spdlog
    return root


def assert_leaves_nothing(root):
    assert root.run("find /etc /usr /var -name '*weft*' -not -path '/var/lib/rpm/*'") == ""


def test_the_archive_runs_where_it_is_unpacked_and_installs_on_request(packages, old_system):
    archive = old_system.receive(packages[".gz"])
    tree = f"/opt{archive.removesuffix('.tar.gz')}"
    old_system.run(f"tar -xf {archive} -C /opt; {LAB.format(f'{tree}/bin/weft')}")

    old_system.run(f"{tree}/install; mv {tree} /opt/moved; {LAB.format('weft')}")
    unit = old_system.folder / "usr/local/lib/systemd/system/weftd.service"
    assert "ExecStart=/usr/local/sbin/weftd " in unit.read_text()
    old_system.run("ls /usr/local/share/man/man8/weftd.8; /opt/moved/install --remove")
    assert_leaves_nothing(old_system)


def test_the_deb_installs_in_a_fresh_system(packages, old_system):
    old_system.install(old_system.receive(packages[".deb"]))
    old_system.run(f"{LAB.format('weft')}; dpkg --purge weft; apt-get clean")
    assert_leaves_nothing(old_system)


def test_the_rpm_installs_in_a_fresh_system_and_asks_only_for_glibc_and_rdma_core(
    packages, old_system
):
    needs = run("rpm", "--query", "--requires", "--package", packages[".rpm"]).splitlines()
    of_system = r"/bin/sh|rpmlib\(|rtld\(|ld-linux|lib(c|m|dl|rt|pthread|ib\w+|rdmacm|nl-.*)\.so"
    assert [need for need in needs if not re.match(of_system, need)] == []

    # Debian's rpm knows nothing of the libraries that dpkg has installed.
    old_system.install("rpm")
    package = old_system.receive(packages[".rpm"])
    rpm = "rpm --dbpath /var/lib/rpm"
    old_system.run(f"{rpm} --force-debian --nodeps -i {package}; {LAB.format('weft')}")
    old_system.run(f"{rpm} --force-debian --erase weft")
    assert_leaves_nothing(old_system)


def test_the_programs_run_on_the_oldest_glibc_and_rdma_core(tree, tmp_path):
    old = tmp_path / "old"
    old.mkdir()
    for pattern in "libib[muv]*.so.?", "librdmacm.so.?", "libnl-*3.so.200":
        run("cp", *ENVIRONMENT.glob(f"lib/{pattern}"), old)
    [loader] = ENVIRONMENT.glob("*/sysroot/lib64/ld-2.28.so")
    start = loader, "--inhibit-cache", "--library-path", f"{loader.parent}:{old}"
    bound = os.environ | {"LD_BIND_NOW": "1"}

    run(*start, tree / "sbin/weftd", "--check-config", "--config", os.devnull, env=bound)
    dump = tmp_path / "fabric.net"
    run(WEFT, "lab", "--", "weft", "topology", "-o", dump)
    assert "sound" in run(*start, tree / "bin/weft", "route", "--from", dump, env=bound)


def test_the_check_of_symbols_catches_a_program_of_a_newer_system(tree):
    run(CHECK_SYMBOLS, ENVIRONMENT, tree)
    run("cp", WEFT, tree / "bin/weft")
    with pytest.raises(AssertionError, match=r"bin/weft needs more .* GLIBC_2\.3"):
        run(CHECK_SYMBOLS, ENVIRONMENT, tree)
