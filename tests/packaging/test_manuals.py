"""The man pages and the completion, against the programs' own --help."""

import os
import pty
import re
import select
import subprocess
from pathlib import Path

import pytest

from tests.packaging.conftest import run


def flags_in(text: str) -> set[str]:
    return set(re.findall(r"(?<![\w-])--[A-Za-z][-\w]*", text))


def pages(prefix) -> list[Path]:
    return sorted(prefix.glob("share/man/man?/*"))


def help_of(prefix, page: Path) -> str:
    program, *words = page.stem.split("-")
    return run(next(prefix.glob(f"*bin/{program}")), *words, "--help")


def bash_offers(prefix, line: str) -> list[str]:
    """A lone `default` stands for bash's own completion of file names."""
    words = line.replace("=", " = ").split(" ")
    script = f"""source "$0"; compopt() {{ echo "$2"; }}
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _{words[0]}; echo "${{COMPREPLY[@]}}" """
    file = prefix / "share/bash-completion/completions" / words[0]
    return run("bash", "-c", script, file, *words).split()


def test_every_command_has_a_page(prefix):
    listed = re.findall(r"^  ([a-z]+)  ", run(prefix / "bin/weft", "--help"), re.MULTILINE)
    wanted = {f"weft-{name}.1" for name in listed} | {"weft.1", "weftd.8", "weft-lab-pull.1"}
    assert "status" in listed
    assert wanted <= {page.name for page in pages(prefix)}


def test_mandoc_finds_no_fault_in_any_page(prefix):
    assert run("mandoc", "-Tlint", "-Wwarning", *pages(prefix)) == ""


def test_each_page_has_every_word_of_the_help(prefix):
    layout = {"Usage", "Options", "Positionals", "Commands", "Examples", "REQUIRED", "Excludes"}
    for page in pages(prefix):
        shown = re.sub(".\b", "", run("mandoc", "-Tascii", "-Owidth=999", page))
        in_help, in_page = (set(re.findall(r"\w+", t)) for t in (help_of(prefix, page), shown))
        assert in_help - in_page <= layout, page.name


def test_every_argument_has_a_name_that_newer_versions_of_cli11_take(prefix):
    for page in pages(prefix):
        listing = help_of(prefix, page).partition("Positionals:\n")[2].partition("\n\n")[0]
        assert all(re.fullmatch(r"\w+", name) for name in re.findall(r"^  (\S+)", listing, re.M))


def test_bash_offers_each_commands_own_flags(prefix):
    for page in pages(prefix):
        listed = re.findall(r"^  (-\S+)", help_of(prefix, page), re.MULTILINE)
        line = page.stem.replace("-", " ") + " --"
        assert set(bash_offers(prefix, line)) == flags_in(" ".join(listed)), line


@pytest.mark.parametrize(
    ("line", "offers"),
    [
        ("weft topo", ["topology"]),
        ("weft config ", ["show", "check", "import", "export"]),
        ("weft topology --format s", ["svg", "slurm", "slurm-block"]),
        ("weft topology --format=h", ["html"]),
        ("weft hosts --json --from ", ["default"]),
        ("weft diff ", ["default"]),
        ("weftd --priority ", []),
    ],
)
def test_bash_completes(prefix, line, offers):
    assert bash_offers(prefix, line) == offers


def test_zsh_completes_at_a_terminal(prefix, tmp_path):
    run("zsh", "--version")
    (tmp_path / "fabric.net").touch()
    (tmp_path / ".zshrc").write_text(
        f"""fpath=({prefix}/share/zsh/site-functions $fpath)
        autoload compinit && compinit -u -D && bindkey -e
        weft weftd() {{ echo $0 $* >>ran; }}"""
    )
    lines = {
        "weft topo\t--form\tsl\t": "weft topology --format slurm",
        "weft config imp\tfab\t": "weft config import fabric.net",
        "weftd --dry\t--conf\tfab\t": "weftd --dry-run --config fabric.net",
    }
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        ["zsh", "--no-globalrcs", "-i"],
        cwd=tmp_path,
        env={"ZDOTDIR": tmp_path, "TERM": "vt100", "PATH": os.environ["PATH"]},
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        start_new_session=True,
    ) as shell:
        os.write(ours, "\n".join([*lines, "exit\n"]).encode())
        while shell.poll() is None:
            if select.select([ours], [], [], 0.05)[0]:
                os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert (tmp_path / "ran").read_text().splitlines() == list(lines.values())
