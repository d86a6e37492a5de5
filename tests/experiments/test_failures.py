"""A part of an experiment that fails doesn't cost the others."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pytest

import banditlab as bl
from banditlab.experiments.attacks.ahead import worst_ahead
from banditlab.experiments.evaluator import Evaluator
from banditlab.experiments.search_space import stages

ENV = bl.envs.MultiArmed([0.3, 0.7], noise=0)
QUICK = {"trials": 5, "replicates": 2, "fresh_replicates": 3}


class Brittle(bl.Policy):
    """Plays the worse arm for `wait` rounds, and after a low reward.

    It fails at a reward above `limit` + `wait`.
    """

    wait: float = 9.0
    limit: float = 100.0

    def start(self, problem):
        return BrittleState(self.wait, self.limit, bl.Scalar())


@bl.state
class BrittleState(NamedTuple):
    wait: float
    limit: float
    last: bl.Scalar

    def select(self, turn):
        return 0 if turn.t <= self.wait or self.last.value < 0.2 else 1

    def update(self, turn, arm, reward):
        if reward > self.limit + self.wait:
            raise ValueError("too much")
        self.last.value = reward


def scenario(env=ENV, **options):
    return bl.Scenario(env, {"it": Brittle(**options)}, 30)


def test_tuning_chooses_the_best_trial_that_finished():
    with pytest.warns(RuntimeWarning, match="2 of 5 trials failed"):
        tuned = bl.tune(scenario(limit=-2), {"it": {"wait": [1, 2, 3, 4]}}, **QUICK)
    assert tuned.best == {"it": {"wait": 3}}
    assert sorted(failure.point["wait"] for failure in tuned.failures) == [1, 2]
    table = tuned.to_frame().sort_values("wait")
    np.testing.assert_allclose(table["mean"], [np.nan, np.nan, 1.2, 1.6, 3.6])
    assert tuned.to_latex(every_trial=True).count("& -- & --") == 2


def test_ctrl_c_keeps_the_trials_that_overtook_an_unfinished_one(monkeypatch):
    play = Evaluator.play

    def without_the_second(self, count, build, take):
        play(self, count, lambda index: None if index == 1 else build(index), take)
        raise KeyboardInterrupt

    monkeypatch.setattr(Evaluator, "play", without_the_second)
    with ThreadPoolExecutor(1) as executor, pytest.raises(KeyboardInterrupt) as stopped:
        bl.tune(scenario(), {"it": {"wait": (1, 5)}}, trials=8, replicates=2, executor=executor)
    waits = stopped.value.result.to_frame()["wait"]
    assert waits[0] == 9 and len(waits) == stages(8)[0][0]  # as given, and the stage's but one


def test_a_winner_that_fails_on_the_fresh_replicates_gives_way():
    noisy = scenario(ENV.replace(noise=1.0), wait=20, limit=3)
    options = QUICK | {"fresh_replicates": 2000}
    assert not bl.tune(noisy, {"it": {"wait": [1, 10]}}, **QUICK).failures
    with pytest.warns(RuntimeWarning, match="1 of 3 trials failed"):
        tuned = bl.tune(noisy, {"it": {"wait": [1, 10]}}, **options)
    assert tuned.best == {"it": {"wait": 10}} and tuned.result.replicates == 2000


def test_if_all_of_a_policys_trials_fail_the_error_keeps_the_others():
    both = bl.Scenario(ENV, {"bad": Brittle(limit=-50), "good": Brittle()}, 30)
    with pytest.raises(bl.KernelError, match="Every trial of 'bad' failed") as caught:
        bl.tune(both, {label: {"wait": [1, 2]} for label in both.policies}, **QUICK)
    assert caught.value.result.best == {"good": {"wait": 1}}


@pytest.mark.long
def test_searches_pass_over_attacks_under_which_the_run_fails():
    target, options = scenario(wait=0, limit=0.71), {"evaluations": 50, "replicates": 2}
    with pytest.warns(RuntimeWarning, match="of the attacks failed"):
        found = bl.worst_attack(target, "it", 10, **options)
    assert found.result.final("it").mean() > 2 * target.run().final("it").mean()
    with pytest.raises(bl.KernelError, match="too much"):
        target.replace(events=found.failures[0].point["events"]).run()
    with pytest.warns(RuntimeWarning, match="of the attacks failed"):
        curve = bl.robustness(target, [0, 10], **options)
    assert curve.failures and (np.diff(curve.to_frame()["mean"]) > 0).all()
    with pytest.warns(RuntimeWarning, match="passed over"):
        assert worst_ahead(target.simulation(), "it", 10, 30, evaluations=50)


def test_a_run_that_fails_without_any_attack_is_an_error():
    with pytest.raises(bl.KernelError, match="too much"):
        bl.worst_attack(scenario(limit=-50), "it", 10, evaluations=10)


def test_a_failed_instance_keeps_those_before_it():
    limits = iter([100, 100, -50, 100])
    family = bl.RandomScenario(lambda rng: scenario(limit=next(limits)))
    with pytest.raises(bl.KernelError, match=r"instance\(2, ") as caught:
        family.run(replicates=4)
    np.testing.assert_allclose(caught.value.result.final("it"), [3.6, 3.6])
