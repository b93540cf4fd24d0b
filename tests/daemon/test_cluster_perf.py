"""`weft perf --all` orders a test on each cable of a cluster. The simulator moves no data, so the
servers here only tell their ports, and note their orders."""

import json
import socketserver
import threading
from contextlib import ExitStack

from tests.daemon.bed import free_port
from tests.daemon.cluster_bed import Cabling


def port_of(end, active):
    gid = {"prefix": 0xFE80 << 48, "interface_id": end.guid + end.port}
    link = {"generation": 3, "lanes": 16}
    return {
        **{"adapter": f"mlx5_{end.card}", "number": end.port, "transport": 0, "active": active},
        **{"holds_address": False, "atomics": False, "needs_global_route": False, "reads": 1},
        **{"lid": 1, "sm_lid": 1, "mtu": 5, "rate": 100000, "pkeys": [0xFFFF]},
        "slot": {"running": link, "supported": link},
        "gids": [{"index": 0, "gid": gid, "roce_version": 0}],
    }


def server_on(name, tcp_port, ports, orders):
    class Handler(socketserver.StreamRequestHandler):
        def send(self, kind, **body):
            self.wfile.write(json.dumps({"type": kind, "body": body, "weft_perf": 1}).encode())
            self.wfile.write(b"\n")

        def handle(self):
            host = {"name": name, "address": {"prefix": 0, "interface_id": 0}, "ports": ports}
            self.send("hello", host=host, challenge="c", knows_rails=True)
            message = json.loads(self.rfile.readline())
            if message["type"] == "order":
                rail = message["body"]["wishes"]["rail"]
                near, far = (tuple(rail[side].values()) for side in ("client", "server"))
                orders.append(((name, *near), (message["body"]["target"].split(":")[0], *far)))
                self.send("problem", code="busy", place=name, fault="moves no data", cure="")

    return socketserver.TCPServer((name, tcp_port), Handler)


def test_each_cable_is_ordered_both_ways_and_a_lost_one_is_named(cluster_of):
    # The resolver reads such a name as 127.0.0.N, without asking anybody.
    cabling = Cabling(4, [(0, 1), (1, 2), (2, 3), (3, 0)], seed=2, stem="0x7f.")
    cluster = cluster_of(cabling)
    cluster.wait_until_whole()
    lost, *cables = cabling.cables
    cluster.pull(lost[0])
    cluster.wait_for(f"cable-lost {lost[0].name} <-> {lost[1].name}")
    host, tcp_port, orders = cluster.hosts[cabling.hosts[0]], free_port(), []
    host.environment["WEFT_PERF_TOKEN"] = "a token that is long enough"

    with ExitStack() as servers:
        for name, ends in cabling.ends.items():
            ports = [port_of(end, any(end in cable for cable in cables)) for end in ends]
            server = servers.enter_context(server_on(name, tcp_port, ports, orders))
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            servers.callback(server.shutdown)
        report = host.ask("perf", "--all", "--tcp-port", str(tcp_port))

    wanted = [tuple((e.host, f"mlx5_{e.card}", e.port) for e in cable) for cable in cables]
    assert sorted(orders) == sorted(wanted + [cable[::-1] for cable in wanted]), report
    assert [(one["code"], one["place"]) for one in report["problems"]] == [
        ("dead-rail", f"{lost[0].name} <-> {lost[1].name}")
    ]
