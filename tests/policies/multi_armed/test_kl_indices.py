"""Bounding most indices, instead of computing them, changes no decision."""

import numpy as np
import pytest

from banditlab.compiler.cells import Counter
from banditlab.kernels.random import Random
from banditlab.policies.multi_armed.kl_ucb import kl_upper, new_kl_indices
from banditlab.policies.multi_armed.unit import Unit
from banditlab.problem.turn import new_turn

MEANS = {"spread": [0.1, 0.5, 0.6], "tied": [0.5] * 4, "ends": [0, 0, 0.99, 1, 1], "one": [0.3]}


@pytest.mark.parametrize("unit", [Unit(0.0, 1.0), Unit(1e14, 1.0)], ids=["plain", "coarse"])
@pytest.mark.parametrize("means", MEANS.values(), ids=MEANS)
def test_it_chooses_as_the_full_comparison_does(means, unit):
    rng, K = np.random.default_rng(0), len(means)
    indices, pulls, totals, clock = new_kl_indices(K, unit), np.zeros(K), np.zeros(K), 0
    for t in range(1500):
        clock += 1
        level = np.log(clock)
        ours, full = (
            new_turn(t, K, *np.zeros((2, 0)), Random(np.uint64(t), Counter())) for _ in "ab"
        )
        upper = [
            kl_upper(s / n, level / n) if n else np.inf for s, n in zip(totals, pulls, strict=True)
        ]
        with np.errstate(over="ignore"):
            arm = indices.select(ours, pulls, totals, level)
            assert arm == full.argmax(unit.unscaled(np.array(upper)))
        assert ours.random.drawn.value == full.random.drawn.value
        # At times another arm learns too, as under late feedback; or an arm or the clock restarts.
        for a in {arm, rng.integers(K) if rng.random() < 0.05 else arm}:
            pulls[a] += 1
            totals[a] += rng.random() < means[a]
        if t % 400 == 399:
            pulls[arm] = totals[arm] = 0
        if t == 1000:
            clock = 0
