"""Measure, and write each table into its place in docs/performance.md."""

import argparse
import os
import platform
import re
import time
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from benchmarks.processes import ROOT
from benchmarks.speed import prepare

PAGE = ROOT / "docs" / "performance.md"


def machine() -> str:
    details = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    versions = ", ".join(f"{name} {version(name)}" for name in ("numba", "numpy", "jupyterlab"))
    return (
        f"Measured on {named[1] if named else platform.machine()} with {os.cpu_count()} CPUs, "
        f"{platform.system()}, Python {platform.python_version()}, {versions}."
    )


# Each part's module, which is imported only if the part is run: the lab's needs a browser's driver.
PARTS = {
    "machine": "__main__",
    **dict.fromkeys(("speed", "abrupt", "threads", "peers", "rounds"), "speed"),
    "numpy_style": "numpy_style",
    "start": "footprint",
    "events": "events",
    "memory": "footprint",
    "lab": "lab",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--prepare", action="store_true", help="only install and compile")
    options = parser.parse_args()
    if options.prepare:
        return prepare()
    chosen = options.parts or list(PARTS)
    if unknown := set(chosen) - PARTS.keys():
        parser.error(f"no part is called {unknown.pop()}")
    for name in chosen:
        measure = getattr(import_module(f"benchmarks.{PARTS[name]}"), name)
        began, text = time.perf_counter(), measure()
        print(f"{text}\n({name} took {time.perf_counter() - began:.0f} s)\n", flush=True)
        opening, closing = f"<!-- {name} -->\n", f"<!-- end of {name} -->"
        before, _, rest = PAGE.read_text("utf-8").partition(opening)
        PAGE.write_text(f"{before}{opening}{text}\n{closing}{rest.partition(closing)[2]}", "utf-8")


if __name__ == "__main__":
    main()
