"""The tables of start-up time and of memory."""

import json
import tempfile
from pathlib import Path

from benchmarks.processes import ROOT, cpu_seconds, figures, output
from benchmarks.tables import ratio, table

LONG_RUN = """
import banditlab as bl
policies = [bl.policies.LinUCB(), bl.policies.DLinUCB(0.999)]
bl.run(bl.envs.Linear([1, 0]), policies, {0}, replicates=2, events=[bl.Shift({0} // 2, [0, 1])])
"""
PRINT_PEAK = """
import resource, sys
print()
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(peak / (1e6 if sys.platform == "darwin" else 1e3))
"""
CACHED_POLICY = """
import banditlab as bl
from benchmarks.numpy_policies import *
bl.run(bl.envs.Linear([1, 0], n_arms=20), {}, 10)
"""
TOUR = "01-tour.ipynb"


def _cells(notebook: Path) -> list[str]:
    cells = json.loads(notebook.read_text("utf-8"))["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]


def _from_empty_cache(code: str) -> float:
    with tempfile.TemporaryDirectory() as cache:
        timed = f"{code}\nimport time; print(time.process_time())"
        return figures("-c", timed, NUMBA_CACHE_DIR=cache)


def start() -> str:
    tour = f"{_cells(ROOT / 'notebooks' / TOUR)[0]}\nlab.step(1)"
    scripts = ["import numba", *map(CACHED_POLICY.format, ("bl.policies.LinUCB()", "LinUCB()"))]
    passes = [[cpu_seconds("-c", script) for script in scripts] for _ in range(4)]
    numba, built_in, own = map(min, zip(*passes, strict=True))
    times = {
        "The tour's first lab, from an empty cache": _from_empty_cache(tour),
        "`import numba`": numba,
        "A first result of LinUCB, compiled before": built_in,
        "The same for a user's LinUCB in NumPy": own,
    }
    rows = [[name, f"{seconds:.2f}", ratio(seconds / numba)] for name, seconds in times.items()]
    return table(["A new process", "CPU seconds", "Against `import numba`"], rows)


def memory() -> str:
    output("-c", LONG_RUN.format(10))
    rows = [
        [f"LinUCB and D-LinUCB, T = {T:,}", f"{figures('-c', LONG_RUN.format(T) + PRINT_PEAK):.0f}"]
        for T in (10**5, 10**7)
    ]
    for notebook in sorted((ROOT / "notebooks").glob("*.ipynb")):
        code = "\n".join([f"# {notebook.name}", "display = print", *_cells(notebook), PRINT_PEAK])
        with tempfile.TemporaryDirectory() as folder:
            script = Path(folder, "tutorial.py")
            script.write_text(code, "utf-8")
            rows.append([f"`{notebook.name}`", f"{figures('-W', 'ignore', str(script)):.0f}"])
    return table(["A process on one CPU", "Peak MB"], rows)
