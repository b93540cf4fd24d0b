"""The HTML map, in a real browser."""

import re

import pytest

pytest.importorskip("selenium")

from selenium.webdriver import ActionChains, Keys

from tests.cli import browser
from tests.cli.conftest import HOSTILE


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if not browser.is_installed():
        pytest.skip("chromium and chromedriver are not installed")
    with browser.start(tmp_path_factory.mktemp("profile")) as driver:
        yield driver


class Map:
    def __init__(self, driver, weft):
        self.driver, self.weft = driver, weft

    def open(self, *source):
        if source:
            self.weft("topology", "-o", "map.html", *source)
        self.driver.get((self.weft.folder / "map.html").as_uri())

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def search(self, words):
        self.find("#search").send_keys(words, Keys.ENTER)

    def press(self, label):
        self.driver.find_element("xpath", f"//button[starts-with(., '{label}')]").click()

    def place_of(self, name):
        return self.driver.execute_script(
            "const [shape] = page.drawing.shapesOf(page.fabric.search(arguments[0])[0]);"
            "return page.drawing.rectOf(shape);",
            name,
        )

    def click(self, x, y):
        canvas = self.find("#map")
        offset = x - canvas.size["width"] / 2, y - canvas.size["height"] / 2
        ActionChains(self.driver, 0).move_to_element_with_offset(canvas, *offset).click().perform()

    def route(self, source, destination):
        self.search(source)
        self.press("Route from here")
        self.search(destination)
        return [hop.text for hop in self.driver.find_elements("css selector", ".hops button")]

    def colour_at(self, x, y):
        return self.driver.execute_script(
            "page.drawing.paint();"
            "return [...page.drawing.pen.getImageData(arguments[0], arguments[1], 1, 1).data];",
            x,
            y,
        )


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
