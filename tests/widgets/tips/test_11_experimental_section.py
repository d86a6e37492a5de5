"""The tutorial has no lab: it ends by suggesting two changes to `draw`."""

import pytest

import banditlab as bl
from tests.widgets.tips.tutorial import Tutorial

TUTORIAL = Tutorial("11")


def first_run(old, new):
    if not TUTORIAL.variables:
        TUTORIAL.run("class Watchful(")
    TUTORIAL.run("def draw(", (old, new), ("replicates=50", "replicates=10"))
    return TUTORIAL.variables["first"]


def test_draw_may_use_a_drift():
    result = first_run("bl.Shift(at, theta)", "bl.Drift(at, 500, theta)")
    assert {type(event) for one in result.instances for event in one.events} == {bl.Drift}
    assert result.summary()["mean"].between(0, 1000).all()


def test_draw_may_use_heavy_tails_and_the_policies_warn():
    noise = "noise=bl.noise.StudentT(3, 0.3)"
    with pytest.warns(bl.AssumptionWarning, match="sub-Gaussian"):
        result = first_run("noise=SIGMA", noise)
    assert result.instances[0].env.noise == bl.noise.StudentT(3, 0.3)
    assert result.summary()["mean"].between(0, 1000).all()
