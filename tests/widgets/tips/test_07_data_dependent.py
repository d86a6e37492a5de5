import numpy as np
import pytest

from tests.widgets.driver import click, play_to
from tests.widgets.tips.tutorial import Tutorial, add, latest, regret_until, shift

TUTORIAL = Tutorial("07")


@pytest.fixture
def lab():
    return TUTORIAL.open_lab()


def errors_until(lab, t):
    """Play to round t, and return what MWU-LC's Λ* gains in a round on the way."""
    start, before = lab.sim.t, latest(lab, "MWU-LC", "prediction_error").mean()
    play_to(lab, t)
    return (latest(lab, "MWU-LC", "prediction_error").mean() - before) / (t - start)


def test_tip_1_the_stack_starts_worse_and_overtakes(lab):
    early = regret_until(lab, 500)
    assert early["stack"] > 1.25 * early["MWU-LC"]
    late = early + regret_until(lab, 20_000)
    assert late["stack"] < 0.85 * late["MWU-LC"]


def test_tip_2_a_shift_steepens_the_errors_and_a_later_one_is_followed_more_slowly(lab):
    theta = "0.6, -0.1; 0.3, 0.1; 0.7, 0"
    play_to(lab, 500)
    calm = errors_until(lab, 1000)
    shift(lab, theta)
    assert errors_until(lab, 1300) > 2 * calm
    play_to(lab, 6000)
    assert errors_until(lab, 9000) == pytest.approx(calm, rel=0.1)
    changed = latest(lab, "stack", "candidate") == 1
    assert changed.mean() > 0.7
    wait = np.median(latest(lab, "stack", "epoch_start")[changed]) - 1000
    assert 1000 < wait < 6000

    click(lab, "Undo")
    play_to(lab, 3000)
    shift(lab, theta)
    assert [event.at for event in lab.sim.events] == [3000]
    play_to(lab, 3000 + int(1.5 * wait))
    assert (latest(lab, "stack", "candidate") == 1).mean() < 0.3


def test_tip_3_without_a_best_arm_the_stack_is_only_overhead(lab):
    shift(lab, "0.5, 0.3; 0.5, -0.3; 0.4, 0")
    losses = lab.sim.theta @ [np.ones(600), np.linspace(-1, 1, 600)]
    assert np.bincount(losses.argmin(axis=0)) == pytest.approx([200] * 3, abs=1)
    for t in (3000, 10_000):
        added = regret_until(lab, t)
        assert added["stack"] > 1.4 * added["MWU-LC"]


def test_tip_4_without_the_predictor_the_errors_are_the_squared_losses(lab):
    label = add(lab, "MWULC(predictor=False)")
    final = regret_until(lab, 5000)
    assert final[label] > 1.5 * final["MWU-LC"]

    # With x uniform on [-1, 1], the loss a + bx ± σ has the mean square a² + b²/3 + σ².
    squares = lab.sim.theta**2 @ [1, 1 / 3] + lab.sim.env.noise.size**2
    expected = lab.sim.result().pulls[label][:, -1].mean(axis=0) @ squares
    off, on = (latest(lab, k, "prediction_error").mean() for k in (label, "MWU-LC"))
    assert off == pytest.approx(expected, rel=0.05)
    assert 2.5 < off / on < 4.5
