"""Reads a program's --help, and that of each of its commands, into a tree.

It takes the layouts of CLI11 before and after 2.5, which wraps lines and shouts its headings.
"""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

HEADING = re.compile(r"(?!Examples)[A-Z][A-Za-z ]{0,24}:")
ENTRY = re.compile(
    r" {2,12}(?P<names>[-\w]+(?:, *-[-\w]+)*)"
    r"(?: (?P<kind>\S+\|\S+|[A-Z0-9][^a-z\s]*)(?<!REQUIRED)(?= |$))?"
    r"(?: \.\.\.| REQUIRED| Excludes:(?: +--[-\w]+)+)*"
    r"(?P<help>.*)"
)


@dataclass
class Entry:
    """An option, an argument or a command, as its parent lists it."""

    names: list[str]
    kind: str  # stands for an option's value, as FILE does; empty for a flag
    help: str

    @property
    def choices(self) -> list[str]:
        return self.kind.split("|") if "|" in self.kind else []


@dataclass
class Command:
    words: list[str]  # as typed, from the program's name on
    summary: str = ""
    usage: str = ""  # what follows the words
    arguments: list[Entry] = field(default_factory=list)
    options: list[Entry] = field(default_factory=list)
    topics: dict[str, list["Command"]] = field(default_factory=dict)
    details: list[str] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return " ".join(self.words)

    @property
    def children(self) -> list["Command"]:
        return [child for children in self.topics.values() for child in children]

    def walk(self) -> Iterator["Command"]:
        yield self
        for child in self.children:
            yield from child.walk()


def read_entries(lines: list[str]) -> list[Entry]:
    """Takes the indented lines from the front of the list."""
    entries: list[Entry] = []
    while lines and lines[0].startswith(" "):
        line = lines.pop(0)
        if found := ENTRY.fullmatch(line):
            names = re.split(", *", found["names"])
            entries.append(Entry(names, found["kind"] or "", found["help"].strip()))
        else:
            entries[-1].help = f"{entries[-1].help} {line.strip()}".strip()
    return entries


def read_command(program: Path, *words: str) -> Command:
    text = subprocess.check_output([program, *words, "--help"], text=True)
    command = Command([program.name, *words])
    usage = re.search(r"^.*?(\[OPTIONS\].*)", text, re.MULTILINE)
    if not usage:
        raise ValueError(f"{command.name} --help has no line of usage")
    command.summary = " ".join(text[: usage.start()].split())
    command.usage = usage[1].strip()

    lines = [line.rstrip() for line in text[usage.end() :].splitlines()]
    while lines and (not lines[0] or HEADING.fullmatch(lines[0])):
        heading = lines.pop(0).removesuffix(":").capitalize()
        entries = read_entries(lines)
        if heading == "Options":
            command.options = entries
        elif heading == "Positionals":
            command.arguments = entries
        elif heading:
            command.topics[heading] = [read_command(program, *words, e.names[0]) for e in entries]

    before, _, rest = "\n".join(lines).partition("Examples:\n")
    examples, _, after = rest.partition("\n\n")
    command.details = f"{before.strip()}\n\n{after.strip()}".strip().splitlines()
    command.examples = [line.strip() for line in examples.splitlines()]
    return command
