"""The HTML map, in a real browser."""

import json
import math
import os
import re
from datetime import datetime, timezone

import pytest

pytest.importorskip("selenium")

from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from tests.cli import browser, map_fabrics
from tests.cli.conftest import HOSTILE
from tests.cli.map_driver import Map
from tests.common import SHARED


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if not browser.is_installed():
        pytest.skip("chromium and chromedriver are not installed")
    with browser.start(tmp_path_factory.mktemp("profile")) as driver:
        yield driver


@pytest.fixture
def page(chromium, weft):
    yield Map(chromium, weft)
    # A script error shows here, and so would any attempt to fetch something.
    assert chromium.get_log("browser") == []


def test_tiers_are_rows_and_a_click_gives_details(page, weft):
    page.open("--from", weft.shape("fat3 4"))
    core, spine, leaf, host = map(page.place_of, ["core1-1", "spine1-1", "leaf1-1", "node00002"])
    assert core["y"] < spine["y"] < leaf["y"] < host["y"]
    assert page.place_of("leaf4-2")["y"] == leaf["y"]

    page.click(host["x"], host["y"])
    assert page.find("h2").text == "node00002 mlx5_0"
    assert "leaf1-1 port 2" in page.find("#panel").text
    page.click(leaf["x"], (leaf["y"] + spine["y"]) / 2)
    assert "4xQDR, 40 Gb/s" in page.find("#panel").text


def test_search_brings_one_of_3456_hosts_close_enough_to_read(page, weft):
    page.open("--from", weft.shape("fat3 24"))
    assert page.place_of("node02000")["width"] < 10
    page.search("node02000")
    host = page.place_of("node02000")
    assert host["width"] > 100 and 0 < host["x"] < page.find("#map").size["width"]
    assert len(page.route("node00001", "node03456")) == 7
    assert "One of 144 shortest paths" in page.find("#panel").text


@pytest.mark.usefixtures("simulator")
def test_the_route_on_a_live_map_is_the_one_that_ibtracert_finds(page, weft):
    lids = "$(weft hosts node00002 node00016 | awk 'NR > 1 { print $4 }')"
    trace = weft("lab", "fat3 4", "--", "sh", "-ec", f"weft topology -o map.html; ibtracert {lids}")
    page.open()
    assert page.route("node00002", "node00016") == re.findall(r'"(.*)"', trace)[:-1]


@pytest.mark.usefixtures("simulator")
def test_a_pair_with_no_sm_has_a_finding_and_a_cable_in_its_colour(page, weft):
    weft("lab", "--no-sm", "pair", "--", "weft", "topology", "-o", "map.html")
    page.open()
    assert "no-sm" in page.find(".finding").text
    left, right = page.place_of("node00001"), page.place_of("node00002")
    red, green, blue, _ = page.colour_at((left["x"] + right["x"]) / 2, left["y"])
    assert red > green and red > 2 * blue


def test_a_finding_of_the_doctors_leads_to_its_place(page, weft):
    dump = weft.shape("star 8")
    dump.write_text(re.sub(r'(node00003 mlx5_0" lid 0) 4x', r"\1 1x", dump.read_text()))
    page.open("--from", dump)
    assert "link-narrow" in page.find(".finding").text
    page.find(".finding button").click()
    assert "node00003" in page.find(".nodes").text
    assert "1 with a warning" in page.find("#legend").text


def test_hosts_of_a_ring_have_a_path_to_their_neighbours_only(page, weft):
    page.open("--from", weft.shape("host-ring 4"))
    assert page.route("node00001", "node00002") == ["node00001 mlx5_0", "node00002 mlx5_0"]
    assert page.route("node00001", "node00003") == []
    assert "no RDMA path" in page.find("#panel").text


def test_the_drawing_follows_light_and_dark(page, weft):
    page.open("--from", weft.shape("star 2"))
    switch = page.place_of("switch1")
    spot = switch["x"] - switch["width"] / 2 + 6, switch["y"]
    before = page.colour_at(*spot)
    page.find("#theme").click()
    assert abs(page.colour_at(*spot)[0] - before[0]) > 100


def test_descriptions_stay_text(page, hostile_dump):
    page.open("--from", hostile_dump)
    page.search("switch1")
    assert all(description in page.find("#panel").text for description in HOSTILE)
    assert page.driver.title == "Fabric map"
    assert len(page.driver.find_elements("css selector", "img, script")) == 2


def hops_of(way):
    return [(hop["from"]["name"], hop["from"]["port"], hop["to"]["port"]) for hop in way["hops"]]


@pytest.mark.usefixtures("simulator")
@pytest.mark.parametrize("lmc", [0, 2])
def test_routes_between_dual_port_adapters_are_those_of_weft_trace(page, weft, lmc):
    (weft.folder / "site.net").write_text(map_fabrics.dual_port().text(lmc))
    base = 21 << lmc  # of beta's port 2
    pairs = [("alpha:2", str(base + offset)) for offset in range(1 << lmc)]
    pairs += [("alpha:1", "beta:1"), ("gamma:1", "gamma:2"), ("spine2", "beta:2")]
    script = "".join(f"weft trace --json {a} {b} >{n}.json; " for n, (a, b) in enumerate(pairs))
    lab = "lab", f"--weftd=--lmc={lmc}", "site.net", "--", "sh", "-ec"
    weft(*lab, script + "weft topology -o map.html")
    page.open()
    assert "from the live subnet at alpha.example.org mlx4_0 port 1" in page.texts("#made")[0]
    traced = []
    for n, pair in enumerate(pairs):
        there, back = json.loads((weft.folder / f"{n}.json").read_text())["ways"]
        traced.append(hops_of(there))
        page.route(*pair)
        assert page.hops() == hops_of(there) and not page.texts(".finding.error")
        page.press("The way back")
        assert page.hops() == hops_of(back) and not page.texts(".finding.error")
    assert len({tuple(hops) for hops in traced[: 1 << lmc]}) == 1 << lmc

    page.escape()
    page.click_on("alpha:2")
    page.press("Route from here")
    page.click_on("beta:2")
    assert page.title == "alpha.example.org mlx4_0 port 2 → beta.example.org mlx4_0 port 2"
    assert page.hops() == traced[0]
    if lmc:
        Select(page.find("select[name=LID]")).select_by_visible_text(str(base + 3))
        page.driver.refresh()
        assert page.hops() == traced[3]


def test_search_takes_what_the_commands_take(page, weft):
    dump = map_fabrics.dual_port()
    for name, ports, device in ("ndr", 65, 0xD2F2), ("MF0;split:MQM9700/U1", 129, 0xD2F2):
        switch = dump.switch(name, ports, device)
        dump.join(switch, 17, dump.nodes[0], ports % 10 + 20)
    dump.join(dump.add("16", 1), 1, dump.nodes[0], 5)
    page.open_dump(dump, lmc=2)
    alpha = "alpha.example.org mlx4_0"
    ndr = "ndr port 17 (socket 9/1)"
    meanings = {
        "leaf2": ["16", "0x10", "LEAF2", "S-0002c90300000020", "2c90300000020"],
        alpha: ["alpha", "Alpha.example.org", alpha, "0x0002c90300000090"],
        f"{alpha} port 2": ["76", "79", "0x4e", "alpha:2", "72:2", "0002:c903:0000:0092"],
        "leaf1 port 5": ["leaf1:5", " leaf1 port 5 ", "8:5", "leaf1:IB1/5", "leaf1:1/5"],
        "leaf1 port 11": ["leaf1 port 11 <-> spine1 port 1"],
        ndr: [ndr, "ndr:17", "ndr:9/1", "ndr cage 9/1", "ndr:IB1/9/1", "ndr:1/9/1", "ndr:sw9p1"],
        "split port 17 (socket 5/1/1)": ["split:5/1/1", "split:5/1", "MF0;split:MQM9700/U1:17"],
    }
    for title, forms in meanings.items():
        listed = weft("links", "--from", "site.net", title)
        for words in forms:
            assert weft("links", "--from", "site.net", words) == listed, words
            page.search(words)
            assert page.title == title, words
    wrong_pairs = "ndr port 18 (socket 9/1)", "leaf1:11 <-> spine2:1"
    for words in "0x11", "leaf1:37", "alpha:0", "ndr:33/1", *wrong_pairs:
        weft.run("links", "--from", "site.net", words, exits=2)
        page.search(words)
        assert page.title == "Nothing matches", words
    page.search("10.0.0.17")
    assert page.texts("#panel code") == ["weft hosts 10.0.0.17"]


def test_the_address_holds_the_selection(page):
    page.open_dump(map_fabrics.dual_port())
    page.type("/", "leaf2", Keys.ENTER, "/", "beta:2", Keys.ENTER)
    chosen = "beta.example.org mlx4_0 port 2"
    assert page.driver.current_url.endswith("#show=0x0002c903000000a0:2")
    page.driver.refresh()
    assert page.title == chosen
    for title in "leaf2", "Overview":
        page.driver.back()
        assert page.title == title
    page.driver.forward()
    page.press("4xQDR")
    page.driver.refresh()
    assert page.title == "Cable" and page.texts("dd")[0] == "leaf2 port 1"
    page.open(address="#from=alpha:1&to=beta:2")
    assert page.title.endswith(f"port 1 → {chosen}")
    page.open(address="#show=<img src=x>%")
    assert page.title == "Nothing matches"


def test_a_host_with_eight_rails_has_a_view_of_its_own(page):
    page.open_dump(map_fabrics.rails())
    page.search("gpu03")
    assert page.title == "gpu03" and page.texts("dd") == ["host", "8", "8, 3,200 Gb/s in all"]
    assert page.texts("td:nth-child(1) button") == [f"mlx5_{n}" for n in range(8)]
    far_ends = [f"rail{n} port 19 (socket 10/1)" for n in range(8)]
    assert page.texts("td:nth-child(2) button") == far_ends
    assert len(page.places_of("gpu03")) == 8 and page.is_in_view("gpu03")
    page.driver.refresh()
    assert page.title == "gpu03"
    assert page.route("gpu03 mlx5_5", "gpu01") == ["gpu03 mlx5_5", "rail5", "gpu01 mlx5_5"]
    page.click_on("gpu03 mlx5_5")
    assert page.texts("dd button") == ["gpu03"]


@pytest.mark.parametrize(
    ("dump", "ports"),
    [
        (map_fabrics.ring(5), ["mlx5_0", "mlx5_1"]),
        (map_fabrics.mesh(), ["mlx5_0:1", "mlx5_0:2", "mlx5_1:1", "mlx5_1:2"]),
    ],
    ids=["ring", "mesh"],
)
def test_hosts_with_two_cards_and_no_switch_are_one_box_with_labelled_ports(page, dump, ports):
    page.open_dump(dump)
    painted = page.painted_text()
    hosts = {text: at for text, *at in painted if text.startswith("host")}
    labels = {host: [] for host in hosts}
    for text, *at in painted:
        if text not in hosts:
            labels[min(hosts, key=lambda host, at=at: math.dist(hosts[host], at))].append(text)
    assert {host: sorted(own) for host, own in labels.items()} == {
        f"host{n}": ports for n in range(1, 6)
    }
    if len(ports) == 2:
        assert list(hosts) == ["host1", "host3", "host5", "host2", "host4"]
    page.click(*hosts["host3"])
    assert page.title == "host3" and len(page.texts("tr")) == len(ports)


def test_no_port_label_of_a_mesh_lies_on_another_cable(page, weft):
    page.open("--from", weft.shape("host-mesh 4"))
    covered = page.script(
        """const { drawing } = page, { pen } = drawing;
        pen.resetTransform();
        pen.lineWidth = 16;
        return drawing.portLabels().map(({ x, y, width }) => drawing.cables.filter((cable) => {
          pen.beginPath();
          drawing.traceCable(cable);
          return [-2, -1, 0, 1, 2].some((at) => pen.isPointInStroke(x + at * (width / 4 - 4), y));
        }).length);"""
    )
    assert covered == [1] * 12


def test_the_keys_work_after_a_search(page):
    page.open_dump(map_fabrics.rails())
    page.type("/", "rail3", Keys.ENTER, "0")
    assert (page.title, page.zoom) == ("rail3", 1)
    page.type("+")
    assert page.zoom > 1
    page.type("/", "rail", Keys.DOWN, Keys.DOWN, Keys.DOWN, Keys.UP, Keys.ENTER)
    assert page.title == "rail1"
    page.type("/", "rail", Keys.ESCAPE, "+")
    assert page.title == "Overview" and page.zoom > 1


def test_what_is_selected_comes_into_view_and_the_overview_shows_everything(page, weft):
    page.driver.execute_cdp_cmd(
        "Emulation.setDeviceMetricsOverride",
        {"width": 1000, "height": 450, "deviceScaleFactor": 1, "mobile": False},
    )
    try:
        page.open("--from", weft.shape("fat2 12 2 26"))
        assert not page.is_in_view("node00312")
        page.type("/", "00312")
        assert page.is_in_view("node00312") and not page.is_in_view("leaf1")
        page.search("spine1")
        assert page.is_in_view("spine1")
        page.search("node00026")
        page.press("‹ Overview")
        assert page.zoom == 1 and page.is_in_view("spine1")
        page.pinch(100, 200)
        assert page.zoom == pytest.approx(2, rel=0.02) and page.title == "Overview"
    finally:
        page.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_a_finding_lists_both_ends_of_all_its_cables(page):
    page.open_dump(map_fabrics.star([f"n{n} mlx5_0" for n in range(1, 121)], narrow=32))
    page.find(".finding.warning button").click()
    page.driver.refresh()
    cables = [set(text.split(" <-> ")) for text in page.texts(".nodes button")]
    assert len(cables) == 32
    assert all({f"n{n} mlx5_0", f"switch1 port {n}"} in cables for n in range(1, 33))
    assert page.texts("#legend li")[-2:] == ["32 with a warning", "0 with an error"]


def test_advice_shows_a_real_command_and_the_legend_counts_an_amber_switch(page):
    dump = map_fabrics.dual_port()
    del dump.nodes[0].cables[11], dump.nodes[4].cables[1]
    page.open_dump(dump)
    assert "`" not in page.texts("#panel")[0]
    assert page.texts(".finding code") == ["weft links --all leaf1"]
    assert "1 with a warning" in page.texts("#legend li")


def test_aggregation_nodes_are_not_hosts(page):
    page.open_dump(map_fabrics.rails())
    assert page.texts("summary")[-2:] == ["Hosts (4)", "Aggregation nodes (8)"]
    assert page.texts("#summary")[0].startswith("4 hosts with 32 adapters")
    assert page.texts("#legend li")[0] == "40 NDR"
    page.search("0x0002c90300000030")
    assert page.title == "aggregation node 0x0002c90300000030"
    assert page.texts("dd")[0] == "aggregation node, inside a switch"


def test_the_cable_of_a_host_can_be_clicked(page):
    page.open_dump(map_fabrics.rails())
    leaf, host = page.place_of("rail2"), page.place_of("gpu01 mlx5_2")
    spot = leaf["x"], (leaf["y"] + host["y"]) / 2
    page.click(*spot)
    assert page.title == "4 cables"
    page.press("rail2 port 18")
    assert page.texts("dd")[:2] == ["rail2 port 18 (socket 9/2)", "gpu02 mlx5_2"]
    page.escape()
    page.click_on("gpu03 mlx5_2")
    page.click(*spot)
    assert page.texts("dd")[:2] == ["gpu03 mlx5_2", "rail2 port 19 (socket 10/1)"]


def test_a_long_name_is_whole_at_full_zoom(page):
    name = "W" * 40 + ".cluster.example mlx5_0"
    page.open_dump(map_fabrics.star([name] + [f"n{n} mlx5_0" for n in range(30)]))
    assert name not in [text for text, *_ in page.painted_text()]
    page.search(name)
    page.type("+" * 5)
    assert name in [text for text, *_ in page.painted_text()]


def test_the_page_says_when_and_from_what_it_was_made(page, weft):
    dump = weft.shape("star 2")
    os.utime(dump, (1e9, 1e9))
    page.open("--from", dump.name)
    form = r"Made (.*) UTC from star_2.net \(saved 2001-09-09 01:46:40 UTC\)"
    made = datetime.fromisoformat(re.fullmatch(form, page.texts("#made")[0])[1] + "+00:00")
    assert datetime(2024, 1, 1, tzinfo=timezone.utc) < made <= datetime.now(timezone.utc)


@pytest.mark.shared
def test_a_real_fabric_draws_every_adapter_that_it_counts(page):
    page.open("--from", SHARED / "fabrics/fat-tree-ndr-582.net")
    assert page.script("return page.view.chips.size") == 542
    assert "542" in page.texts("#summary")[0] and "582" not in page.texts("#summary")[0]
    assert "Aggregation nodes (40)" in page.texts("summary")
