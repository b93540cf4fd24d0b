"""The installed tree, the unit, the .deb and the RPM spec."""

import os
import platform
import re
from fnmatch import fnmatch

import pytest

from tests.common import BUILD, ROOT
from tests.ibsim.bed import PATH
from tests.packaging.conftest import run
from tests.packaging.roots import FreshRoot, can_make_roots

UNIT = "lib/systemd/system/weftd.service"
SPEC = ROOT / "packaging/weft.spec"


@pytest.fixture(scope="module")
def deb(tmp_path_factory):
    run("dpkg-shlibdeps", "--version")
    return run(ROOT / "packaging/make-deb", BUILD, tmp_path_factory.mktemp("deb")).split()[-1]


def test_the_unit_passes_systemds_check_and_is_confined(prefix):
    manuals = os.environ | {"MANPATH": str(prefix / "share/man")}
    assert run("systemd-analyze", "verify", prefix / UNIT, env=manuals) == ""
    run("systemd-analyze", "security", "--offline=true", "--threshold=30", prefix / UNIT)


def test_the_installed_example_config_is_valid(prefix):
    run(prefix / "sbin/weftd", "--check-config", "--config", prefix / "share/weft/weft.toml")


@pytest.mark.parametrize("name", ["weft-alerts.yml", "weft-dashboard.json"])
def test_the_files_for_prometheus_and_grafana_are_installed(prefix, name):
    assert (prefix / "share/weft" / name).read_text() == (ROOT / "packaging" / name).read_text()


def test_the_deb_depends_on_a_package_for_each_library_that_it_loads(deb, tmp_path):
    run("dpkg-deb", "--extract", deb, tmp_path)
    assert "ExecStart=/usr/sbin/weftd " in (tmp_path / "usr" / UNIT).read_text()
    depends = [item.split()[0] for item in run("dpkg-deb", "--field", deb, "Depends").split(",")]
    # A dependency may be a name that a package provides.
    for line in run("dpkg-query", "--show", "--showformat=${Package} ${Provides}\n").splitlines():
        package, *aliases = re.split("[, ]+", line)
        depends = [package if name in aliases else name for name in depends]
    provided = {os.path.basename(path) for path in run("dpkg", "--listfiles", *depends).split()}
    needed = set(re.findall(r"NEEDED +(\S+)", run("objdump", "-p", *tmp_path.glob("usr/*bin/*"))))
    assert "libibumad.so.3" in needed
    assert needed <= provided


def test_the_spec_has_this_version_and_lists_every_installed_file(prefix):
    version = run("rpmspec", "--srpm", "--query", "--queryformat=%{version}", SPEC)
    assert run(prefix / "bin/weft", "--version") == f"weft {version}\n"

    listing = run("rpmspec", "--parse", SPEC).partition("%files")[2]
    patterns = re.findall(r"/usr/(\S+)", listing)
    files = [str(path.relative_to(prefix)) for path in prefix.rglob("*") if path.is_file()]

    def covers(pattern: str, file: str) -> bool:
        return fnmatch(file, pattern) or file.startswith(pattern + "/")

    assert [file for file in files if not any(covers(p, file) for p in patterns)] == []
    assert [p for p in patterns if not any(covers(p, file) for file in files)] == []


@pytest.mark.slow
def test_the_deb_runs_the_lab_in_a_fresh_debian_and_leaves_nothing_behind(deb, tmp_path):
    if not can_make_roots():
        pytest.skip("a fresh Debian root is made by root, on Debian")
    root = tmp_path / "root"
    system = FreshRoot(root, platform.freedesktop_os_release()["VERSION_CODENAME"])

    system.install(system.receive(deb))
    system.run("weft --version; weftd --check-config")
    system.install("ibsim-utils")
    system.run("cd /tmp; weft lab -- weft doctor")
    assert "ib_umad" in (root / "usr/lib/modules-load.d/weft.conf").read_text().splitlines()
    run("systemctl", "--root", root, "preset-all")  # as the first boot of an image does
    assert list(root.glob("etc/systemd/system/*/weftd.service")) == []

    run("systemctl", "--root", root, "enable", "weftd")
    assert system.run("dpkg --purge weft >/dev/null; find /etc /usr /var -name '*weft*'") == ""


@pytest.mark.slow
def test_an_installed_build_needs_neither_its_checkout_nor_its_build_folder(tmp_path):
    checkout, prefix = tmp_path / "checkout", tmp_path / "prefix"
    run("git", "clone", ROOT, checkout)
    run(checkout / "dev", "build")
    run("cmake", "--install", checkout / "build/release", "--prefix", prefix)
    run("rm", "-rf", checkout)

    script = "weft doctor && weft topology -o map.html"
    env = os.environ | {"PATH": PATH}
    run(prefix / "bin/weft", "lab", "--", "sh", "-c", script, cwd=tmp_path, env=env)
    assert "<script" in (tmp_path / "map.html").read_text()
