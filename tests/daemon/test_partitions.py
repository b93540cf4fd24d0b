"""Partitions for automation: the commands, conf.d, hostlists, the export and the leases."""

import getpass
import signal

from tests.common import wait_until
from tests.daemon.bed import stop
from tests.strict.test_config import HOSTS, SWITCHES, groups, pkeys

STORAGE = """[[partition]]
name = "storage: fast"
pkey = 2
limited = ["hosts"]
full = ["leaf1:2", "node0000[1,9]"]
ipoib = true
mtu = 4096
[[partition.group]]
mgid = "ff12::1"
q_key = 0x1234

[[partition]]
name = "only-a-group"
pkey = 3
[[partition.group]]
mgid = "ff12::3"
"""


def drop_in(host, name, text):
    (host.folder / "conf.d").mkdir(exist_ok=True)
    (host.folder / "conf.d" / name).write_text(text)


def done(host, *words):
    result = host.weft(*words)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_opensm_makes_the_same_tables_from_the_export(subnet, host):
    drop_in(host, "10-storage.toml", STORAGE)
    daemon = host.serve()
    assert "node00009" in host.weft("status").stderr
    assert "node00009" in host.weft("config", "check", "weft.toml").stderr
    done(host, "partitions", "remove", "0x2", "node00003")
    done(host, "partitions", "create", "empty", "--pkey", "4")
    done(host, "partitions", "create", "t", "--ipoib", "--index0", "--rate", "40")
    assert "joins" in done(host, "partitions", "add", "t", "node0000[1,3]", "--dry-run")
    assert "0x9000" not in pkeys(subnet, "node00003")
    done(host, "partitions", "add", "t", "node0000[1,3]")
    daemon.kill()
    daemon.wait()
    daemon = host.serve()
    done(host, "partitions", "add", "t", "leaf2:2", "--limited")
    done(host, "partitions", "add", "default", "switches")
    assert f"as {getpass.getuser()} on " in done(host, "events")
    assert "full     node[00001,00003]" in done(host, "partitions")
    assert host.ask("partitions", "add", "s", "all")["error"]["code"] == "partition-unknown"

    def view():
        tables = {node: pkeys(subnet, node) for node in HOSTS + SWITCHES}
        first = tables["node00003"][0]
        return {node: sorted(keys) for node, keys in tables.items()}, first, groups(subnet)

    under_weft = view()
    assert [under_weft[0][node] for node in HOSTS[1:]] == [
        ["0x7fff", "0x8002"],
        ["0x7fff", "0x9000"],
        ["0x0002", "0x1000", "0x7fff"],
    ]
    export = host.weft("config", "export", "-o", "partitions.conf")
    assert "ports that were taken out" in export.stderr
    stop(daemon)
    drop_in(host, "10-storage.toml", "")
    assert host.weftd("--partitions", "partitions.conf", "--check-config").returncode == 0

    for node in HOSTS + SWITCHES:
        subnet.console(f"reboot {node}")
    rules = host.folder / "partitions.conf"
    opensm = subnet.bring_up("opensm", "--Pconfig", rules)
    assert view() == under_weft
    assert "PARSE" not in subnet.log_of("opensm").read_text()
    opensm.send_signal(signal.SIGKILL)


def test_the_lease_of_an_absent_port_is_listed_and_forgotten(subnet, host):
    daemon = host.serve()
    lid = int(subnet.lid("node00003"))
    subnet.console("pull node00003:1")

    def absent():
        return host.subnet("leases", "--absent")["leases"]

    wait_until(lambda: not absent())
    stop(daemon)
    host.serve()
    [lease] = absent()
    assert (lease["lid"], lease["name"]) == (lid, "node00003 mlx5_0")
    assert lease["last_seen"]
    assert lease["absent_seconds"] + lease["expires_in_seconds"] == 90 * 86400
    assert "would lose" in done(host, "leases", "forget", "--absent", "--dry-run")
    assert absent()
    forgotten = host.subnet("leases", "forget", "node0000[3-4]")
    assert [problem["code"] for problem in forgotten["problems"]] == ["lease-in-use"]
    assert absent() == []
    done(host, "leases", "forget", "node00003")
    subnet.console("add-host new leaf1")
    wait_until(lambda: subnet.lid("new") == "0")
    assert int(subnet.lid("new")) == lid


def test_commands_take_hostlists(host):
    host.serve()
    assert len(host.ask("hosts", "node0000[1-2,4]")["hosts"]) == 3
    assert len(host.ask("counters", "leaf[1-2]:[1-2]", "-i", "1ms")["ports"]) == 4
    assert host.ask("hosts", "node0000[4-5]")["error"]["place"] == '"node00005"'
