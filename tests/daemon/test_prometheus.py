"""Prometheus scrapes a weftd, loads the alert rules, and answers the dashboard's queries."""

import json
import re
import urllib.error
from string import Template
from urllib.parse import urlencode

from tests.common import ROOT, wait_until
from tests.daemon.bed import free_port, scrape

DASHBOARD = json.loads((ROOT / "packaging/weft-dashboard.json").read_text())
RISING = """SymbolErrorCounter PortRcvErrors LinkDownedCounter LinkErrorRecoveryCounter
    PortXmitDiscards PortXmitWait PortXmitData""".split()


def start_prometheus(host, target):
    """Returns a function that gives the result of a query."""
    job = {"static_configs": [{"targets": [f"127.0.0.1:{target}"]}]}
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(ROOT / "packaging/weft-alerts.yml")],
        "scrape_configs": [
            job | {"job_name": "weft"},
            job | {"job_name": "few", "params": {"collect[]": ["sa", "fabric"]}},
        ],
    }
    (host.folder / "prometheus.yml").write_text(json.dumps(config))
    port = free_port()
    flags = f"--web.listen-address=127.0.0.1:{port}", "--config.file=prometheus.yml"
    command = "env", "-u", "LD_PRELOAD", "prometheus", *flags, "--storage.tsdb.path=tsdb"
    host.spawn(*command, output=host.folder / "prometheus.log")

    def query(expression):
        try:
            with scrape(port, "api/v1/query?" + urlencode({"query": expression})) as reply:
                return json.load(reply)["data"]["result"]
        except urllib.error.URLError as error:
            assert getattr(error, "code", 503) == 503, expression  # it is still starting
            return []

    return query


def dashboard_queries():
    """Those of the panels and of the variables, with the values that Grafana would start with."""
    values, queries = {"job": "weft"}, []
    for variable in DASHBOARD["templating"]["list"]:
        if "current" in variable:
            values[variable["name"]] = variable.get("allValue", variable["current"]["value"])
        if variable["type"] == "query":
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            queries.append(f'label_replace({series}, "found", "yes", "{label}", ".+")')
            queries[-1] += ' and on (found) label_replace(vector(1), "found", "yes", "", "")'
    for panel in DASHBOARD["panels"]:
        assert "panels" not in panel and (panel["type"] == "row" or panel["targets"])
        queries += [target["expr"] for target in panel.get("targets", [])]
    return [Template(query).substitute(values) for query in queries]


def test_every_query_of_the_dashboard_has_data_and_a_fault_reaches_its_alert(subnet, host):
    port = free_port()
    host.config.write_text('[monitoring]\ninterval = "200ms"\n')
    for place in "leaf2:1", "leaf2:2":
        subnet.console(f"counter {place} PortRcvErrors 7")
    subnet.console("counter-width leaf2 32")
    subnet.console("counter leaf2:1 SymbolErrorCounter 65535")
    host.serve("--metrics", str(port))
    for counter in RISING:
        subnet.console(f"counter-rate leaf1:2 {counter} 2")
    query = start_prometheus(host, port)

    wait_until(lambda: not query('count(up == 1) == 2 and on () weft_sa_groups{job="few"}'), 60)
    assert query('weft_port_state{job="few"}') == []
    queries = dashboard_queries()
    wait_until(lambda: [expression for expression in queries if not query(expression)])
    wait_until(lambda: not query('ALERTS{alertname="WeftFinding", code="link-flapping"}'))

    # The command that an alert advises clears its own port, and no other.
    [stuck] = query('ALERTS{alertname="WeftErrorCounterStuck"}')
    assert host.weft("counters", "{guid}:{port}".format(**stuck["metric"]), "--reset").stdout
    errors = 'weft_port_receive_errors_total{node="leaf2", port=~"1|2"}'
    wait_until(lambda: [one["value"][1] for one in query(errors)] != ["0", "7"])
