"""Time and memory of reading and evaluating logs, which must grow no faster than the rows.

Each size runs in a fresh process. Time is the least CPU time of three runs; memory is the peak of
what Python and NumPy allocate, traced in a run of its own because tracing is slow.
"""

import multiprocessing
import tempfile
import time
import timeit
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from banditlab.data import evaluate, read_log
from benchmarks.tables import table

ARMS = 5
FEATURES = ["age", "score", "region"]


def write_log(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    logging = np.array([0.4, 0.2, 0.2, 0.1, 0.1])
    arm = rng.choice(ARMS, rows, p=logging)
    frame = pd.DataFrame(
        {
            "arm": np.array([f"offer {a}" for a in range(ARMS)])[arm],
            "reward": (rng.random(rows) < 0.1 + 0.05 * arm).astype(int),
            "propensity": logging[arm],
            "age": rng.integers(18, 90, rows),
            "score": rng.normal(size=rows),
            "region": rng.choice(["north", "south", "east", "west"], rows),
        }
    )
    frame.to_csv(path, index=False)


def cost(task: Callable[[], object]) -> tuple[float, float]:
    """Seconds and megabytes."""
    seconds = min(timeit.repeat(task, "gc.enable()", time.process_time, repeat=3, number=1))
    tracemalloc.start()
    task()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6


def measure(rows: int) -> list[tuple[float, float]]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.csv"
        write_log(path, rows)
        read = partial(read_log, path, features=FEATURES)
        log = read()
        rng = np.random.default_rng(1)
        target, model = rng.dirichlet(np.ones(ARMS), rows), rng.random((rows, ARMS))
        return [cost(read), cost(partial(evaluate, log, target, model))]


def growth() -> str:
    sizes, spawn = (10_000, 100_000), multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        cells = [[f"{s:.3f} s, {mb:.1f} MB" for s, mb in one] for one in pool.map(measure, sizes)]
    rows = zip(["`read_log`", "`evaluate`, all four estimates"], *cells, strict=True)
    return table(["", *(f"{size:,} rows" for size in sizes)], rows)
