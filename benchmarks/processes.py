"""Running a measurement in a process of its own."""

import contextlib
import json
import os
import resource
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PEERS = ["jax", "coba", "river", "mabwiser", "vowpalwabbit"]
_VARIABLES = {
    "BANDITLAB_QUIET": "1",
    "MPLBACKEND": "agg",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


def _keep_to_one_cpu() -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def _start(
    *arguments: str,
    python: str = sys.executable,
    cpus: int = 1,
    **variables: str,
) -> subprocess.Popen[str]:
    print("running", *(argument.strip().splitlines()[0] for argument in arguments), file=sys.stderr)
    # A baseline gets the BLAS kernel that its library picks for this processor.
    inherited = {name: value for name, value in os.environ.items() if name != "OPENBLAS_CORETYPE"}
    return subprocess.Popen(
        [python, *arguments],
        cwd=ROOT,
        env=inherited | _VARIABLES | {"PYTHONPATH": str(ROOT)} | variables,
        preexec_fn=_keep_to_one_cpu if cpus == 1 else None,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def output(*arguments: str, **options: Any) -> str:
    """What `python *arguments` prints. Options: `python`, `cpus` and environment variables."""
    with _start(*arguments, **options) as process:
        printed = process.communicate()[0]
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return printed


@contextlib.contextmanager
def worker(module: str, **options: Any) -> Iterator[Callable[..., Any]]:
    """`ask(name, *arguments)` calls a function of a module that ends in `cases.serve`.

    The process lives on between questions, so implementations can take turns quickly.
    """
    with _start("-m", module, **options) as process:

        def ask(*question: Any) -> Any:
            print(json.dumps(question), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield ask


def cpu_seconds(*arguments: str, **options: Any) -> float:
    """The CPU time of a whole process, from its start to its end."""

    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    output(*arguments, **options)
    return used() - before


def figures(*arguments: str, **options: Any) -> Any:
    """The JSON on the last line that the process prints."""
    return json.loads(output(*arguments, **options).splitlines()[-1])


def peers_python() -> str:
    """The interpreter of the peers' own environment, which is built on first use."""
    folder = ROOT / "build" / "peers"
    python = str(folder / "bin" / "python")
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PEERS], check=True)
        (folder / "ready").touch()
    return python
