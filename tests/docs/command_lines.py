"""Finds the command lines that messages, help texts, packaging and the manual give the user."""

import re
import shlex
import subprocess
from collections.abc import Iterator
from typing import NamedTuple

from tests.common import ROOT
from tests.docs.pages import PAGES, blocks_in, prose_of

OUR_PROGRAMS = {"weft", "weftd"}
# Add a program here when the user is first told to run it.
PROGRAMS = OUR_PROGRAMS | set(
    """dev weft-campaign weft-replay weft-sim
    apt base64 cat cd cmake cp dmesg dnf echo export git grep groupadd head install journalctl
    kill lspci man modprobe mv pveceph rpmbuild sh sleep socat ssh sudo systemctl tar tshark ulimit
    ip nmcli ping rdma dump_fts iblinkinfo ibnetdiscover ibping ibsrpdm opensm saquery""".split()
)
SHELL_KEYWORDS = {"do", "done", "else", "fi", "if", "then", "until", "while"}

CPP_TOKEN = re.compile(
    r"""//.* | '(?:\\.|[^'\\])'
    | R"(?P<mark>\w*)\((?P<raw>(?s:.*?))\)(?P=mark)"
    | (?P<literals>(?:"(?:\\.|[^"\\\n])*"\s*)+)""",
    re.VERBOSE,
)
QUOTED = re.compile(r"(?P<run>\b[Rr]un\s+)?(?:`([^`]+)`|(?<!\w)'([^'`\n]+)'(?!\w))")
UNQUOTED = re.compile(
    r"""(?:(?:example|Run|\}\}):\ |,\ or\ )(weftd?\ [^,"\n]*?)(?=[,"\n]|\.\s|\.?$)
    | with\ (weftd?\ --[-\w]+)
    | \((systemctl\ [^)]*)\)""",
    re.VERBOSE,
)


class Line(NamedTuple):
    place: str
    text: str
    in_sentence: bool  # and so it may name a command or a flag without the arguments


def tracked(*patterns: str) -> list[str]:
    listing = subprocess.check_output(["git", "ls-files", *patterns], cwd=ROOT, text=True)
    return [name for name in listing.splitlines() if (ROOT / name).exists()]


def starts_with_a_program(text: str) -> bool:
    return bool(text.strip()) and text.split()[0].rpartition("/")[2] in PROGRAMS


def lines_in_prose(place: str, prose: str) -> Iterator[Line]:
    for found in QUOTED.finditer(prose):
        text = " ".join((found[2] or found[3]).split())
        if " " in text and (starts_with_a_program(text) or (found["run"] and text[0].isalpha())):
            yield Line(place, text, True)
    for found in UNQUOTED.finditer(QUOTED.sub("QUOTED", prose)):
        yield Line(place, found[1] or found[2] or found[3], True)


def strings_in(source: str) -> Iterator[tuple[int, str]]:
    """Each C++ string with its line number. Adjacent literals are joined, as by the compiler."""
    for token in CPP_TOKEN.finditer(source):
        parts = re.findall(r'"((?:\\.|[^"\\])*)"', token["literals"] or "")
        text = re.sub(r"\\(.)", lambda code: "\n" if code[1] == "n" else code[1], "".join(parts))
        if text := token["raw"] or text:
            yield source.count("\n", 0, token.start()) + 1, text


def lines_in_source(name: str, source: str) -> Iterator[Line]:
    for number, text in strings_in(source):
        yield from lines_in_prose(f"{name}:{number}", text)
        for line in re.findall(r"^ *(weft \w.*|weftd -.*)", text, re.MULTILINE):
            yield Line(f"{name}:{number}", line, True)


def lines_in_messages() -> Iterator[Line]:
    for name in tracked("*.cpp", "*.hpp", ":!tests"):
        yield from lines_in_source(name, (ROOT / name).read_text())


def lines_in_packaging() -> Iterator[Line]:
    for name in tracked("packaging", "tools/*.html", ":!*.py"):
        text = (ROOT / name).read_text()
        yield from lines_in_prose(name, re.sub(r"\n# ", " ", text))
        for flags in re.findall(r"^Exec\w+=@weftd@(.*)", text, re.MULTILINE):
            yield Line(name, "weftd" + flags.replace("$WEFTD_FLAGS", ""), False)


def lines_in_manual() -> Iterator[Line]:
    for page in PAGES:
        yield from lines_in_prose(page.name, prose_of(page).replace(r"\|", "|"))
        for block in blocks_in(page):
            text = block.text.replace("\\\n", " ")
            if block.language == "sh":
                scripts = [re.sub(r"^\w*\$ ", "", text, flags=re.MULTILINE)]
            elif block.language == "console":
                scripts = re.findall(r"^\w*\$ (.*)", text, re.MULTILINE)
            else:
                scripts = list(filter(starts_with_a_program, text.splitlines()))
            yield from (Line(block.place, script, False) for script in scripts)


def without_notation(text: str) -> str:
    """Makes a synopsis such as `weft trace [A] B` and a format string into plain shell."""
    text = re.sub(r"\{[\d:#a-z.]*\}", "VALUE", text)
    text = re.sub(r"(?<=[A-Z])\|[A-Z]+|\.\.\.", "", text)
    return re.sub(r"\[([-:A-Z][^]]*)\]", r"\1", text)


def simple_commands(script: str) -> Iterator[list[str]]:
    """The words of each command in a script, without redirections, their text and assignments."""
    script = re.sub(r"<<(\w+)\n.*?\n\1$", "", script, flags=re.DOTALL | re.MULTILINE)
    for line in script.splitlines():
        line = re.sub(r"(^| )#.*| \d(?=>)", " ", line)
        lexer = shlex.shlex(line + " ;", posix=True, punctuation_chars=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        words: list[str] = []
        for word in lexer:
            if word in (">", ">>", "<", ">&"):
                next(lexer)
            elif word in (";", "|", "||", "&", "&&"):
                yield from unwrapped(words)
                words = []
            elif words or not (word in SHELL_KEYWORDS or re.match(r"\w+=", word)):
                words.append(word)


def unwrapped(words: list[str]) -> Iterator[list[str]]:
    """The command itself, and the one that it runs, as sudo, ssh and `weft lab --` do."""
    if not words or words[0] == "for":
        return
    end = {"sudo": 1, "ssh": 2}.get(words[0], len(words))
    if words[0] == "weft" and "--" in words:
        end = words.index("--")
    yield [words[0].rpartition("/")[2], *words[1:end]]
    inner = [word for word in words[end:] if word != "--"]
    if inner and not inner[0].isupper():
        yield from unwrapped(inner)
