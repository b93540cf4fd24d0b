"""The commands that ask the daemon, and its socket."""

import grp
import json
import os
import signal
import stat

from tests.common import WEFT, wait_until
from tests.daemon.bed import connect, stop

STORAGE = """[[partition]]
name = "storage"
pkey = 2
full = ["name:node00001"]
ipoib = true
mtu = 4096
"""


def answer_to(host, request):
    with connect(host) as client:
        client.sendall(request)
        return json.loads(client.makefile().readline())


def test_status_counts_the_fabric_and_a_second_sweep_writes_nothing(host):
    assert host.weft("status").returncode == 2
    host.serve()
    status = host.weft("status")
    assert status.returncode == 0
    assert "sim0 port 1: master, subnet up" in status.stdout
    assert "4 hosts, 4 switches, 8 links" in status.stdout
    assert host.subnet("sweep")["outcome"]["writes"] == 0


def test_a_reload_is_previewed_then_applied_and_a_bad_file_changes_nothing(subnet, host):
    host.serve()
    host.config.write_text(STORAGE)
    subnet.console("clear")
    assert "node00001" in host.weft("reload", "--dry-run").stdout
    assert subnet.console("writes") == ""

    assert host.subnet("reload")["outcome"]["writes"] > 0
    assert "MTU 4096 (4092 in datagram mode)" in host.weft("partitions").stdout
    before = host.subnet("partitions")["partitions"]
    assert [member["name"] for member in before[0]["members"]] == ["node00001 mlx5_0"]

    host.config.write_text(STORAGE + "colour = 1\n")
    refused = host.weft("reload")
    assert refused.returncode == 2
    assert "weft.toml:7" in refused.stderr
    assert host.subnet("partitions")["partitions"] == before


def test_sighup_reloads(host):
    daemon = host.serve()
    host.config.write_text(STORAGE)
    daemon.send_signal(signal.SIGHUP)
    wait_until(lambda: "storage" not in host.weft("partitions").stdout)


def test_groups_lists_the_hosts_that_joined(subnet, host):
    host.serve()
    subnet.start_hosts("broadcast")
    [group] = host.subnet("groups")["groups"]
    assert (group["mgid"], group["mtu"]) == ("ff12:401b:ffff::ffff:ffff", 2048)
    assert len(group["members"]) == 4
    assert "node00004 mlx5_0" in host.weft("groups", "--members").stdout


def test_path_gives_the_lids_or_says_why_there_is_none(subnet, host):
    host.serve()
    [record] = host.subnet("path", "node00002", "node00004")["path"]["records"]
    assert str(record["source_lid"]) == subnet.lid("node00002")
    assert str(record["destination_lid"]) == subnet.lid("node00004")
    assert "node00004" in host.weft("path", "node00002", "nod00004").stderr

    host.config.write_text(STORAGE)
    host.weft("reload")
    apart = host.weft("path", "node00002", "node00004")
    assert apart.returncode == 1
    assert "share no partition" in apart.stdout


def test_a_drained_switch_carries_nothing_even_after_a_restart(host):
    def spines_used():
        pairs = [("node00001", "node00003"), ("node00001", "node00004")]
        hops = [hop for pair in pairs for hop in host.subnet("path", *pair)["path"]["hops"]]
        return {hop.split()[0] for hop in hops if hop.startswith("spine")}

    daemon = host.serve()
    assert spines_used() == {"spine1", "spine2"}
    assert host.weft("drain", "spine1").returncode == 0
    assert spines_used() == {"spine2"}

    stop(daemon)
    host.serve()
    assert host.subnet("status")["summary"]["drained"] == ["spine1"]
    assert spines_used() == {"spine2"}

    host.weft("undrain", "spine1")
    assert spines_used() == {"spine1", "spine2"}


def test_a_name_map_serves_commands_and_the_log_but_not_the_sa(subnet, host):
    names = host.folder / "names"
    names.write_text(f'{subnet.guid("spine1")} "rack7-top"\n')
    host.serve("--node-name-map", names)
    assert host.weft("drain", "rack7-top").returncode == 0
    host.wait_for_log("rack7-top")
    records = subnet.run("saquery", "NR").stdout
    assert "spine1" in records and "rack7-top" not in records

    names.write_text(f'{subnet.guid("spine1")} "rack8-top"\n')
    assert host.weft("reload").returncode == 0
    assert host.subnet("status")["summary"]["drained"] == ["rack8-top"]


def test_the_tools_take_the_daemons_names_with_no_flag(subnet, host):
    before, names = host.folder / "before.net", host.folder / "names"
    before.write_text(host.weft("topology").stdout)
    names.write_text(f'{subnet.guid("spine1")} "rack7-top"\n')
    daemon = host.serve("--node-name-map", names)
    for words in "switches", "links", "switches --from before.net", "port rack7-top:1":
        shown = host.weft(*words.split()).stdout
        assert "rack7-top" in shown, words
    assert 'node="rack7-top"' in host.weft("counters", "--prometheus").stdout
    # A dump keeps the devices' own descriptions, so that it means the same on any host.
    assert "rack7-top" not in host.weft("topology").stdout
    assert host.weft("diff", "before.net").stdout == "No difference.\n"

    names.write_text(f'{subnet.guid("spine1")} "rack8-top"\n')
    assert "rack7-top" in host.weft("switches").stdout
    assert "rack8-top" in host.weft("switches", "--node-name-map", "names").stdout
    host.weft("reload")
    for port in 1, 2:
        subnet.console(f"pull spine1:{port}")
    gone = host.weft("diff", "before.net").stdout
    assert "rack8-top" in gone and "spine1" not in gone

    daemon.send_signal(signal.SIGSTOP)
    assert "spine1" in host.weft("switches", "--from", "before.net").stdout


def test_a_drained_switch_that_is_gone_is_undrained_by_what_status_calls_it(subnet, host):
    host.serve()
    host.weft("drain", "spine1")
    for port in 1, 2:
        subnet.console(f"pull spine1:{port}")
    wait_until(lambda: host.subnet("status")["summary"]["switches"] != 3)
    [name] = host.subnet("status")["summary"]["drained"]
    assert host.weft("undrain", name).returncode == 0
    assert host.subnet("status")["summary"].get("drained", []) == []


def test_handover_moves_the_master_and_the_old_one_names_the_new(subnet, host, host_on):
    host.serve()
    other = host_on(subnet, "node00004")
    other.serve(state="standby")
    host.wait_for_standbys(1)
    assert "runs no other subnet manager" in host.weft("handover", "node00002").stderr

    assert host.weft("handover", "node00004").returncode == 0
    other.wait_for_states("master")
    host.wait_for_states("standby")
    subnet.wait_until_serving("node00004", "node00002")
    assert host.subnet("groups")["answered_by"] == "node00004 mlx5_0"


def test_the_socket_is_open_to_its_owner_and_one_group(host):
    daemon = host.serve()
    assert stat.S_IMODE(host.socket.stat().st_mode) == 0o600
    stop(daemon)
    assert not host.socket.exists()

    host.serve("--socket-group", grp.getgrgid(os.getgid()).gr_name)
    assert stat.S_IMODE(host.socket.stat().st_mode) == 0o660


def test_a_killed_daemons_socket_is_taken_over_but_no_other_file(subnet, host):
    daemon = host.serve()
    daemon.kill()
    daemon.wait()
    host.serve()
    assert not (host.folder / "socket.2").exists()

    host.config.write_text("# precious\n")
    assert host.weftd("--socket", "weft.toml").returncode == 2
    assert host.config.read_text() == "# precious\n"


def test_bad_requests_get_an_error(host):
    host.serve()
    for bad in b"hello\n", b'{"command": 5}\n', b'{"command": "path"}\n', b"[" * (256 << 10):
        assert answer_to(host, bad)["error"]["code"] == "bad-message"
    rehearsal = b'{"command": "sweep", "dry_run": true}\n'
    assert "has no dry run" in answer_to(host, rehearsal)["error"]["fault"]


def test_idle_clients_make_room_for_others(host):
    host.serve()
    idle = [connect(host) for _ in range(70)]
    assert host.weft("status").returncode == 0
    assert json.loads(idle[0].makefile().readline())["error"]["code"] == "busy"
    for client in idle:
        client.close()


def test_followers_lock_out_neither_commands_nor_a_new_follower(host):
    host.serve()
    followed = host.folder / "followed"
    oldest = host.spawn(WEFT, "events", "--follow", output=followed)
    host.weft("reload")
    wait_until(lambda: "was read again" not in followed.read_text())

    followers = []

    def follow():
        with connect(host) as client:
            client.sendall(b'{"command": "events", "follow": true}\n')
            followers.append(client.makefile())
        assert json.loads(followers[-1].readline())["events"]

    while len(followers) < 128:
        follow()
    assert oldest.wait(timeout=30) == 2
    assert "too many clients" in followed.read_text()
    assert host.weft("reload").returncode == 0
    for follower in followers:
        assert any('"reloaded"' in line for line in follower)
        follower.close()


def test_events_are_followed_filtered_and_kept_across_a_restart(subnet, host):
    daemon = host.serve()
    followed = host.folder / "followed"
    follower = host.spawn(WEFT, "events", "--follow", "--json", output=followed)
    wait_until(lambda: '"started"' not in followed.read_text())
    subnet.console("pull node00004:1")
    wait_until(lambda: "node00004" not in followed.read_text())
    stop(daemon)
    assert follower.wait(timeout=10) == 1

    host.start()
    host.wait_for_log("opened; its GUID is", times=2)
    events = host.ask("events")["events"]
    assert [event["code"] for event in events].count("started") == 2
    assert "node00004" in host.weft("events", "--since", "1h").stdout
    assert host.ask("events", "--since", "2999-01-01")["events"] == []


def test_the_event_program_gets_each_event_as_json(host):
    program = host.folder / "on-event"
    program.write_text("#!/bin/sh\ncat >> seen\n")
    program.chmod(0o755)
    stop(host.serve("--event-program", program))
    seen = [json.loads(line) for line in (host.folder / "seen").read_text().splitlines()]
    kept = [json.loads(line) for line in (host.state / "events.jsonl").read_text().splitlines()]
    assert seen == kept
    assert (seen[0]["code"], seen[-1]["code"]) == ("started", "stopped")
