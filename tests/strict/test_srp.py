"""weft srp, judged by ibsrpdm."""

import json

import pytest


@pytest.mark.parametrize("manager", ["weftd", "opensm"])
def test_connection_strings_are_those_of_ibsrpdm(simulate, tmp_path, manager):
    subnet = simulate("fat2 2 2 2")
    subnet.console("srp node00003 0xabc")
    subnet.console("srp node00004 1 2 3 4 5 6")  # more than one packet holds
    partitions = tmp_path / "partitions.conf"
    members = ", ".join(subnet.guid(f"node0000{number}") + "=full" for number in (2, 3, 4))
    partitions.write_text(f"Default=0x7fff : ALL=full; storage=0x0005 : {members};")
    subnet.bring_up(manager, "--partitions" if manager == "weftd" else "--Pconfig", partitions)

    ours = subnet.run("weft", "srp", "-c", host="node00002").stdout

    assert ours == subnet.run("ibsrpdm", "-c", host="node00002").stdout
    assert len(ours.splitlines()) == 14 and ours.count("pkey=8005") == 7
    targets = json.loads(subnet.run("weft", "srp", "--json", host="node00002").stdout)["targets"]
    assert [target["connection"] for target in targets] == ours.splitlines()

    outsider = subnet.run("weft", "srp", "-c", host="node00001").stdout
    assert outsider.splitlines() == [line for line in ours.splitlines() if "pkey=ffff" in line]
