"""Where Numba's private interface has changed, its stock compiler gives the same bits."""

import os
import subprocess
import sys

import pytest

from banditlab.compiler import internals

CHANGED_NUMBA = """
import numba.core.codegen, numba.core.compiler
del numba.core.codegen.JITCodeLibrary, numba.core.compiler.CompileResult._reduce
"""
PLAY = """
import numpy as np
import banditlab as bl
from banditlab.compiler import internals

agent, rng, arms = bl.policies.LinUCB().agent(dim=5, seed=0), np.random.default_rng(0), []
for _ in range(50):
    arms.append(agent.select(rng.normal(size=(11, 5))))
    agent.update(rng.normal())
bits = repr((arms, agent.published()["theta"].tobytes().hex()))
"""


@pytest.mark.long
def test_the_stock_compiler_takes_over_with_the_same_bits(tmp_path):
    script = CHANGED_NUMBA + PLAY + "print(internals.inline_only_works(), bits)"
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    exec(PLAY, scope := {})
    assert printed.strip() == f"False {scope['bits']}"
    assert not list(tmp_path.rglob("*.kernel"))


def test_this_numba_needs_no_fallback():
    assert internals.inline_only_works()
