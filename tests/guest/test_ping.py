"""weft ping and weft doctor through Linux's own ib_umad, beside ibping."""


def managed_pair(cluster, **options):
    near, far = cluster.hosts(**options)
    near.start("weftd")
    far.wait_for_master(near)
    near.wait_for_state("Active")
    return near, far


def test_weft_ping_and_ibping_answer_each_other(cluster):
    near, far = managed_pair(cluster)
    lid = far.lid()
    assert near.run(f"weft ping -c 1 -t 20 --json -L {lid}").json()["received"] == 1
    unserved = near.attempt(f"weft ping --ibping -c 1 -t 20 {lid}")
    assert unserved.status == 1 and "no ibping server" in unserved.out

    theirs = far.start("ibping -S")
    near.until(f"weft ping --ibping -c 1 {lid}")
    flood = near.run(f"weft ping --ibping -f -c 20 -t 20 --json -G {far.guid()}").json()
    assert flood["received"] == 20 and flood["host"].startswith(far.name)
    theirs.stop()

    ours = far.start("weft ping --server")
    ours.wait_for("answering")
    pongs = near.run(f"ibping -c 1 -t 20000 -L {lid}").out
    assert f"Pong from {far.name}" in pongs and "1 received" in pongs
    assert ours.stop().status == 0


def test_the_doctor_sees_ipoib_and_an_address_names_its_port(cluster):
    near, far = managed_pair(cluster, ipoib=True)
    for host in near, far:
        host.bring_up()
    near.wait_for_ping(far.address())
    assert near.run("weft doctor --json").json()["healthy"]
    assert near.run(f"weft ping -c 1 -t 20 --json {far.address()}").json()["lid"] == far.lid()

    near.run("ip link set ib0 down")
    findings = near.attempt("weft doctor --local --json").json()["findings"]
    assert [(one["code"], one["place"]) for one in findings] == [("ipoib-down", "ib0")]


def test_without_the_right_to_open_the_port_only_the_local_check_runs(cluster):
    near, _ = managed_pair(cluster)
    near.run("chmod 600 /dev/infiniband/umad*")
    nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups"
    assert "No problems found" in near.run(f"{nobody} weft doctor --local").out
    findings = near.attempt(f"{nobody} weft doctor --json").json()["findings"]
    assert [one["code"] for one in findings] == ["no-permission"]
