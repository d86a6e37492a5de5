"""Whatever point a search visits, its attack keeps to the budget, the bounds and the window."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import banditlab as bl
from banditlab.experiments.attacks.families import FAMILIES
from banditlab.experiments.attacks.window import Window

pytestmark = pytest.mark.filterwarnings("ignore::banditlab.AssumptionWarning")
T, BUDGET = 200, {"oblivious": 20.0, "reactive": 20.0, "adaptive": 20.0, "shift": 0.5}
BERNOULLI = bl.noise.Bernoulli()


class Cubes(bl.Environment):
    """It states no span of its means, and they are not linear in θ."""

    theta: np.ndarray
    n_arms: int = 2

    def start(self):
        return CubesState()


@bl.state
class CubesState(NamedTuple):
    def means(self, scene, theta, out):
        for arm in range(len(out)):
            out[arm] = 8 * theta[arm] ** 3


ENVS = {
    "gaussian": bl.envs.MultiArmed([0.1, 0.5, 0.9]),
    "bernoulli": bl.envs.MultiArmed([0.1, 0.5, 0.9], noise=BERNOULLI),
    "large": bl.envs.MultiArmed([100, 300], noise=bl.noise.Uniform([10, 50])),
    "heavy tails": bl.envs.MultiArmed([0.1, 0.5], noise=bl.noise.StudentT()),
    "one arm": bl.envs.MultiArmed([0.5]),
    "fresh actions": bl.envs.Linear([0.3, 0, 0.2], noise=bl.noise.Uniform(0.4)),
    "no intercept": bl.envs.Linear([0.5, 0.2], actions=[[1, 0], [0, 1], [1, 1]], noise=BERNOULLI),
    "logistic": bl.envs.Linear([2, -1], link="logistic"),
    "losses": bl.scenarios.poison().env,
    "bernoulli losses": bl.scenarios.sl().env,
    "labels": bl.data.Classification(np.eye(3), [0, 1, 2], classes="abc"),
    "own": Cubes([0.2, 0.4]),
}


def attacks(family, env, own=(), start=0, count=8):
    made = FAMILIES[family](Window(env, tuple(own), start, T)).after(())
    points = np.random.default_rng(0).random((count, made.n_coordinates))
    points[:2] = np.round(points[:2])  # corners
    return [*made.named(BUDGET[family]), *(made.attack(x, BUDGET[family]) for x in points)]


def play(env, events):
    return bl.run(env, {"it": bl.policies.Uniform()}, T, events=events, history=True)


@pytest.mark.parametrize(
    "family", [pytest.param(x, marks=[pytest.mark.long] * (x == "reactive")) for x in FAMILIES]
)
@pytest.mark.parametrize("name", ENVS)
def test_attacks_keep_to_the_budget_and_the_bounds(name, family):
    env, spent = ENVS[name], []
    low, high = env.bounds
    if (name, family) == ("labels", "reactive"):
        with pytest.raises(ValueError, match="needs means that follow from θ"):
            attacks(family, env)
        return
    for events in attacks(family, env):
        result = play(env, events)
        both = result.variation[-1], result.corruption["it"][0, -1]
        used, other = both if family == "shift" else both[::-1]
        assert used <= BUDGET[family] * (1 + 1e-12) and other == 0
        spent.append(used)
        seen = result.history("it").feedback
        if env.noise_law.feedback_span(0, 0)[1] == np.inf:
            seen = np.array([event.theta for event in events if event.theta is not None] or [0])
        assert low - 1e-9 <= seen.min() and seen.max() <= high + 1e-9
    assert max(spent) == pytest.approx(BUDGET[family], rel=1e-3)


@pytest.mark.parametrize("family", ["oblivious", "reactive", "adaptive"])
def test_the_scenarios_own_corruption_is_spent_in_full(family):
    env = ENVS["gaussian"]
    own = [bl.Corrupt(0, 18.0), bl.Corrupt(60, 36.0)]  # 10 and 20 rounds
    for events in attacks(family, env, own, count=30):
        assert not any(0 <= event.at < 10 or 60 <= event.at < 80 for event in events)
        assert 54 <= play(env, [*own, *events]).corruption["it"][0, -1] <= 74 + 1e-9


def test_shifts_add_at_most_the_budget_to_the_scenarios_own_variation():
    env = ENVS["gaussian"]
    own = [bl.Drift(20, 30, [0.2, 0.5, 0.8]), bl.Shift(100, [0.1, 0.5, 0.9])]
    own.append(bl.Follow(170, bl.adversaries.Periodic(10)))
    before, added = play(env, own).variation[-1], []
    for events in attacks("shift", env, own, count=30):
        assert not any(20 <= event.at < 50 or event.at >= 170 for event in events)
        added.append(play(env, [*own, *events]).variation[-1] - before)
    assert 0.3 < max(added) <= BUDGET["shift"] + 1e-9


@pytest.mark.parametrize("family", FAMILIES)
def test_events_come_within_the_window(family):
    rounds = [event.at for one in attacks(family, ENVS["losses"], start=120) for event in one]
    assert min(rounds) >= 120 and max(rounds) < T


@pytest.mark.parametrize(
    ("family", "own"),
    [
        ("oblivious", bl.Corrupt(0, np.inf)),
        ("adaptive", bl.Corrupt(0, 1, "suppress")),
        ("shift", bl.Follow(0, bl.adversaries.Periodic(10))),
    ],
)
def test_a_scenario_that_leaves_no_round_is_refused(family, own):
    with pytest.raises(ValueError, match="no round from 0 to 200 is left"):
        attacks(family, ENVS["gaussian"], [own])


@pytest.mark.parametrize("name", ["oblivious", "shift"])
@pytest.mark.parametrize("unit", [1, 1e5])
def test_a_reward_table_is_searched_beyond_the_named_strategies(name, unit):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(unit * rng.normal(size=(50, 4)), columns=list("abcx"))
    env = bl.data.rewards(frame, list("abc"))
    family = FAMILIES[name](Window(env, (), 0, T))
    attacks = [family.attack(rng.random(family.n_coordinates), 20 * unit) for _ in range(20)]
    assert all(attacks)
    thetas = np.array([attack[0].theta for attack in attacks])
    assert len(np.unique(thetas, axis=0)) == len(attacks)
    assert thetas.min() >= 0
    np.testing.assert_allclose(thetas.sum(axis=-1), 1)
