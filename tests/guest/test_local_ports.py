"""The host's own devices, as the real kernel shows them and takes them away."""

import re


def test_weftd_serves_the_port_again_after_its_driver_is_reloaded(cluster):
    near, far = hosts = cluster.hosts()
    daemon = near.start("weftd")
    far.wait_for_master(near)
    lid = far.lid()

    cluster.machine.unload("softib")
    daemon.wait_for("has gone")
    cluster.load_drivers(hosts)

    far.wait_for_master(near)
    assert far.lid() == lid
    assert daemon.stop().status == 0


def test_devices_agrees_with_ibv_devinfo_on_roce_and_iwarp(machine, lan):
    for station, transport in (lan.roce()[0], "InfiniBand"), (lan.iwarp()[0], "iWARP"):
        [device] = machine.run(f"weft devices {station.adapter} --json").json()["devices"]
        [port] = device["ports"]
        devinfo = machine.run(f"ibv_devinfo -v -d {station.adapter}").out
        facts = dict(re.findall(r"^\s*(\w+):\s+(.+)$", devinfo, re.M))

        assert device["transport"] == transport == facts["transport"].split()[0]
        assert device["node_guid"] == "0x" + facts["node_guid"].replace(":", "")
        assert device["verbs"]["max_qp"] == int(facts["max_qp"])
        assert (port["link_layer"], port["state"]) == (facts["link_layer"], "Active")
        assert port["active_mtu"] == int(facts["active_mtu"].split()[0])
        assert port["netdevs"] == [station.interface]


def test_devices_shows_the_roce_version_of_each_gid_and_of_rdma_cm(machine, lan):
    station = lan.roce()[0]
    shown = machine.run(f"weft devices {station.adapter}").out
    assert f"::ffff:{station.address} (RoCE v2 on {station.interface})" in shown
    assert re.search("rdma_cm uses +RoCE v2", shown)


def test_devices_names_the_ipoib_interface_of_each_port(cluster):
    near, _ = cluster.hosts(ports=2, ipoib=True)
    [device] = near.run("weft devices --json").json()["devices"]
    assert [port["netdevs"] for port in device["ports"]] == [["ib0"], ["ib1"]]
