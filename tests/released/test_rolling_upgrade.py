"""A rolling upgrade from the last release, and back, changes no LID and drops no link.

The release is built from git into the build folder, unless WEFT_RELEASED_BIN names the folder that
has its weftd.
"""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.common import BUILD, WEFTD, wait_until
from tests.daemon.bed import stop

RELEASE = "887e699"
NODES = ["leaf1", "leaf2", "spine1", "spine2", *(f"node0000{number}" for number in range(1, 5))]
CONFIG = """
[subnet]
lmc = 1

[[partition]]
pkey = 0x7fff
ipoib = true
full = ["all"]

[[partition]]
name = "storage"
pkey = 0x0002
full = ["name:node0000[23]"]
"""


@pytest.fixture(scope="module")
def released_weftd():
    if folder := os.environ.get("WEFT_RELEASED_BIN"):
        return Path(folder).resolve() / "weftd"
    source = BUILD / f"released-{RELEASE}"
    weftd = source / "build/bin/weftd"
    if not weftd.exists():
        source.mkdir(exist_ok=True)
        root = Path(__file__).parents[2]
        archive = subprocess.check_output(["git", "-C", root, "archive", RELEASE])
        subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
        configure = ["-G", "Ninja", "-DWEFT_TESTS=OFF", "-DCMAKE_BUILD_TYPE=None"]
        subprocess.run(["cmake", "-S", source, "-B", source / "build", *configure], check=True)
        subprocess.run(["cmake", "--build", source / "build", "-t", "bin/weftd"], check=True)
    return weftd


@pytest.mark.slow
@pytest.mark.parametrize("priority", ["0", "5"])
@pytest.mark.parametrize("master_first", [False, True])
def test_up_and_down_again(released_weftd, subnet, host_on, priority, master_first):
    hosts = {name: host_on(subnet, name) for name in ("node00001", "node00004")}
    daemons = {}

    def why_not_settled():
        subnets = [one for name in daemons for one in hosts[name].ask("status").get("subnets", [])]
        found = sorted((one["state"], one["health"]) for one in subnets)
        wanted = [("master", "up"), ("standby", "up")][: len(daemons)]
        return "" if found == wanted else str(found)

    def run(name, weftd):
        if name in daemons:
            assert stop(daemons.pop(name)) == 0
            wait_until(why_not_settled)
        host = hosts[name]
        flags = host.command("--priority", priority if name == "node00001" else "0")[1:]
        daemons[name] = host.spawn(weftd, *flags, output=host.log)
        wait_until(why_not_settled)

    for name, host in hosts.items():
        host.config.write_text(CONFIG)
        run(name, released_weftd)
    lids = {node: subnet.lid(node) for node in NODES}
    subnet.console("clear")

    for weftd in WEFTD, released_weftd:
        for name in list(hosts)[:: 1 if master_first else -1]:
            run(name, weftd)
            assert {node: subnet.lid(node) for node in NODES} == lids
            wait_until(lambda: any(host.weft("status").returncode for host in hosts.values()))

    # A link that had dropped would have been made Active again, at its switch port too.
    writes = subnet.console("writes").splitlines()
    cabled = re.compile(r"(leaf|spine).*: attribute 0x15 modifier 0x(80*)?[1-9] .*changed")
    assert not list(filter(cabled.match, writes))
    assert any("attribute 0x15" in write for write in writes), "no SM LID was ever written"
    for host in hosts.values():
        codes = {event["code"] for event in host.ask("events")["events"]}
        assert not codes & {"link-down", "link-bounced", "state-damaged", "partitions-withheld"}
        [file] = host.state.glob("0x*.json")
        leases = {one["guid"]: str(one["lid"]) for one in json.loads(file.read_text())["leases"]}
        assert leases == {subnet.guid(node): lid for node, lid in lids.items()}

    # A drop would have been seen.
    subnet.console("pull node00002:1")
    subnet.console("plug node00002:1")
    wait_until(lambda: not any(map(cabled.match, subnet.console("writes").splitlines())))
