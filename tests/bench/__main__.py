"""Runs benchmarks and prints their results as Markdown.

A benchmark is a module in this folder with a docstring and `def run(bench: Bench) -> None`.
"""

import argparse
import importlib
import pkgutil
import tempfile
from pathlib import Path

from tests.bench.harness import Bench


def main() -> None:
    found = pkgutil.iter_modules([str(Path(__file__).parent)])
    names = [module.name for module in found if module.name not in ("__main__", "harness")]
    parser = argparse.ArgumentParser(prog="./dev bench", description="Weft beside its peers.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {', '.join(names)}")
    parser.add_argument("--small", action="store_true", help="only try them, at a small size")
    arguments = parser.parse_args()
    if unknown := sorted(set(arguments.names) - set(names)):
        parser.error(f"no benchmark is called {unknown[0]}; there are: {', '.join(names)}")

    for name in arguments.names or names:
        module = importlib.import_module(f"tests.bench.{name}")
        print(f"## {name}\n\n{(module.__doc__ or '').strip()}\n", flush=True)
        with tempfile.TemporaryDirectory(prefix="weft-bench-") as folder:
            module.run(Bench(Path(folder), arguments.small))


if __name__ == "__main__":
    main()
