"""hosts, switches, links, topology and diff, on files."""

import csv
import io
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from tests.cli.conftest import HOSTILE
from tests.common import SHARED
from tests.ibsim.bed import cables_in

FORMATS = ["ibnetdiscover", "json", "tree", "html", "svg", "dot", "csv"]

# Adapters, switches, and whether it is truncated.
REAL_DUMPS = {
    "blades-qdr-truncated.net": (20, 2, True),
    "director-qlogic-qdr.ports": (281, 25, False),
    "directors-qdr-1356.net": (1356, 214, False),
    "fat-tree-fdr10-144.net": (144, 8, False),
    "fat-tree-hdr-4341.net": (4341, 666, False),
    "fat-tree-ndr-582.net": (582, 40, False),
    "hdr-edr-fragment.ports": (3, 4, True),
    "hdr-terminal-log-no-tabs.net": (2328, 400, False),
    "mixed-ddr-qdr.ports": (125, 9, False),
    "one-switch-qdr-from-switch.net": (1, 1, False),
    "one-switch-sdr-2.net": (2, 1, False),
    "two-switch-hdr-fdr-loopback.net": (13, 2, False),
    "two-switch-qdr-dual-port.net": (4, 2, False),
    "two-switch-sdr-grouped.net": (4, 2, False),
}


@pytest.mark.shared
@pytest.mark.parametrize("name", REAL_DUMPS)
def test_a_real_dump_is_read_whole_and_written_back(weft, name):
    path = SHARED / "fabrics" / name
    adapters, switches, truncated = REAL_DUMPS[name]

    done = weft.run("topology", "--from", path)

    assert ("is truncated" in done.stderr) == truncated
    assert (done.stdout.count("\nCa\t"), done.stdout.count("\nSwitch\t")) == (adapters, switches)
    assert cables_in(path.read_text()).items() <= cables_in(done.stdout).items()
    for form in ["json", "csv"]:
        weft("topology", "--from", path, "-o", f"copy.{form}")
        assert weft("diff", f"copy.{form}", path) == "No difference.\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_terminal_log_from_windows_reads_like_the_dump(weft, encoding):
    dump = weft.shape("fat2 2 2 2")
    log = f"PuTTY log\n[root@login ~]# ibnetdiscover\n{dump.read_text()}[root@login ~]# \n"
    saved = log.replace("\t", "").replace("\n", "\r\n").encode(encoding)
    assert weft("topology", "--from", "-", stdin=saved) == dump.read_text()


def test_listings_sort_as_people_do_and_take_names(weft):
    source = ["--from", weft.shape("fat2 11 1 2")]
    switches = [switch["name"] for switch in weft.json("switches", *source)["switches"]]
    assert switches[8:] == ["leaf9", "leaf10", "leaf11", "spine1"]
    hosts = weft.json("hosts", "leaf2", *source)["hosts"]
    assert [(host["host"], host["peer"]["port"]) for host in hosts] == [
        ("node00003", 1),
        ("node00004", 2),
    ]
    [link] = weft.json("links", "spine1:3", *source)["links"]
    assert (link["to"]["name"], link["link"], link["rate_gbps"]) == ("leaf3", "4xQDR", 40)
    assert 'Did you mean "spine1"?' in weft.run("links", "spin1", *source, exits=2).stderr


def test_a_name_map_renames_both_sides_of_a_diff(weft):
    dump = weft.shape("star 2")
    [switch] = weft.json("switches", "--from", dump)["switches"]
    (weft.folder / "names").write_text(f'{switch["guid"]} "rack 7"\n')
    assert "rack 7 port 2" in weft("hosts", "--from", dump, "--node-name-map", "names")
    assert weft("diff", dump, dump, "--node-name-map", "names") == "No difference.\n"


def test_dumps_of_a_ring_make_one_picture_that_says_who_can_talk(weft, ring_dumps):
    assert "3 hosts, 0 switches, 3 cables" in weft("links", *ring_dumps)
    for form in ["tree", "html", "svg", "dot"]:
        assert "only neighbours have an RDMA path" in weft("topology", "-f", form, *ring_dumps)


def test_a_command_for_one_subnet_will_not_pick_among_several(weft, ring_dumps):
    assert weft.json("trace", *ring_dumps, "1", "2", exits=2)["error"]["code"] == "subnet-ambiguous"


def test_diff_exits_1_and_names_the_cable(weft):
    whole, cut = weft.shape("fat2 3 2 1"), weft.shape("fat2 3 2 1 --cut 1")
    [change] = weft.json("diff", whole, cut, exits=1)["changes"]
    assert change["code"] == "cable-gone"
    assert re.fullmatch(r"leaf\d port \d <-> spine\d port \d", change["place"])


def slurm_lines(weft, path):
    text = weft("topology", "--format", "slurm", "--from", path)
    return [line for line in text.splitlines() if not line.startswith("#")]


def test_slurm_gets_the_tiers_of_a_fat_tree(weft):
    assert slurm_lines(weft, weft.shape("fat2 2 1 3")) == [
        "SwitchName=leaf1 Nodes=node[00001-00003]",
        "SwitchName=leaf2 Nodes=node[00004-00006]",
        "SwitchName=spine1 Switches=leaf[1-2]",
    ]
    core = slurm_lines(weft, weft.shape("fat3 4"))[-1]
    assert core.startswith("SwitchName=core2-2 Switches=spine")


def test_slurm_gets_a_root_over_a_ring_of_switches(weft):
    root = slurm_lines(weft, weft.shape("ring 3 1"))[-1]
    assert root == "SwitchName=fabric Switches=switch0-0-0,switch1-0-0,switch2-0-0"


def test_slurm_ranges_keep_gaps_and_padding(weft):
    path = weft.shape("star 7")
    text = path.read_text()
    for number, name in enumerate(["n08", "n9", "n10", "n011", "n13", "gpu.example.org", "gpu"], 1):
        text = text.replace(f"node{number:05}", name)
    path.write_text(text)
    assert slurm_lines(weft, path)[0].endswith(" Nodes=gpu,n[08,9-10,011,13]")


@pytest.mark.parametrize(
    "words",
    [["hosts"], ["links"], ["hosts", "--json"], *(["topology", "-f", form] for form in FORMATS)],
    ids=" ".join,
)
def test_no_description_brings_a_control_character_into_any_output(weft, hostile_dump, words):
    text = weft(*words, "--from", hostile_dump)
    assert "onerror" in text
    assert not re.search("[\x00-\x08\x0b-\x1f\u202e]|^SwitchName", text, re.MULTILINE)


def test_descriptions_are_no_formulas_in_csv(weft, hostile_dump):
    text = weft("topology", "-f", "csv", "--from", hostile_dump)
    rows = list(csv.reader(io.StringIO(text)))
    assert [row[2].removeprefix("'") for row in rows[1:]] == HOSTILE
    assert not any(cell.startswith(("=", "@")) for row in rows for cell in row)
    assert weft("diff", "-", hostile_dump, stdin=text.encode()) == "No difference.\n"


def svg_texts(svg):
    return {text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")}


def test_descriptions_are_text_in_svg(weft, hostile_dump):
    assert set(HOSTILE) <= svg_texts(weft("topology", "-f", "svg", "--from", hostile_dump))


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_draws_descriptions_as_they_are(weft, hostile_dump):
    dot = weft("topology", "-f", "dot", "--from", hostile_dump)
    svg = subprocess.check_output(["dot", "-Tsvg"], input=dot, text=True)
    assert svg_texts(svg) == {*HOSTILE, "switch1"}


def test_descriptions_that_are_no_host_names_stay_out_of_slurms_file(weft, hostile_dump):
    hostile_dump.write_text(hostile_dump.read_text().replace(HOSTILE[0], "honest mlx5_0"))
    done = weft.run("topology", "-f", "slurm", "--from", hostile_dump)
    assert done.stdout.splitlines()[1:] == ["SwitchName=switch1 Nodes=honest"]
    assert "5 adapters left out" in done.stderr
