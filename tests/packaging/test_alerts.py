"""promtool runs every alert rule on series that must make it fire, and on some that must not."""

import json
import re
import subprocess
from typing import NamedTuple

import pytest

from tests.common import ROOT

RULES = ROOT / "packaging/weft-alerts.yml"
HOST = {"job": "weft", "instance": "sm1"}
SUBNET = HOST | {"subnet": "ib:1"}
PORT = SUBNET | {"node": "leaf1", "guid": "0x11", "port": "7"}


class Case(NamedTuple):
    """Each story is series apart by semicolons, with a value a minute. It is judged at minute 30.

    The series have the `labels`, and the alert has the `own` labels too.
    """

    labels: dict[str, str]
    own: dict[str, str]
    summary: str
    firing: list[str]
    quiet: list[str]


WARNING, CRITICAL, INFO = ({"severity": word} for word in ("warning", "critical", "info"))
MASTER = 'weft_sm_state{state="master"}'
ERRORS = {"symbol_errors": 10, "receive_errors": 1, "link_recoveries": 1}

CASES = {
    "WeftDown": Case(
        HOST,
        WARNING,
        "weftd on sm1 does not answer",
        ["up 1x20 0x10"],
        ["up 1x30", "up 1x29 0"],
    ),
    "WeftPortUnserved": Case(
        HOST,
        WARNING,
        "weftd on sm1 cannot manage one of its local ports. Run: weft status",
        ["weft_ports_unserved 1x30"],
        ["weft_ports_unserved 0x30"],
    ),
    "WeftNoMaster": Case(
        SUBNET,
        CRITICAL | {"state": "discovering"},
        "The SM at sm1 ib:1 has no link, or has found no master",
        ['weft_sm_state{state="discovering"} 1x30'],
        [f'weft_sm_state{{state="discovering"}} 0x30; {MASTER} 1x30'],
    ),
    "WeftSubnetDegraded": Case(
        SUBNET,
        WARNING | {"health": "degraded"},
        "The subnet at sm1 ib:1 is degraded. Run: weft status",
        ['weft_subnet_health{health="degraded"} 1x30'],
        ['weft_subnet_health{health="degraded"} 0x30; weft_subnet_health{health="up"} 1x30'],
    ),
    "WeftFinding": Case(
        SUBNET,
        WARNING | {"code": "link-errors"},
        "weftd on sm1 has 2 of the finding link-errors. Run: weft status",
        ['weft_findings{code="link-errors"} 0x20 2x10'],
        ['weft_findings{code="link-errors"} 2x20 0x10'],
    ),
    "WeftNobodyCanTalk": Case(
        SUBNET,
        CRITICAL | {"health": "down"},
        "No two hosts can communicate in the subnet at sm1 ib:1. Run: weft status",
        ['weft_subnet_health{health="down"} 1x30'],
        ['weft_subnet_health{health="down"} 0x30; weft_subnet_health{health="degraded"} 1x30'],
    ),
    "WeftNoStandby": Case(
        SUBNET,
        INFO,
        "The master SM at sm1 ib:1 has no standby that could take over",
        [f"weft_subnet_standbys 0x30; {MASTER} 1x30"],
        [f"weft_subnet_standbys 1x30; {MASTER} 1x30", f"weft_subnet_standbys 0x30; {MASTER} 0x30"],
    ),
    "WeftSmsDiffer": Case(
        SUBNET,
        WARNING,
        "The SMs of the subnet at sm1 ib:1 have different configs. Run: weft sms",
        ["weft_sm_differences 1x30"],
        ["weft_sm_differences 0x30", "weft_sm_differences 0x25 1x5"],
    ),
    "WeftJoinsRefused": Case(
        SUBNET,
        WARNING,
        "Hosts keep failing to join a multicast group. Run on sm1: weft groups",
        ["weft_sa_refused_joins_total 0+5x30"],
        ["weft_sa_refused_joins_total 0x24 500x6"],
    ),
    "WeftMulticastNearlyFull": Case(
        SUBNET,
        WARNING,
        "More than 90% of the MLIDs that the switches can hold are in use",
        ["weft_sa_mlids_used 95x30; weft_sa_mlids_capacity 100x30"],
        ["weft_sa_mlids_used 85x30; weft_sa_mlids_capacity 100x30"],
    ),
    "WeftRequestsDropped": Case(
        SUBNET,
        WARNING,
        "The SA on sm1 is dropping requests",
        ["weft_sa_dropped_total 0+120x30"],
        ["weft_sa_dropped_total 9000+1x30"],
    ),
    "WeftSampleStale": Case(
        SUBNET,
        WARNING,
        "weftd on sm1 is late in reading the counters of ib:1, so new errors go unseen."
        " Run: weft status",
        ["weft_sample_age_seconds 0+60x30; weft_sample_interval_seconds 15x30"],
        ["weft_sample_age_seconds 200x30; weft_sample_interval_seconds 210x30"],
    ),
    "WeftLinkDown": Case(
        PORT,
        WARNING,
        "leaf1 port 7 is no longer Active",
        ["weft_port_state 4x20 1x10"],
        ["weft_port_state 4x30", "weft_port_state 1x30"],
    ),
    "WeftLinkSlower": Case(
        PORT,
        WARNING,
        "leaf1 port 7 runs at a lower rate than it did within the last day. Reseat its cable",
        ["weft_port_rate_bytes_per_second 400x20 25x10"],
        ["weft_port_rate_bytes_per_second 25x20 400x10"],
    ),
    "WeftLinkFlapping": Case(
        PORT,
        WARNING,
        "leaf1 port 7 keeps going down. Replace its cable",
        ["weft_port_link_downed_total 0+1x30"],
        ["weft_port_link_downed_total 50x20 51x10"],
    ),
    "WeftLinkErrors": Case(
        PORT,
        WARNING,
        "leaf1 port 7 has rising error counters. Reseat or replace its cable",
        [f"weft_port_{name}_total 0+{step}x30" for name, step in ERRORS.items()],
        [f"weft_port_{name}_total 200x20 0x10" for name in ERRORS],  # old errors, then cleared
    ),
    "WeftPortSilent": Case(
        PORT,
        WARNING,
        "leaf1 port 7 has a link but does not answer counter queries",
        ["weft_port_answers 0x30"],
        ["weft_port_answers 1x27 0x3"],
    ),
    "WeftErrorCounterStuck": Case(
        PORT,
        INFO | {"counter": "symbol_errors"},
        "symbol_errors of leaf1 port 7 is stuck at its maximum, which hides new errors."
        " Run: weft counters 0x11:7 --reset",
        ['weft_port_counter_saturated{counter="symbol_errors"} 1x30'],
        ['weft_port_counter_saturated{counter="transmit_wait"} 1x30'],
    ),
}


def promtool_test(name, story, fires):
    case, series = CASES[name], []
    common = [f'{label}="{value}"' for label, value in case.labels.items()]
    for words in story.split("; "):
        selector, _, values = words.partition(" ")
        metric, *own = selector.rstrip("}").split("{")
        series.append({"series": f"{metric}{{{','.join(common + own)}}}", "values": values})
    alert = {"exp_labels": case.labels | case.own, "exp_annotations": {"summary": case.summary}}
    expected = {"eval_time": "30m", "alertname": name, "exp_alerts": [alert] if fires else []}
    return {"name": story, "interval": "1m", "input_series": series, "alert_rule_test": [expected]}


@pytest.mark.parametrize("fires", [True, False], ids=["firing", "quiet"])
def test_every_rule(fires, tmp_path):
    names = re.findall(r"\balert: *(\w+)", RULES.read_text())
    stories = {name: case.firing if fires else case.quiet for name, case in CASES.items()}
    assert sorted(names) == sorted(name for name in stories if stories[name])

    tests = [promtool_test(name, story, fires) for name in names for story in stories[name]]
    file = tmp_path / "tests.yml"
    file.write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))
    done = subprocess.run(["promtool", "test", "rules", file], capture_output=True, text=True)
    assert done.returncode == 0 and "SUCCESS" in done.stdout, done.stdout + done.stderr


def test_no_rule_advises_clearing_more_than_its_own_port():
    for line in RULES.read_text().splitlines():
        if re.search("reset|clear", line, re.IGNORECASE):
            assert line.endswith('weft counters {{ $labels.guid }}:{{ $labels.port }} --reset"')
