"""python3 -m manuals FOLDER PROGRAM...

Writes man pages and shell completion under FOLDER. They are made from each program's own --help
whenever it is installed, so they cannot fall behind it.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from manuals.completion import bash_completion, zsh_completion
from manuals.help_text import read_command
from manuals.man import man_page, section_of, title_of


def files_for(path: Path) -> dict[str, str]:
    program = read_command(path)
    version = subprocess.check_output([path, "--version"], text=True).split()[-1]
    built = float(os.environ.get("SOURCE_DATE_EPOCH", path.stat().st_mtime))
    date = time.strftime("%Y-%m-%d", time.gmtime(built))
    files = {
        f"bash/{program.name}": bash_completion(program),
        f"zsh/_{program.name}": zsh_completion(program),
    }
    for command in program.walk():
        section = section_of(command)
        files[f"man/man{section}/{title_of(command)}.{section}"] = man_page(command, version, date)
    return files


def main(folder: str, *programs: str) -> None:
    for program in programs:
        for name, text in files_for(Path(program)).items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)


main(*sys.argv[1:])
