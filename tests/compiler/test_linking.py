import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.long

CODE = """
import numba, numpy as np, banditlab as bl
from banditlab.kernels.random import _normal, split

bl.run(bl.envs.Linear([1, 0], actions="sphere"), bl.policies.UCB(), 10)

@numba.njit
def variance(n):
    return sum([_normal(split(np.uint64(0), i)) ** 2 for i in range(n)]) / n

print(variance(100_000))
"""


def test_a_later_njit_function_does_not_call_a_runs_own_copy_of_a_helper(tmp_path):
    fresh = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    process = subprocess.run([sys.executable, "-c", CODE], env=fresh, capture_output=True)
    assert process.returncode == 0, process.stderr
    assert float(process.stdout) == pytest.approx(1, abs=0.02)
