"""The unit under a real systemd and a real kernel, which alone can show that its sandbox fits."""

import pytest

from tests.guest.conftest import cluster, machine  # noqa: F401
from tests.guest.machine import Shell, eventually
from tests.packaging.conftest import INSTALL, run

# Systemd sees only these units, so it starts none of the host's services.
BOOT = """mkdir /run/units
    cp /usr/local/lib/systemd/system/weftd.service /lib/systemd/system/modprobe@.service /run/units
    printf '[Unit]\\nDescription=Nothing\\n' >/run/units/sysinit.target
    export container=other SYSTEMD_UNIT_PATH=/run/units
    exec unshare --pid --fork --kill-child --mount-proc \
        /lib/systemd/systemd --unit=sysinit.target"""


@pytest.fixture
def host(machine, cluster, tmp_path):  # noqa: F811
    """Weft is installed, both ends of a cable are here, and ib_umad is not loaded."""
    run("env", f"DESTDIR={tmp_path}", *INSTALL, "--prefix=/usr/local", "--strip")
    machine.run(f"cp -r {tmp_path}/usr/local /usr; insmod '{machine.kernel.softib()}'")
    parent = machine.spawn(BOOT)
    machine.background.append(parent)
    machine.until("test -S /run/systemd/private")
    pid = machine.read(f"/proc/{parent.pid}/task/*/children")
    shell = Shell(machine, ["nsenter", f"--target={pid}", "--pid", "--mount"])
    shell.until("systemctl is-active sysinit.target")
    return shell


@pytest.mark.slow
def test_the_service_brings_a_subnet_up_reloads_and_outlives_a_hang(host):
    def show(name: str) -> str:
        return str(host.run(f"systemctl show weftd --value --property={name}").out.strip())

    host.run("mkdir /etc/weft /run/units/weftd.service.d")
    host.write("/run/units/weftd.service.d/quick.conf", "[Service]\nWatchdogSec=10\n")
    config = '[daemon]\nsocket_group = "adm"\nmetrics_listen = "127.0.0.1:9315"\n'
    config += 'log_file = "/var/log/weft/log"\nevent_program = "/bin/true"\n'
    host.write("/etc/weft/weft.toml", config)
    host.run("systemctl daemon-reload; systemctl start weftd")
    host.until("weft status && weft status | grep -q 'master, subnet up'")
    host.until("systemctl show weftd --property=StatusText | grep -q master")
    assert show("CPUWeight") == "10000"
    assert host.read(f"/proc/{show('MainPID')}/stat").split()[18] == "-10"
    assert host.run("stat -c %G /run/weft/weftd.sock").out == "adm\n"
    host.until("ls /var/lib/weft/0x*.json")
    assert " warning " not in host.read("/var/log/weft/log")

    host.write("/etc/weft/weft.toml", "[election]\npriorty = 9\n")
    assert not host.succeeds("systemctl reload weftd")
    host.write("/etc/weft/weft.toml", config + "[election]\npriority = 9\n")
    host.run("systemctl reload weftd")
    host.until("weft status | grep -q 'priority 9'")
    assert show("NRestarts") == "0"

    host.run(f"kill -STOP {show('MainPID')}")
    eventually("the watchdog restarts it", lambda: show("NRestarts") == "1")
    host.until("weft status")
    host.run("systemctl stop weftd")
    assert show("Result") == "success"
