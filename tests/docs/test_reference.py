"""The manual has all that the programs have, and nothing that they lack.

The config's keys and their defaults are checked by tests/unit/config.
"""

import json
import re
import subprocess

import pytest

from tests.common import ROOT, WEFT
from tests.docs.pages import PAGES, prose_of, quoted_in
from tests.ibsim.bed import missing_programs


DOCS = ROOT / "docs"
each_page = pytest.mark.parametrize("page", PAGES, ids=[page.name for page in PAGES])

# Between them, they print every part of each document that a simulated subnet can give.
REPORTS = """devices; hosts; switches; links --all; topology; doctor; diff before.net
    hosts --by-host; hosts --rails; cables; switches --health
    status; sms; events; groups; partitions; path node00001 node00005; sweep; reload --dry-run
    route --without spine1; route --weak-points; route --host-order; config show /dev/null
    ping node00005 -c 1; reach; trace node00001 node00005; counters -i 10ms; counters leaf1 --reset
    port leaf1:6; port node00002; port leaf1:6 --enable; hosts nobody"""


def flags_of(command) -> set[str]:
    return {name for option in command.options for name in option.names}


def anchors_in(page) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^-\w ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def fields_in(value) -> set[str]:
    if isinstance(value, dict):
        return set(value) | fields_in(list(value.values()))
    return set().union(*map(fields_in, value)) if isinstance(value, list) else set()


@each_page
def test_every_relative_link_leads_somewhere(page):
    def is_broken(link: str) -> bool:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return not target.exists() or bool(anchor) and anchor not in anchors_in(target)

    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose_of(page))
    assert list(filter(is_broken, links)) == []


def test_every_command_is_in_the_manual_and_its_json_in_the_reference(commands):
    manual = " ".join(page.read_text() for page in PAGES)
    assert [name for name in commands if not re.search(rf"{name}\b", manual)] == []
    reporting = {name for name, command in commands.items() if "--json" in flags_of(command)}
    assert reporting - set(quoted_in(DOCS / "json.md")) == set()


def test_every_flag_of_the_daemon_is_in_the_reference(commands):
    listed = set(" ".join(quoted_in(DOCS / "daemon.md")).split())
    assert flags_of(commands["weftd"]) - listed <= {"-h"}


def test_every_json_field_is_in_the_reference(tmp_path):
    if missing := missing_programs():
        pytest.skip(f"not installed: {', '.join(missing)}")
    reports = [words.strip() for words in re.split("[;\n]", REPORTS)]
    script = ["weft topology >before.net", "weft lab pull leaf1:5"]
    script += [f"weft {words} --json >{number}.json" for number, words in enumerate(reports)]
    subprocess.run([WEFT, "lab", "--", "sh", "-c", "\n".join(script)], cwd=tmp_path, check=False)

    pages = "json.md", "daemon.md", "metrics.md"
    listed = {word for page in pages for word in quoted_in(DOCS / page)}
    unlisted = {
        words: fields_in(json.loads((tmp_path / f"{number}.json").read_text())) - listed
        for number, words in enumerate(reports)
    }
    assert {words: fields for words, fields in unlisted.items() if fields} == {}
