import numpy as np
import pytest

from tests.widgets.driver import click, play_to
from tests.widgets.tips.tutorial import Tutorial, drawn, flip, latest, regret, regret_until, tune

TUTORIAL = Tutorial("08")
POLICY = "class Forgetful("


@pytest.fixture(scope="module", autouse=True)
def cells_before_the_lab():
    TUTORIAL.run(POLICY)
    TUTORIAL.run("env =", ("bl.check_policy(Forgetful(), env=env)", ""))


def after_a_late_flip(lab):
    play_to(lab, 10_000)
    flip(lab)
    return regret_until(lab, 12_000)


def test_tip_1_only_the_estimates_that_forget_follow_a_flip():
    lab = TUTORIAL.open_lab()
    play_to(lab, 2000)
    flip(lab)
    play_to(lab, 3000)
    forgets, remembers = (latest(lab, k, "mean").mean(axis=0) for k in ("forgets", "remembers"))
    assert forgets == pytest.approx(lab.sim.theta, abs=0.1)
    assert remembers[0] > remembers[2] + 0.1


def test_tip_2_a_high_rate_cannot_tell_the_arms_apart():
    def error_over_gap():
        result, truth = lab.sim.result(), lab.sim.theta
        errors = result.trace("forgets", "mean")[:, result.rounds > 1000] - truth
        return np.sqrt(np.mean(errors**2)) / (truth[0] - truth[1])

    lab = TUTORIAL.open_lab()
    given = regret_until(lab, 2000)["forgets"]
    assert error_over_gap() < 0.5
    tune(lab, "forgets", "rate", "0.5")
    assert error_over_gap() > 1
    assert regret(lab)["forgets"] > 2 * given


def test_tip_3_fading_exploration_makes_a_late_flip_costly(monkeypatch):
    monkeypatch.setattr(TUTORIAL, "variables", TUTORIAL.variables | {"__name__": "__main__"})
    TUTORIAL.run(POLICY)
    steady = after_a_late_flip(lab := TUTORIAL.open_lab())["forgets"]
    before = regret(lab)["forgets"]
    fading = "self.epsilon * 100 / turn.t"
    TUTORIAL.run(POLICY, ("< self.epsilon", f"< {fading}"))
    tune(lab, "forgets", "rate", "0.5")
    tune(lab, "forgets", "rate", "0.05")
    assert regret(lab)["forgets"] == before
    click(lab, "Take edited code")
    assert drawn(lab, lab.panel("regret").chart, "forgets", "dashed")[1][-1] == pytest.approx(
        before
    )
    play_to(lab, 10_000)
    assert regret_until(lab, 12_000)["forgets"] > 2 * steady
