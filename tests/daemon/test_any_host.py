"""Commands on hosts other than the master's, and by other users. See docs/operations.md."""

import grp
import os
import stat

import pytest

from tests.common import WEFT, wait_until
from tests.daemon.bed import free_port, scrape

PARTITIONS = """
Default=0x7fff, ipoib : ALL=full ;
storage=0x0002, ipoib, mtu=5 : {}=full, {}=limited ;
"""


def bring_up(subnet, manager):
    partitions = subnet.folder / "partitions.conf"
    partitions.write_text(PARTITIONS.format(subnet.guid("node00002"), subnet.guid("node00003")))
    subnet.bring_up(manager, "--Pconfig", partitions)
    subnet.start_hosts("broadcast")


def check_listings(subnet, host):
    [storage] = [one for one in host.subnet("partitions")["partitions"] if one["pkey"] == "0x0002"]
    members = {member["name"]: member["membership"] for member in storage["members"]}
    assert members == {"node00002 mlx5_0": "full", "node00003 mlx5_0": "limited"}
    assert storage["ipoib_mtu"] == 4096

    groups = {group["mgid"]: group for group in host.subnet("groups")["groups"]}
    assert groups["ff12:401b:8002::ffff:ffff"]["mtu"] == 4096
    assert len(groups["ff12:401b:ffff::ffff:ffff"]["members"]) == 4

    path = host.subnet("path", "node00002", "node00003")["path"]
    lids = {str(record["destination_lid"]) for record in path["records"]}
    assert lids == {subnet.lid("node00003")}
    assert len(path["records"]) == 2 and len(path["hops"]) == 4


@pytest.mark.parametrize("manager", ["weftd", "opensm"])
def test_a_compute_node_asks_the_fabric_and_is_told_where_to_act(subnet, host_on, manager):
    bring_up(subnet, manager)
    node = host_on(subnet, "node00002")
    subnet.console("clear")
    [master] = node.subnet("sms")["election"]["managers"]
    assert (master["name"], master["state"]) == ("node00001 mlx5_0", "master")
    check_listings(subnet, node)
    for words in "sms", "groups", "partitions", "path node00001 node00004":
        done = node.weft(*words.split())
        assert done.returncode == 0 and "start weftd" not in done.stdout + done.stderr

    for words in "drain spine1", "sweep", "handover", "reload", "policy", "partitions add 2 all":
        refused = node.weft(*words.split())
        assert refused.returncode == 2 and "Run the command on node00001" in refused.stderr
    assert "from node00002" not in subnet.console("writes")


def test_only_a_subnet_with_no_sm_is_told_to_start_one(subnet, host):
    sms = host.weft("sms")
    assert sms.returncode == 1 and "systemctl start weftd" in sms.stdout
    for words in "groups", "path node00001 node00002", "sweep":
        refused = host.weft(*words.split())
        assert refused.returncode == 2 and "has no subnet manager" in refused.stderr


def test_a_standby_under_opensm_asks_the_fabric_and_names_the_host(subnet, host_on):
    bring_up(subnet, "opensm")
    standby = host_on(subnet, "node00002")
    standby.serve(state="standby")
    check_listings(subnet, standby)
    for words in "drain spine1", "handover":
        refused = standby.weft(*words.split())
        assert refused.returncode == 2 and "Run the command on node00001" in refused.stderr


@pytest.mark.parametrize("daemons", [[[]], [["--ca", "sim0"], ["--ca", "sim1"]]], ids=["1", "2"])
def test_two_ports_of_a_host_are_one_subnet_and_no_cover(subnet, host_on, daemons):
    twice, port = host_on(subnet, "node00001,node00002"), free_port()
    twice.start(*daemons[0], "--priority", "5", "--metrics", str(port))
    for flags in daemons[1:]:
        twice.wait_for_states("master")
        twice.start(*flags, "--priority", "5")
    twice.wait_for_states("master", "standby")
    twice.wait_for_standbys(1)

    def cover():
        [line, *_] = (one for one in scrape(port) if one.startswith(b"weft_subnet_standbys"))
        return int(line.split()[-1])

    assert "none on another host" in twice.weft("status").stdout
    assert cover() == 0
    for words in "sms", "groups", "path 1 2", "sweep", "drain spine1", "reload":
        assert "refusal" not in twice.subnet(*words.split())
    assert twice.logged("asked for a heavy sweep") == 1

    other = host_on(subnet, "node00003")
    other.serve(state="standby")
    twice.wait_for_standbys(2)
    wait_until(lambda: cover() != 1)
    assert twice.subnet("handover")["outcome"]["new_master"]["name"] == "node00003 mlx5_0"
    twice.wait_for_states("standby", "standby")
    assert twice.subnet("undrain", "spine1")["answered_by"] == "node00003 mlx5_0"


def test_with_no_daemon_two_ports_are_one_subnet_too(subnet, host, host_on):
    host.serve()
    node = host_on(subnet, "node00003,node00004")
    for words in "sms", "groups", "partitions", "path 1 2":
        assert node.subnet(*words.split())["from_fabric"]


def test_the_second_group_may_read_but_not_act(subnet, host):
    host.config.write_text(f'[daemon]\nsocket_read_group = "{grp.getgrgid(os.getgid()).gr_name}"\n')
    host.serve()
    assert stat.S_IMODE((host.folder / "socket.read").stat().st_mode) == 0o660

    # As for a user who is only in that group, the main socket is closed.
    host.socket.chmod(0)
    as_reader = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    subnet.console("clear")
    for words in "status", "sms", "events", "policy", "groups", "partitions", "leases", "path 1 2":
        done = host.run(*as_reader, WEFT, *words.split(), "--json")
        assert done.returncode == 0 and '"from_fabric":true' not in done.stdout.replace(" ", "")
    acts = "drain spine1", "sweep", "reload", "handover", "partitions create a", "leases forget 9"
    for words in acts:
        refused = host.run(*as_reader, WEFT, *words.split(), "--json")
        assert refused.returncode == 2 and '"read-only"' in refused.stdout
    assert subnet.console("writes") == ""
