"""weft lab, and the commands that read a live fabric in it."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.common import BUILD, ROOT, WEFT, WEFTD, wait_for
from tests.daemon.cluster_bed import Cabling
from tests.ibsim.bed import real_dump

pytestmark = pytest.mark.usefixtures("simulator")


def script(text):
    return ["--", "sh", "-ec", text]


def records(path):
    """ibnetdiscover lists nodes in the order in which it met them."""
    return sorted(record.strip() for record in path.read_text().split("\n\n")[1:])


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize(
    "fabric",
    [
        "pair",
        "fat2 3 2 2 2",
        real_dump("fat-tree-fdr10-144.net"),
        real_dump("two-switch-hdr-fdr-loopback.net"),
        real_dump("two-switch-qdr-dual-port.net"),
        real_dump("one-switch-qdr-from-switch.net"),
        real_dump("mixed-ddr-qdr.ports"),
    ],
)
def test_topology_writes_what_ibnetdiscover_does_and_ibsim_loads_it(weft, fabric):
    dumps = "weft topology >ours; ibnetdiscover >theirs; ibnetdiscover -p >ports"
    weft("lab", fabric, *script(f"{dumps}; weft diff ports; weft diff ours ports"))
    assert records(weft.folder / "ours") == records(weft.folder / "theirs")
    weft("lab", "--no-sm", "./ours", "--", "weft", "diff", "theirs")


def test_hostile_descriptions_do_not_break_the_simulator(weft, hostile_dump):
    links = weft("lab", "--no-sm", hostile_dump, "--", "weft", "links")
    assert links.count("4xQDR") == 6


def test_a_pulled_cable_is_routed_around_and_comes_back(weft):
    out = weft(
        "lab",
        *script(
            """
            weft topology >before
            weft lab pull leaf1:5
            weft diff before || echo differs
            weft topology >after; dump_fts >tables; weft route --from after --check tables
            weft lab plug leaf1:5
            weft diff before
            iblinkinfo --line | grep -c Active
            """
        ),
    )
    assert "cable-gone  leaf1 port 5 <-> spine1 port 1" in out and "differs" in out
    assert out.endswith("No difference.\n48\n")


def test_a_host_is_pulled_by_its_lid_and_plugged_back_by_its_name(weft):
    lid = "$(weft hosts node00002 | awk 'NR == 2 { print $4 }')"
    steps = f"weft lab pull {lid}; weft lab plug node00002; weft hosts"
    out = weft("lab", "star 3", *script(steps))
    assert "Pulled node00002" in out and out.count("Active") == 3


def test_the_command_keeps_its_flags_its_folder_and_its_exit_code(weft):
    out = weft("lab", "--no-sm", "pair", *script("pwd; echo --json --help; exit 7"), exits=7)
    assert out == f"{weft.folder}\n--json --help\n"


def test_killed_tools_use_up_none_of_the_simulators_ten_client_slots(weft):
    attach_and_die = "sh -c ': /sys/class/infiniband/*; kill -9 $$' || true"
    kill_six = f"for i in 1 2 3 4 5 6; do {attach_and_die}; done"
    steps = f"{kill_six}; ls; sleep 1; {kill_six}; weft hosts"
    out = weft("lab", "--no-sm", "pair", *script(steps))
    assert out.count("sys-") >= 1 and "node00002" in out
    assert not list(weft.folder.iterdir())


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_leaves_nothing_running(weft, how):
    told = weft.folder / "told"
    words = ["env", "--default-signal", WEFT, "lab", "pair"]
    words += script("echo $WEFT_LAB >t; mv t told; exec sleep 60")
    with subprocess.Popen(words, cwd=weft.folder, stdin=subprocess.DEVNULL) as lab:
        wait_for(told.exists, "the lab to start")
        children = Path(f"/proc/{lab.pid}/task/{lab.pid}/children").read_text().split()
        lab.send_signal(how)
    assert lab.returncode == -how and len(children) == 3
    wait_for(lambda: not any(map(is_running, children)), "its programs to end", 5)
    folder = Path(told.read_text().strip())
    if how == signal.SIGKILL:
        shutil.rmtree(folder)
    assert not folder.exists()


def test_it_works_from_an_installed_prefix(weft, tmp_path):
    for program, folder in [(WEFT, "bin"), (WEFTD, "sbin")]:
        (tmp_path / folder).mkdir()
        shutil.copy(program, tmp_path / folder)
    installed = tmp_path / "bin/weft"
    out = weft("lab", "pair", *script("command -v weftd; weft hosts"), program=installed)
    assert out.startswith(f"{tmp_path}/sbin/weftd\n") and out.count("Active") == 2


def test_it_starts_nothing_if_the_simulators_library_does_not_load(weft, tmp_path):
    wrapper = tmp_path / "ibsim-run"
    wrapper.write_text('#!/bin/sh\nLD_PRELOAD=/etc/passwd exec "$@"\n')
    wrapper.chmod(0o755)
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = weft.run("lab", "--", "echo", "ran", env=path, exits=2)
    assert "no library that loads" in done.stderr and not done.stdout


@pytest.mark.parametrize(
    "words, env, hint",
    [
        (["lab"], {"PATH": "/nowhere"}, "apt install ibsim-utils"),
        (["lab", "pull", "leaf1:1"], {}, "Start one with `weft lab`"),
        (["lab", "fat9"], {}, "The shapes are"),
        (["lab", "--weftd=--lmc=99", "--", "true"], {}, "--lmc"),
    ],
)
def test_what_cannot_work_says_why(weft, words, env, hint):
    assert hint in weft.run(*words, env=env, exits=2).stderr


def test_the_demonstration_shows_a_bring_up_a_pulled_cable_and_its_repair(weft):
    before, pulled, after = weft("lab", "--demo").partition("Pulled leaf1 port 3")
    assert "Initializing" in before and "-> leaf1 port 3 ->" in before and pulled
    assert "-> leaf1 port 4 ->" in after and "No difference." in after


def test_what_would_reach_real_adapters_is_refused_in_the_lab(weft):
    done = weft.run("lab", "--no-sm", "pair", "--", "weft", "ipoib", exits=2)
    assert "Run it outside the lab" in done.stderr


def test_a_program_left_in_the_background_ends_with_the_lab(weft):
    second = "weftd --config /dev/null --state-dir $WEFT_LAB --socket $WEFT_SOCKET >log 2>&1"
    wait = "until weft status >/dev/null 2>&1; do sleep 0.1; done"
    pid, folder = weft(
        "lab", "--no-sm", "pair", *script(f"cd $WEFT_LAB; {second} & {wait}; echo $! $PWD")
    ).split()
    wait_for(lambda: not is_running(pid), "it to end", 5)
    assert not Path(folder).exists()


def test_a_router_on_a_one_lane_link_is_loaded(weft):
    out = weft("lab", ROOT / "tests/cases/04-xdr-router.net", "--", "weft", "links")
    assert out.count("Active  1xHDR") == 3


def test_a_pair_that_is_cabled_on_port_2_comes_up(weft):
    done = weft.run("lab", ROOT / "tests/cases/08-pair-on-port2.net", "--", "weft", "hosts")
    assert done.stdout.count("Active") == 2 and "alpha mlx5_0 port 2" in done.stderr


def test_an_adapter_with_no_cable_is_refused_at_once(weft):
    alone = weft.folder / "alone.net"
    alone.write_text('caguid=0x10\nCa\t2 "H-0000000000000010"\t# "alpha mlx5_0"\n')
    assert "has no cable and no switch" in weft.run("lab", alone, "--", "true", exits=2).stderr


def test_the_hosts_of_a_ring_whose_adapters_have_no_names_are_told_apart(weft):
    dump = weft.folder / "unnamed.net"
    model = "MT25408 ConnectX Mellanox Technologies"
    dump.write_text(re.sub(r"node\d+ mlx5_0", model, weft.shape("host-ring 3").read_text()))
    out = weft("lab", dump, "--", "weft", "status", "--cluster")
    assert len(set(re.findall(r"host-\w+", out))) == 3


def test_a_ring_has_a_daemon_on_each_host_and_any_of_them_names_a_pulled_cable(weft):
    steps = """
        weft doctor -i 1ms; weft doctor --cluster; weft links --cluster
        weft ipoib plan 10.10.0.0/16; weft trace node00003 2>&1 || true
        weft lab pull node00001:1; weft lab pull node00001:1 || true
        weft lab on node00003 -- weft doctor --cluster || echo exit $?
        weft lab plug node00001:1
        weft lab on node00003 -- sh -ec 'weft status --cluster; weft devices'
    """
    whole, _, rest = weft("lab", "host-ring 4", *script(steps)).partition("Pulled")
    assert "4 hosts, 4 cables\n" in whole and "10.10.0.4" in whole
    assert "node00003: is in the cluster, but has no link" in whole
    pulled, _, plugged = rest.partition("Plugged in")
    assert "Already out" in pulled and "cable-lost" in pulled and "exit 1" in pulled
    assert "cable-lost" not in plugged and "0x0002c90300000031" in plugged


def test_a_cluster_whose_hosts_have_several_cards_loses_a_whole_host(weft):
    cabling = Cabling.mesh(4, seed=4)
    victim = next(host for host in cabling.hosts[1:] if len(cabling.cards(host)) > 1)
    steps = f"weft lab pull {victim}; weft lab on node1 -- weft doctor --cluster"
    out = weft("lab", cabling.write(weft.folder / "mesh.net"), *script(steps), exits=1)
    assert out.count("Pulled") == 3 and "host-lost" in out


def test_an_installed_weft_runs_a_ring_only_with_the_strict_simulator(weft, tmp_path):
    for program, folder in [(WEFT, "bin"), (WEFTD, "sbin")]:
        (tmp_path / folder).mkdir()
        shutil.copy(program, tmp_path / folder)

    def links(exits=0):
        words = "lab", "host-ring 3", "--", "weft", "links"
        return weft.run(*words, program=tmp_path / "bin/weft", exits=exits)

    done = links()
    assert "weft-sim is missing" in done.stderr and done.stdout.count("Active") == 1
    folder = tmp_path / "libexec/weft"
    folder.mkdir(parents=True)
    shutil.copy(BUILD / "tests/weft-sim", folder)
    assert "no library that loads" in links(exits=2).stderr
    shutil.copy(BUILD / "tests/libweft-sim-umad.so", folder)
    assert links().stdout.count("Active") == 2


def test_the_simulators_complaint_is_shown(weft, tmp_path):
    simulator = tmp_path / "ibsim"
    simulator.write_text("#!/bin/sh\necho 'ibpanic: [1] no room' >&2; echo parsed; exit 1\n")
    simulator.chmod(0o755)
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert "no room" in weft.run("lab", "--", "true", env=path, exits=2).stderr


def test_it_does_not_wait_for_a_daemon_with_no_port(weft):
    done = weft.run("lab", "pair", "--weftd=--exclude=ibsim0", "--", "true", exits=2)
    assert "has no subnet to bring up" in done.stderr
