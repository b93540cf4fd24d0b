"""What scripts, dashboards and config files rely on is still there. See pins.py."""

import json
import re
import shlex
import shutil
import subprocess
from itertools import combinations
from pathlib import Path

from manuals.help_text import read_command
from tests.common import ROOT, WEFT, WEFTD, wait_until
from tests.daemon.bed import connect, free_port, page_with, scrape, stop
from tests.released.pins import Fact, assert_still_true, json_facts, read_pins

STORAGE = """
[[partition]]
pkey = 0x7fff
full = ["all"]
ipoib = true

[[partition]]
name = "storage"
pkey = 2
full = ["name:node00001"]
limited = ["name:node00002"]
"""


class Transcript:
    """Runs command lines on a host, and collects their exit codes and JSON fields."""

    def __init__(self, host):
        self.host = host
        self.facts = []

    def run(self, situation, lines):
        for line in lines.strip().splitlines():
            program, *words = shlex.split(line)
            done = self.host.weft(*words) if program == "weft" else self.host.weftd(*words)
            section = f"{situation}: {line.strip()}"
            self.facts.append(Fact(section, "exit", str(done.returncode)))
            if "--json" in words:
                self.facts += json_facts(section, json.loads(done.stdout))


def argument_counts(usage):
    """How many positional arguments a usage line allows, up to four."""
    arguments = [word for word in usage.split() if word not in ("[OPTIONS]", "[SUBCOMMAND]")]
    least = sum(not word.startswith("[") for word in arguments)
    return range(least, (4 if "..." in usage else len(arguments)) + 1)


def test_commands_and_flags():
    found = []
    for command in (each for program in (WEFT, WEFTD) for each in read_command(program).walk()):
        facts = [("arguments", str(count)) for count in argument_counts(command.usage)]
        for option in command.options:
            values = [f"={value}" for value in option.choices or ["VALUE"]] if option.kind else [""]
            facts += [("flags", name + value) for name in option.names for value in values]
            facts += [("aliases", ",".join(two)) for two in combinations(sorted(option.names), 2)]
        found += [Fact(command.name, *fact) for fact in facts]
    assert_still_true("commands.txt", found)


def test_config_keys(tmp_path):
    shutil.copytree(Path(__file__).with_name("config"), tmp_path, dirs_exist_ok=True)
    found = []
    for config in sorted(tmp_path.glob("*.toml")):
        subprocess.run([WEFTD, "--check-config", "--config", config], check=True)
        shown = subprocess.check_output([WEFT, "config", "show", "--changed", "--json", config])
        for setting in json.loads(shown)["settings"]:
            value = setting["value"].replace(f"{tmp_path}/", "").replace(" ", "")
            # These two are shown as sentences, which may be reworded.
            is_table = setting["key"] in ("partition", "ports.override")
            found.append(Fact(config.name, setting["key"], "table" if is_table else value))
    assert_still_true("config.txt", found)


def test_codes():
    rows = re.findall(r'^\{"([-\w]+)",', (ROOT / "ib/catalogue.hpp").read_text(), re.MULTILINE)
    assert [fact.word for fact in read_pins("codes.txt") if fact.word not in rows] == []


def test_exit_codes_and_json_of_the_fabric_tools(subnet, host):
    subnet.console("srp node00003 0xabc")
    transcript = Transcript(host)
    transcript.run(
        "no SM",
        """weft
        weft --version
        weft nonsense
        weft hosts --nonsense --json
        weft hosts nobody --json
        weft hosts --from missing.net --json
        weft devices --json
        weft doctor -i 10ms --json
        weft config show /dev/null --json
        weftd --version
        weftd --nonsense
        weftd --check-config
        weftd --check-config --lmc 8
        weftd --dry-run
        weftd --once --ca missing
        weftd --once""",
    )

    daemon = host.serve()
    (host.folder / "silences").write_text("2999-01-01 host-unnamed\n")
    (host.folder / "opensm.conf").write_text("lmc 1\nrouting_engine ftree\n")
    transcript.run(
        "healthy",
        """weft devices --json
        weft hosts --json
        weft switches --json
        weft links --all --json
        weft topology --json
        weft topology -o before.net
        weft diff before.net --json
        weft doctor -i 10ms --json
        weft ping node00003 -c 1 -t 10s --json
        weft reach --json
        weft trace node00001 node00003 --json
        weft counters -i 10ms --json
        weft counters leaf1 --reset --json
        weft port leaf1:3 --json
        weft port node00002 --json
        weft port leaf1:3 --enable --json
        weft srp --json
        weft route --weak-points --json
        weft route --host-order --json
        weft route --without spine1 --json
        weft route --without leaf1 --json
        weft route --lfts before.lfts
        weft config show opensm.conf --json
        weft config import opensm.conf""",
    )

    stop(daemon)
    subnet.console("pull leaf1:3")
    subnet.console("describe node00004 " + b"MT4123 ConnectX6 Mellanox Technologies".hex())
    transcript.run(
        "a cable is out",
        """weft diff before.net --json
        weft doctor -i 10ms --silences silences --json
        weft reach --json
        weft trace node00001 node00003 --json
        weft route --check before.lfts --json
        weft port leaf2:1 --reset --yes --json
        weft port leaf2:2 --disable --yes --json
        weft port leaf2:2 --enable --json""",
    )

    subnet.console("quirk node00002 refuses P_Key")
    host.config.write_text(STORAGE)
    transcript.run("a host refuses its P_Keys", "weftd --once")
    assert_still_true("tools.txt", transcript.facts)


def serve_with_a_refused_join(subnet, host, *flags):
    """Each list in a reply then has an item. The 1xSDR host is too slow for the broadcast group."""
    subnet.console("mode node00003:1 1xSDR")
    host.config.write_text(STORAGE)
    daemon = host.serve("--priority", "1", *flags)
    subnet.console("hosts broadcast")

    def why_not():
        reply = host.subnet("groups")
        return "" if reply["refused_joins"] and reply["groups"][0]["members"] else reply

    wait_until(why_not)
    return daemon


def add_standby(subnet, host, host_on):
    """With the master's config, as a difference between SMs now makes `weft status` fail."""
    standby = host_on(subnet, "node00004")
    standby.config.write_text(host.config.read_text())
    standby.serve(state="standby")
    host.wait_for_standbys(1)
    return standby


def test_exit_codes_and_json_of_the_commands_that_ask_the_daemon(subnet, host, host_on):
    # The join is refused for a narrow link, on which `weft status` fails as the doctor does.
    silences = host.folder / "silences"
    silences.write_text("2999-01-01 link-narrow node00003\n")
    host.environment["WEFT_SILENCES"] = str(silences)
    transcript = Transcript(host)
    transcript.run("no daemon", "weft status --json")
    serve_with_a_refused_join(subnet, host)
    transcript.run("no standby", "weft handover --json")
    standby = add_standby(subnet, host, host_on)
    transcript.run(
        "master",
        """weft drain spine1 --json
        weft status --json
        weft undrain spine1 --json
        weft sms --json
        weft events --since 1h --json
        weft groups --members --json
        weft partitions --members --json
        weft path node00001 node00004 --json
        weft path node00001 nobody --json
        weft sweep --rebalance --json
        weft status --ca missing --json""",
    )
    host.config.write_text(STORAGE.replace('["all"]', '["self"]'))
    transcript.run(
        "hosts are kept apart",
        """weft reload --dry-run --json
        weft reload --json
        weft path node00002 node00003 --json
        weft handover node00004 --json""",
    )
    host.wait_for_states("standby")
    standby.config.write_text(host.config.read_text())
    standby.weft("reload")
    wait_until(lambda: host.subnet("sms")["election"].get("differences"))
    transcript.run("standby", "weft status --json")
    assert_still_true("daemon-commands.txt", transcript.facts)


def test_socket_requests(subnet, host, host_on):
    serve_with_a_refused_join(subnet, host)
    add_standby(subnet, host, host_on)
    host.config.write_text(STORAGE.replace("pkey = 2", "pkey = 3"))
    found = []
    for request in dict.fromkeys(fact.section for fact in read_pins("socket.txt")):
        with connect(host) as client, client.makefile() as replies:
            client.sendall(f"{request}\n".encode())
            found += json_facts(request, json.loads(replies.readline()))
            if json.loads(request).get("follow"):
                host.weft("reload")
                later = json_facts(request, json.loads(replies.readline()))
                found += [fact._replace(subject=f"next line {fact.subject}") for fact in later]
    assert_still_true("socket.txt", found)


def metric_facts(section, page):
    for name, kind in re.findall(r"^# TYPE (\w+) (\w+)", page, re.MULTILINE):
        yield Fact(section, name, kind)
    for name, labels in re.findall(r"^(\w+)\{(.*)\} ", page, re.MULTILINE):
        for label, value in re.findall(r'(\w+)="([^"]*)"', labels):
            is_enumeration = label in ("state", "health", "counter")
            yield Fact(section, name, f"{label}={value if is_enumeration else '*'}")


def test_metrics(subnet, host):
    port = free_port()
    subnet.console("counter-width node00002 32")
    subnet.console("counter node00002:1 PortXmitWait 4294967295")
    host.serve("--metrics", f"127.0.0.1:{port}")
    page_with(port, "weft_port_answers")  # the release read the counters for each scrape
    with scrape(port) as reply:
        found = [Fact("GET /metrics", "status", str(reply.status))]
        for part in reply.headers["Content-Type"].split(";"):
            found.append(Fact("GET /metrics", "Content-Type", part.strip()))
        found += metric_facts("GET /metrics", reply.read().decode())
    printed = host.weft("counters", "--prometheus").stdout
    assert_still_true("metrics.txt", [*found, *metric_facts("weft counters --prometheus", printed)])


def test_the_event_program_and_the_stream_of_events(host):
    program = host.folder / "on-event"
    program.write_text('#!/bin/sh\necho "$# $SITE_SETTING" >>calls\ncat >>input\n')
    program.chmod(0o755)
    host.environment["SITE_SETTING"] = "inherited"
    daemon = host.serve("--event-program", program)
    followed = host.folder / "followed"
    follower = host.spawn(WEFT, "events", "--follow", "--json", output=followed)
    wait_until(lambda: "subnet-up" not in followed.read_text())
    found = [Fact("weftd after SIGTERM", "exit", str(stop(daemon)))]

    section = "weft events --follow --json"
    found.append(Fact(section, "exit", str(follower.wait(timeout=10))))
    found += json_facts(section, json.loads(followed.read_text().splitlines()[0]))
    for section, file in ("event program", "input"), ("events.jsonl", "state/events.jsonl"):
        for line in (host.folder / file).read_text().splitlines():
            found += json_facts(section, json.loads(line))
    for call in (host.folder / "calls").read_text().splitlines():
        count, _, setting = call.partition(" ")
        found.append(Fact("event program", "arguments", count))
        found.append(Fact("event program", "environment", setting))
    assert_still_true("events.txt", found)
