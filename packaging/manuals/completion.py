"""Tab completion for bash and zsh: commands, options, their choices, and file names."""

import re
import shlex

from manuals.help_text import Command, Entry

PATH_KINDS = {"FILE", "PATH", "DIR"}
PATH_ARGUMENTS = {"FILE", "FABRIC", "OLD", "NEW"}

BASH = """\
# Made from `{program} --help`.
_{program}() {{
    local command={program} commands={commands} word words=
    local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}}
    # Bash splits --option=value into three words.
    [[ $previous != = ]] || previous=${{COMP_WORDS[COMP_CWORD - 2]}}
    [[ $current != = ]] || current=
    for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
        [[ $commands != *"|$command $word|"* ]] || command+=" $word"
    done
    case "$command $previous" in
{values}
        *) case "$command ${{current:0:1}}" in
{starts}
        esac ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -F _{program} {program}
"""


def takes_path(command: Command) -> bool:
    return any(argument.names[0] in PATH_ARGUMENTS for argument in command.arguments)


def bash_case(patterns: list[str], words: list[str], paths: bool) -> str:
    files = "; compopt -o default" if paths else ""
    return f"            {' | '.join(patterns)}) words={shlex.quote(' '.join(words))}{files} ;;"


def bash_completion(program: Command) -> str:
    values, starts = [], []
    for command in program.walk():
        for option in command.options:
            if option.kind:
                patterns = [f"'{command.name} {name}'" for name in option.names]
                values.append(bash_case(patterns, option.choices, option.kind in PATH_KINDS))
        flags = [name for option in command.options for name in option.names]
        children = [child.words[-1] for child in command.children]
        starts.append(bash_case([f"'{command.name} -'"], flags, paths=False))
        others = [f"'{command.name} '", f"'{command.name} '?"]
        starts.append(bash_case(others, children, takes_path(command)))
    return BASH.format(
        program=program.name,
        commands=shlex.quote("".join(f"{command.name}|" for command in program.walk())),
        values="\n".join(values),
        starts="\n".join(starts),
    )


def zsh_escaped(text: str) -> str:
    return re.sub(r"[\[\]:\\]", r"\\\g<0>", text)


def zsh_specs(option: Entry) -> list[str]:
    action = f"({' '.join(option.choices)})" if option.choices else " "
    action = "_files" if option.kind in PATH_KINDS else action
    value = f":{zsh_escaped(option.kind)}:{action}" if option.kind else ""
    return [f"*{name}[{zsh_escaped(option.help)}]{value}" for name in option.names]


def zsh_function(command: Command) -> str:
    name = "_" + "_".join(command.words)
    specs = [spec for option in command.options for spec in zsh_specs(option)]
    if command.children:
        specs += ["1: :->command", "*:: :->inside"]
    elif command.arguments:
        action = "_files" if takes_path(command) else " "
        specs.append(f"*:{command.arguments[0].names[0]}:{action}")
    lines = [f"{name}() {{", "  local context state state_descr line", "  local -A opt_args"]
    lines.append(" \\\n    ".join(["  _arguments", *map(shlex.quote, specs)]) + " && return")
    if command.children:
        listing = " ".join(shlex.quote(f"{c.words[-1]}:{c.summary}") for c in command.children)
        lines += [
            f"  local -a choices=({listing})",
            "  case $state in",
            f"    command) _describe command choices{'; _files' if takes_path(command) else ''} ;;",
            f"    inside) (( $+functions[{name}_$words[1]] )) && {name}_$words[1] ;;",
            "  esac",
        ]
    return "\n".join([*lines, "}"])


def zsh_completion(program: Command) -> str:
    heading = f"#compdef {program.name}\n# Made from `{program.name} --help`."
    functions = map(zsh_function, program.walk())
    return "\n\n".join([heading, *functions, f'_{program.name} "$@"']) + "\n"
