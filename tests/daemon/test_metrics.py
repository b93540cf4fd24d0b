"""The Prometheus page, and its HTTP server."""

import gzip
import re
import socket
import subprocess
import urllib.error

import pytest

from tests.common import ROOT, wait_for
from tests.daemon.bed import free_port, page_with, scrape, stop

COUNTERS = "weft_port_answers"


@pytest.fixture
def port():
    return free_port()


def sample_every(host, interval):
    host.config.write_text(f'[monitoring]\ninterval = "{interval}"\n')


def saturate_a_counter(subnet):
    subnet.console("counter-width node00002 32")
    subnet.console("counter node00002:1 PortXmitWait 4294967295")


def answer_to(port, request):
    with socket.create_connection(("127.0.0.1", port), timeout=20) as client:
        client.sendall(request)
        return client.makefile("rb").read()


def names_in(port, query=""):
    with scrape(port, f"metrics?{query}") as reply:
        return set(re.findall(r"^\w+", reply.read().decode(), re.MULTILINE))


def values(page, name, *labels):
    lines = [line for line in page.splitlines() if line.startswith(name + "{")]
    return [line.rpartition(" ")[2] for line in lines if all(label in line for label in labels)]


def port_lines(page):
    return [line for line in page.splitlines() if line.startswith("weft_port_")]


def assert_promtool_accepts(page):
    done = subprocess.run(["promtool", "check", "metrics"], input=page, text=True, check=False)
    assert done.returncode == 0


def test_a_silent_host_and_a_stuck_counter_spoil_nothing_else(simulate, host_on, port):
    subnet = simulate("star 4")
    subnet.console("counter node00001:1 SymbolErrorCounter 77")
    subnet.console("counter node00001:1 PortXmitData 5000000000")
    saturate_a_counter(subnet)
    host = host_on(subnet)
    sample_every(host, "200ms")
    host.serve("--metrics", str(port))
    subnet.console("manner node00004 silent")

    page = page_with(port, 'weft_sample_silent_ports{subnet="sim0:1"} 1')
    assert values(page, "weft_sm_state", 'state="master"') == ["1"]
    assert values(page, "weft_port_answers", 'node="node') == ["1", "1", "1", "0"]
    assert values(page, "weft_port_link_info", 'peer="node00004') == ["1"]
    assert values(page, "weft_port_symbol_errors_total", 'node="node00001') == ["77"]
    assert values(page, "weft_port_transmit_bytes_total", 'node="node00001') == ["20000000000"]
    assert values(page, "weft_port_transmit_wait_total", 'node="node00002') == []
    assert values(page, "weft_port_counter_saturated", 'counter="transmit_wait"') == ["1"]


def test_a_scrape_asks_the_fabric_nothing_but_knows_the_links_of_now(subnet, host, port):
    def performance_packets():
        counts = subnet.figures()
        return counts["packets"] - 2 * (counts["gets"] + counts["sets"])

    sample_every(host, "3600s")
    host.serve("--metrics", str(port))
    page_with(port, COUNTERS)
    subnet.console("counter node00001:1 SymbolErrorCounter 77")
    before = performance_packets()
    wait_for(lambda: float(values(page_with(port), "weft_sample_age_seconds")[0]) > 1.2, "age")
    assert performance_packets() - before < 4  # an SMP may be under way; a reading takes over 32
    assert values(page_with(port), "weft_port_symbol_errors_total", 'node="node00001') == ["0"]

    subnet.console("pull leaf1:2")
    page = page_with(port, 'weft_fabric_links{subnet="sim0:1"} 7')
    assert values(page, "weft_port_state", 'node="leaf1"', 'port="2"') == ["1"]


def test_counters_are_served_only_while_they_are_sampled(subnet, host, host_on, port):
    other, others_port = host_on(subnet, "node00003"), free_port()
    host.serve("--metrics", str(port))
    other.serve("--metrics", str(others_port), state="standby")
    page_with(port, COUNTERS)
    assert port_lines(page_with(others_port)) == []

    host.wait_for_standbys(1)
    assert host.weft("handover").returncode == 0
    page_with(others_port, COUNTERS)
    assert port_lines(page_with(port)) == []

    sample_every(other, "0s")
    other.weft("reload")
    wait_for(lambda: COUNTERS not in page_with(others_port, "weft_port_state"), "no counters")


def test_a_page_of_many_pieces_is_the_same_compressed_and_as_the_tool_prints_it(
    simulate, host_on, port
):
    host = host_on(simulate("fat2 16 16 16"))
    sample_every(host, "3600s")
    host.serve("--metrics", str(port))
    plain = page_with(port, COUNTERS)
    assert port_lines(plain) == port_lines(host.weft("counters", "--prometheus").stdout)
    assert len("".join(line for line in port_lines(plain) if "link_info" in line)) > 96 << 10

    request = b"GET /metrics HTTP/1.1\r\nAccept-Encoding: %b\r\n\r\n"
    for accepted in b"gzip", b"br, GZIP;q=0.5":
        header, _, body = answer_to(port, request % accepted).partition(b"\r\n\r\n")
        assert b"Content-Encoding: gzip\r\nContent-Length: %d\r\n" % len(body) in header
        assert len(body) < len(plain) / 10
        assert port_lines(gzip.decompress(body).decode()) == port_lines(plain)
    for accepted in b"identity", b"gzip;q=0", b"br, gzip; q=0.000":
        assert COUNTERS.encode() in answer_to(port, request % accepted)


def test_two_subnets_share_each_heading(simulate, host_on, port):
    host = host_on(simulate("host-ring 3"))
    host.start("--metrics", str(port))
    host.wait_for_states("master", "master")
    page = page_with(port, *(f'{COUNTERS}{{subnet="sim0:{number}"' for number in (1, 2)))
    assert_promtool_accepts(page)


def test_the_groups_divide_the_metrics_as_the_manual_says(subnet, host, port):
    saturate_a_counter(subnet)
    host.serve("--metrics", str(port))
    page_with(port, COUNTERS)
    served = names_in(port)
    assert set(re.findall(r"weft_\w+", (ROOT / "packaging/weft-alerts.yml").read_text())) <= served

    manual, groups = (ROOT / "docs/metrics.md").read_text(), {}
    for group, names in re.findall(r"^\| `(\w+)` \|(.*?)\|", manual, re.MULTILINE):
        groups.setdefault(group, set()).update(re.findall(r"weft_\w+", names))
    for group, names in re.findall(r"in\s`(errors|traffic)` are ([^.]*)", manual):
        counters = re.findall(r"`(\w+)`", names)
        groups.setdefault(group, set()).update(f"weft_port_{name}_total" for name in counters)
    assert sorted(name for names in groups.values() for name in names) == sorted(served)
    for group, names in groups.items():
        assert names_in(port, f"collect[]={group}") == names
        assert names_in(port, f"exclude%5B%5D={group}") == served - names
    assert names_in(port, "collect%5b%5d=SA&x=%&collect[]=links") == groups["sa"] | groups["links"]
    assert names_in(port, "collect[]=sa&exclude[]=sa") == set()

    refusal = answer_to(port, b"GET /metrics?collect[]=cpu%0a HTTP/1.1\r\n\r\n").decode()
    assert refusal.startswith("HTTP/1.1 400 ") and r"'cpu\x0a'" in refusal
    assert all(group in refusal for group in groups)


def test_a_bare_port_means_loopback_and_only_metrics_are_served(host, port):
    host.serve("--metrics", str(port))
    with open("/proc/net/tcp") as table:
        bound = [row.split()[1] for row in table if row.split()[1].endswith(f":{port:04X}")]
    assert bound == [f"0100007F:{port:04X}"]
    with pytest.raises(urllib.error.HTTPError, match="404"):
        scrape(port, "other")


def test_http_answers_and_limits(host, port):
    host.serve("--metrics", str(port))
    assert answer_to(port, b"POST /metrics HTTP/1.1\r\n\r\n") == (
        b"HTTP/1.1 404 Not Found\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
        b"Content-Length: 29\r\nConnection: close\r\n\r\nOnly GET /metrics is served.\n"
    )
    assert answer_to(port, b"GET /metrics?a=b HTTP/1.0\r\n\r\n").startswith(b"HTTP/1.1 200 OK\r\n")
    assert answer_to(port, b"nonsense\r\n\r\n").startswith(b"HTTP/1.1 404 ")
    assert answer_to(port, b"x" * 8192).startswith(b"HTTP/1.1 431 ")


def test_scrapers_that_send_or_read_nothing_lock_nobody_out(simulate, host_on, port):
    host = host_on(simulate("fat2 16 16 16"))
    daemon = host.serve("--metrics", str(port))
    whole = port_lines(page_with(port, COUNTERS))

    idle = [socket.create_connection(("127.0.0.1", port), timeout=20) for _ in range(40)]
    assert port_lines(page_with(port)) == whole
    assert idle[0].recv(100).startswith(b"HTTP/1.1 503 ")
    for _ in range(40):
        idle.append(socket.socket())
        # With small segments the kernel buffers little, and cannot take the whole page.
        idle[-1].setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
        idle[-1].setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        idle[-1].settimeout(20)
        idle[-1].connect(("127.0.0.1", port))
        idle[-1].sendall(b"GET /metrics HTTP/1.1\r\n\r\n")
        assert idle[-1].recv(100).startswith(b"HTTP/1.1 200 ")
    assert port_lines(page_with(port)) == whole
    assert len(idle[40].makefile("rb").read()) < len("".join(whole))  # it had to make room
    assert stop(daemon) == 0
    for client in idle:
        client.close()
