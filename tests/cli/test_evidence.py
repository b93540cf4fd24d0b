"""The doctor warns only on evidence, and it, route and diff take a dump subnet by subnet."""

import pytest

from tests.common import ROOT, WEFT

CASES = ROOT / "tests" / "cases"
CONNECTX6, QUANTUM = 0x101B, 0xD2F0


class Site:
    """Writes a dump. A name with a space is an adapter's, and any other a switch's."""

    def __init__(self, first_guid=1):
        self.nodes = {}
        self.first_guid = first_guid

    def cable(self, near, far, mode="4xHDR"):
        ports = [self.nodes.setdefault(name, []) for name in (near, far)]
        numbers = [len(one) + 1 for one in ports]
        ports[0].append((far, numbers[1], mode))
        ports[1].append((near, numbers[0], mode))
        return self

    def tree(self, leaves=4, spines=4, hosts=4, width=1, without=(), pod=""):
        left_out = list(without)
        for leaf in range(1, leaves + 1):
            for host in range(hosts):
                self.cable(f"node{pod}{leaf}{host} mlx5_0", f"leaf{pod}{leaf}")
            for spine in [*range(1, spines + 1)] * width:
                if (leaf, spine) in left_out:
                    left_out.remove((leaf, spine))
                else:
                    self.cable(f"leaf{pod}{leaf}", f"spine{pod}{spine}")
        return self

    def three_tiers(self):
        for pod in "123":
            self.tree(leaves=2, spines=2, pod=pod)
            for core in range(4):
                self.cable(f"spine{pod}{core // 2 + 1}", f"core{core}")
        return self

    def __str__(self):
        lids = {name: lid for lid, name in enumerate(self.nodes, 1)}
        guids = {name: (self.first_guid + lid) << 8 for name, lid in lids.items()}
        ids = {name: f'"{"H" if " " in name else "S"}-{guid:016x}"' for name, guid in guids.items()}
        text = f"# Initiated from node {min(guids.values()):x} port {min(guids.values()) + 1:x}\n"
        for name, ports in self.nodes.items():
            is_host = " " in name
            text += f"vendid=0x2c9\ndevid={CONNECTX6 if is_host else QUANTUM:#x}\n"
            text += f'{"Ca 1" if is_host else "Switch 40"} {ids[name]} # "{name}"'
            text += "\n" if is_host else f" base port 0 lid {lids[name]} lmc 0\n"
            own = f"lid {lids[name]} lmc 0" if is_host else ""
            for number, (far, port, mode) in enumerate(ports, 1):
                text += f'[{number}] {ids[far]}[{port}] # {own} "{far}" lid {lids[far]} {mode}\n'
        return text


def findings(weft, dump, exits):
    return weft.json("doctor", "--from", "-", stdin=str(dump).encode(), exits=exits)["findings"]


def check(weft, dump, faults=(), notes=None):
    """Both are lists of "code place"."""
    found = findings(weft, dump, exits=1 if faults else 0)
    lines = [(one["severity"] == "info", f"{one['code']} {one['place']}") for one in found]
    assert [line for is_note, line in lines if not is_note] == list(faults)
    assert notes is None or [line for is_note, line in lines if is_note] == notes
    return found


def case(number):
    return next(CASES.glob(f"{number}-*.net")).read_text()


def roots(weft, dump):
    tree = weft("topology", "--from", "-", "-f", "tree", stdin=str(dump).encode())
    return [line.split()[0] for line in tree.splitlines() if line[:1].isalpha()]


def test_each_cable_of_a_ring_is_a_subnet_with_its_own_lids(weft):
    ring = CASES / "01-ring-host.net"
    check(weft, ring.read_text(), notes=[])
    routed = weft.json("route", "--from", ring)
    assert (routed["verdict"], routed["hosts"], routed["lids"]) == ("sound", 4, 4)
    assert [one["hosts"] for one in routed["subnets"]] == [2, 2]
    order = weft("route", "--from", ring, "--host-order")
    assert order.split() == ["node00001", "node00002", "node00003"]
    assert "duplicate-lid" not in weft("topology", "--from", ring, "-f", "html")
    assert weft("diff", ring, ring) == "No difference.\n"


def test_paths_in_a_dump_of_a_ring_are_followed_subnet_by_subnet(weft):
    ring = "--from", CASES / "01-ring-host.net"
    assert "4 of 4 pairs can talk" in weft("reach", *ring)
    assert "2 of 2 pairs can talk" in weft("reach", *ring, "node00001", "node00003")
    assert "node00001 mlx5_0 port 2" in weft("trace", *ring, "node00001", "node00003")
    assert "different subnets" in weft.run("trace", *ring, "node00002", "node00003", exits=2).stderr
    pair = "--from", weft.shape("host-ring 2")
    assert "Name a port" in weft.run("trace", *pair, "node00001", "node00002", exits=2).stderr


def test_dumps_of_several_subnets_are_routed_together(weft):
    files = "--from", CASES / "01-ring-host.net", "--from", CASES / "15-pair-one-lane.net"
    routed = weft.json("route", *files)
    assert len(routed["subnets"]) == 3


def test_a_lid_that_is_twice_in_one_of_several_subnets_is_still_found(weft):
    dump = case("01").replace('# lid 2 lmc 0 "node00001', '# lid 1 lmc 0 "node00001', 1)
    check(weft, dump, ["duplicate-lid node00001 mlx5_0 port 1"])


def test_two_trees_in_one_dump_are_judged_and_routed_apart(weft):
    small = Site(1000).tree(spines=2, pod="9", without=[(1, 2)])
    path = weft.folder / "site.net"
    path.write_text(f"{Site().tree(leaves=6)}{small}")
    check(weft, path.read_text(), ["uplinks-missing leaf91"])

    routed = weft.json("route", "--from", path, "--without", "spine1", "--lfts", "all.lfts")
    assert [(one["subnet"], one["switches"], "without" in one) for one in routed["subnets"]] == [
        ("of leaf1", 9, True),
        ("of leaf91", 6, False),
    ]
    weft("route", "--from", path, "--lfts", "all.lfts")
    assert weft.json("route", "--from", path, "--check", "all.lfts")["switches"] == 16
    weft("route", "--from", "-", "--lfts", "small.lfts", stdin=str(small).encode())
    done = weft.run("route", "--from", path, "--check", "small.lfts")
    assert "The subnet of leaf1 is not checked" in done.stderr and "16 host ports" in done.stdout


def test_a_switch_does_not_replace_its_namesake_in_another_subnet(weft):
    first, second = Site().tree(2, 2), Site(1000).tree(2, 2, pod="9")
    (weft.folder / "old.net").write_text(f"{Site().tree(2, 2).cable('spine1', 'spare')}{second}")
    (weft.folder / "new.net").write_text(f"{first}{second.cable('spine91', 'spare')}")
    changes = weft.json("diff", "old.net", "new.net", exits=1)["changes"]
    assert sorted(one["code"] for one in changes) == ["node-gone", "node-new"]


def test_a_spare_switch_on_two_spines_is_no_top_tier(weft):
    check(weft, case("02"), notes=["uplinks-missing spare"])
    assert roots(weft, case("02")) == ["spine1", "spine2", "spine3", "spine4"]


@pytest.mark.parametrize(
    "cables",
    [
        ["spine1 spare"],
        ["spine1 spare", "spine2 spare", "spine3 spare"],
        ["spine1 spare", "spine2 spare", "spine3 other", "spine4 other"],
        ["spine1 spare", "spine2 spare", "spare other"],
        ["leaf1 spare"],
    ],
)
def test_a_spare_switch_hides_no_missing_uplink(weft, cables):
    site = Site().tree(leaves=6, without=[(2, 3)])
    for cable in cables:
        site.cable(*cable.split())
    found = check(weft, site, ["uplinks-missing leaf2"])
    assert found[0]["fault"].endswith("and none to spine3")
    assert found[0]["cure"].startswith("`weft links --all leaf2` ")
    assert roots(weft, site)[:4] == ["spine1", "spine2", "spine3", "spine4"]


@pytest.mark.parametrize("hosts", [0, 4])
@pytest.mark.parametrize("cores", [[0, 2], range(4)])
def test_a_switch_on_the_cores_leaves_them_on_top(weft, hosts, cores):
    site = Site().three_tiers()
    for host in range(hosts):
        site.cable(f"store{host} mlx5_0", "service")
    for core in cores:
        site.cable("service", f"core{core}")
    check(weft, site)
    assert roots(weft, site) == ["core0", "core1", "core2", "core3"]


def test_a_small_leaf_that_hangs_on_two_leaves_is_no_spine(weft):
    site = Site().tree(hosts=8).cable("side", "leaf1").cable("side", "leaf2")
    for host in range(3):
        site.cable(f"devel{host} mlx5_0", "side")
    check(weft, site, notes=["uplinks-missing side"])


def test_one_of_several_parallel_uplinks_is_a_fault_and_a_thinner_leaf_is_not(weft):
    thinner = [(1, spine) for spine in range(1, 5)]
    site = Site().tree(leaves=6, width=2, without=[*thinner, (2, 3)])
    found = check(weft, site, ["uplinks-missing leaf2"], ["uplinks-missing leaf1"])
    assert found[0]["fault"].endswith("and only 1 of 2 to spine3")


def test_storage_that_is_all_at_100g_is_a_note(weft):
    (note,) = check(weft, case("03"))
    assert (note["code"], len(note["ports"])) == ("link-mixed", 8)
    assert "Reseat" not in note["cure"]


@pytest.mark.parametrize(
    ("slow", "mode", "fault"),
    [
        ("store2 HCA-2", "4xFDR", "link-slow sw1 port 13"),
        ("store2 HCA-2", "2xEDR", "link-narrow sw1 port 13"),
        ("gpu2 mlx5_0", "4xEDR", "link-slow sw1 port 6"),
        ("gpu2 mlx5_4", "1xHDR", "link-narrow sw1 port 7"),
    ],
)
def test_a_fault_among_links_that_are_slow_by_design_is_found(weft, slow, mode, fault):
    site = Site().cable("login mlx5_0", "sw1", "4xEDR")
    for number in range(1, 4):
        designs = {"gpu{} mlx5_0": "4xHDR", "gpu{} mlx5_4": "2xHDR", "gpu{} mlx5_1": "4xHDR"}
        for pattern, design in designs.items():
            name = pattern.format(number)
            site.cable(name, "sw1", mode if name == slow else design)
        if number == 1:
            site.cable("store1 HCA-1", "sw1", "4xEDR")
    for name in "store1 HCA-2", "store2 HCA-2", "store2 HCA-1":
        site.cable(name, "sw1", mode if name == slow else "4xEDR")
    check(weft, site, [f"{fault} <-> {slow}"])


def test_fdr10_that_has_fallen_to_qdr_is_found_in_a_dump(weft):
    site = Site()
    for number, mode in enumerate(["4xFDR10", "4xQDR", "4xFDR10"], 1):
        site.cable(f"node{number} mlx4_0", "sw1", mode)
    check(weft, site, ["link-slow sw1 port 2 <-> node2 mlx4_0"])


def test_one_lane_of_xdr_is_a_whole_link(weft):
    check(weft, case("04"), notes=[])


def test_a_dump_tells_of_its_own_gap(weft):
    found = check(
        weft,
        case("05"),
        ["dump-incomplete sw1 port 5", "link-slow sw1 port 2 <-> node02 mlx5_0"],
        ["cable-loopback sw1 port 9 <-> sw1 port 10"],
    )
    assert "missing from the dump: line 1 of standard input" in found[0]["fault"]


@pytest.mark.parametrize(
    ("line", "place"),
    [
        ("ibwarn: [7] mad_rpc: _do_madrpc failed; dport (DR path {}0,1,9)", "leaf1 port 9"),
        ("ibwarn: [7] handle_port: NodeInfo on DR path {}0,1,5,7 failed, skip", "spine1 port 7"),
        ("query_smp.c:195; umad (DR path {}0,1,5 Attr 0x15:3) bad status 110; timed out", "spine1"),
        ("query_smp.c:195; umad (DR path {}0,1,99 Attr 0x11:0) bad status 110", "standard input"),
        ("query_smp.c:195; umad (DR path {}0,1,2 Attr 0x11:0) bad status 110; timed out", None),
        ("query_smp.c:199; mad (DR path {}0,1 Attr 0xff90:1) bad status 0xc", None),
        ('DR path {}0,1,9 -> new Switch {{0002}} portnum 0 lid 1-1 "failed"', None),
    ],
)
def test_only_a_query_that_left_a_gap_is_reported_and_only_once(weft, line, place):
    noise = line.format("slid 0; dlid 0; ") + "\r\n"
    check(weft, f"{noise}{Site().tree()}{noise}", [f"dump-incomplete {place}"] if place else [])


@pytest.mark.parametrize(("length", "faults"), [(62, []), (70, ["node-too-far sw63 port 2"])])
def test_a_chain_may_be_63_hops_long(weft, length, faults):
    site = Site().cable("first mlx5_0", "sw1")
    for number in range(1, length):
        site.cable(f"sw{number}", f"sw{number + 1}")
    found = check(weft, site.cable("last mlx5_0", f"sw{length}"), faults)
    assert not faults or found[0]["fault"].endswith("first mlx5_0 cannot reach 8 nodes")


def test_a_pair_on_one_lane_has_two_host_ports(weft):
    assert "2 host ports" in weft("route", "--from", CASES / "15-pair-one-lane.net")


def test_a_pair_on_one_lane_is_told_once_that_it_cannot_join(weft, simulator):
    report = weft("lab", CASES / "15-pair-one-lane.net", "--", WEFT, "doctor", "-i", "0", exits=1)
    assert report.count("cannot join the IPoIB group") == 1
