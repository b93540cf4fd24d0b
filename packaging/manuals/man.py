"""A man page for a program, or for one of its commands."""

from pathlib import Path

from manuals.help_text import Command, Entry


def section_of(command: Command) -> int:
    return 8 if command.words[0] == "weftd" else 1


def title_of(command: Command) -> str:
    return "-".join(command.words)


def escaped(text: str) -> str:
    for character, code in ("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga"):
        text = text.replace(character, code)
    text = text.replace("~", r"\(ti").replace("^", r"\(ha")
    return r"\&" + text if text.startswith(".") else text


def reference_to(command: Command) -> str:
    return f".BR {escaped(title_of(command))} ({section_of(command)})"


def listed(entries: list[Entry]) -> list[str]:
    lines = []
    for entry in entries:
        names = ", ".join(rf"\fB{escaped(name)}\fR" for name in entry.names)
        kind = rf" \fI{escaped(entry.kind)}\fR" if entry.kind else ""
        lines += [".TP", names + kind, escaped(entry.help)]
    return lines


def paragraphs(lines: list[str]) -> list[str]:
    # Roff starts a new line at one that is indented, so lists keep their shape.
    return [escaped(line) if line else ".PP" for line in lines]


def man_page(command: Command, version: str, date: str) -> str:
    """A file beside this one, such as weftd.roff, adds what --help does not say."""
    title = escaped(title_of(command))
    commands = []
    for topic, children in command.topics.items():
        commands += [f".SS {topic}"] if len(command.topics) > 1 else []
        for child in children:
            commands += [".TP", reference_to(child), escaped(child.summary)]
    sections = {
        "NAME": [rf"{title} \- {escaped(command.summary.partition('. ')[0].rstrip('.'))}"],
        "SYNOPSIS": [f".B {command.name}", escaped(command.usage)],
        "DESCRIPTION": paragraphs([command.summary.rstrip(".") + "."])
        + paragraphs(["", *command.details] if command.details else []),
        "COMMANDS": commands,
        "ARGUMENTS": listed(command.arguments),
        "OPTIONS": listed(command.options),
        "EXAMPLES": [".EX", *map(escaped, command.examples), ".EE"] if command.examples else [],
    }
    lines = [f'.TH {title.upper()} {section_of(command)} {date} "Weft {version}" "Weft manual"']
    for heading, body in sections.items():
        lines += [f".SH {heading}", *body] if body else []
    more = Path(__file__).with_name(f"{title_of(command)}.roff")
    lines += more.read_text().splitlines() if more.exists() else [".SH SEE ALSO", ".BR weft (1)"]
    return "\n".join(lines) + "\n"
