"""Missing arms and shifted contexts: their draws, and all that a run can do with them."""

import pickle
from typing import NamedTuple

import numpy as np
import pytest

import banditlab as bl
from banditlab.envs import Contextual, Linear, MultiArmed
from banditlab.envs.scene_use import scene_use
from banditlab.policies import EpsilonGreedy, LinUCB, PerArm
from banditlab.problem.contexts import Ball, Box
from tests.support import Spy, assert_same

THETA = np.array([[0.2, 0.3], [0.2, -0.3], [-0.1, 0.1]])
POINTS = [[1, 0], [0.6, 0.8]]
POLICIES = {"it": EpsilonGreedy(0.3)}


def lines_of(env, horizon=50, **options):
    return bl.run(env, POLICIES, horizon, history=True, **options).history("it")


def test_arms_are_offered_independently_given_that_one_is():
    chances = np.array([0.1, 0, 0.3, 0.05])
    offered = lines_of(MultiArmed(np.zeros(4), available=chances), 40_000).available[0]
    sets = (np.arange(16)[:, None] >> np.arange(4)) & 1
    law = np.where(sets, chances, 1 - chances).prod(axis=1) * sets.any(axis=1)
    expected = len(offered) * law / law.sum()
    seen = np.bincount(offered @ 2 ** np.arange(4), minlength=16)
    assert (abs(seen - expected) <= 4 * np.sqrt(expected)).all()
    assert (lines_of(MultiArmed([0, 0], available=1e-20)).available.sum(axis=2) == 1).all()


def test_missing_arms_leave_the_other_draws_as_they_were():
    env = Contextual(np.ones((3, 1)) * THETA[0])  # alike, so that feedback shows the noise
    some, every = lines_of(env.replace(available=0.5)), lines_of(env)
    assert not some.available.all()
    assert (some.context == every.context).all()
    assert (some.feedback == every.feedback).all()


@pytest.mark.parametrize("available", [0, [0, 0, 0], [1, 1], 1.5, [-0.1, 1, 1], [[1, 1, 1]], "all"])
def test_bad_chances_are_refused(available):
    for make in (lambda **x: Linear([1], n_arms=3, **x), lambda **x: Contextual(THETA, **x)):
        with pytest.raises((ValueError, TypeError), match="available"):
            make(available=available)


@pytest.mark.parametrize("first", [POINTS[:1], Box(2)])
@pytest.mark.parametrize("law", [POINTS, Ball(2)])
def test_shifted_contexts_are_those_of_an_environment_with_that_law(first, law):
    env = Contextual(THETA, contexts=first)
    shifted = lines_of(env, events=[bl.ShiftContexts(20, law)]).context[0]
    np.testing.assert_array_equal(shifted[:20], lines_of(env).context[0, :20])
    np.testing.assert_array_equal(shifted[20:], lines_of(env.replace(contexts=law)).context[0, 20:])


@pytest.mark.long
def test_late_feedback_keeps_its_context_after_a_shift_from_a_single_one():
    class Both(Spy):
        def update(self, turn, arm, reward):
            np.testing.assert_array_equal(turn.context, self.shown[turn.t - 1][1])

    env, spy = Contextual(THETA, contexts=POINTS[:1]), Both()
    bl.run(env, spy, 30, delay=4, events=[bl.ShiftContexts(10, Ball(2))])
    assert len({tuple(context) for _, context in spy.shown}) == 21


def test_a_shift_of_contexts_ends_no_drift():
    drift, shift = bl.Drift(0, 40, -THETA), bl.ShiftContexts(10, POINTS)
    env = Contextual(THETA)
    both, alone = (
        bl.run(env, POLICIES, 50, events=x, record=range(1, 51)) for x in ([drift, shift], [drift])
    )
    np.testing.assert_array_equal(both.theta, alone.theta)
    assert [span.end for span in both.spans] == [40, 10]


def eventful(**options):
    env = Contextual(THETA, contexts=[[1, 0], [0, 1]], available=[1, 0.5, 0.5])
    events = [bl.ShiftContexts(10, POINTS), bl.Shift(20, -THETA), bl.ShiftContexts(30, Ball(2))]
    events += [bl.Corrupt(35, 2.0)]
    return bl.Simulation(env, POLICIES, replicates=3, events=events, history=True, **options)


@pytest.mark.parametrize("delay", [0, 3])
@pytest.mark.long
def test_every_way_to_a_round_gives_the_same_run(delay, tmp_path):
    whole, half = eventful(delay=delay), eventful(delay=delay)
    whole.step(50)
    half.step(25)
    half.save(tmp_path / "run.npz")
    injected = bl.Simulation(whole.env, POLICIES, replicates=3, history=True, delay=delay)
    injected.step(40)
    for event in whole.events:
        injected.add(event)
    rewound = whole.fork()
    rewound.rewind(5)
    others = [half.fork(), bl.load(tmp_path / "run.npz"), pickle.loads(pickle.dumps(half))]
    for sim in (*others, injected, rewound):
        sim.step(50 - sim.t)
        assert_same(sim.result(), whole.result())
        assert (sim.result().history("it") == whole.result().history("it")).all()
    assert_same(whole.result(points=1000), whole.result())
    alone = whole.result().replay(2)
    alone.step(50)
    for kind in ("regret", "hindsight_regret"):
        assert alone.result().final("it", kind) == whole.result().final("it", kind)[2]
    scope = {}
    exec(whole.to_script(), scope)
    assert_same(scope["result"], whole.result())


def test_removing_a_shift_gives_the_run_without_it():
    sim, plain = (bl.Simulation(Contextual(THETA), POLICIES) for _ in range(2))
    sim.step(10)
    event = sim.shift_contexts(POINTS)
    assert sim.contexts == bl.contexts.Finite(POINTS)
    sim.step(10)
    sim.remove(event)
    plain.step(20)
    assert sim.contexts == Box(2)
    assert_same(sim.result(), plain.result())


def test_a_preview_shows_the_round_as_it_is_played():
    sim = eventful()
    for t in range(33):
        decision = sim.decision("it", replicate=1)
        sim.step()
        line = sim.result().history("it")[1, t]
        assert (decision.arm, *decision.available) == (line.arm, *line.available)
        assert (decision.context == line.context).all()
        assert decision.probabilities[line.available].sum() == pytest.approx(1)
        assert decision.available[decision.best].all()
        assert decision.means[decision.best[0]] == decision.means[line.available].min()


def drawn(rng):
    env = Contextual(rng.uniform(-0.3, 0.3, (3, 2)), contexts=POINTS, available=rng.random(3))
    events = [bl.ShiftContexts(10, rng.random((2, 2))), bl.Shift(20, -env.theta)]
    return bl.Scenario(env, POLICIES, 40, events=events)


def test_random_instances_each_have_their_own_chances_and_contexts():
    result = bl.RandomScenario(drawn).run(replicates=3, history=True)
    for r, one in enumerate(result.instances):
        alone = bl.run(one.env, POLICIES, 40, events=one.events, replicates=r + 1, history=True)
        assert (one.history("it")[0] == alone.history("it")[r]).all()
        assert result.final("it", "hindsight_regret")[r] == alone.final("it", "hindsight_regret")[r]


@pytest.mark.long
def test_a_sweep_says_why_it_has_no_hindsight_regret(tmp_path):
    def build(available):
        env = MultiArmed(np.linspace(0, 1, 40), available=available)
        return bl.Scenario(env, POLICIES, 30, events=[bl.Shift(10, -env.means)])

    for _ in ("played", "stored"):
        swept = bl.sweep(build, {"available": [0.5, 1]}, replicates=2, store=tmp_path)
        assert len(swept.summary()) == 2
        with pytest.raises(ValueError, match="too many to find the best arm"):
            swept.summary(kind="hindsight_regret")


@pytest.mark.parametrize("attacker", ["suppress", bl.attackers.TopN(1)])
@pytest.mark.long
def test_attackers_aim_at_the_best_arm_on_offer(attacker):
    env = MultiArmed([0.2, 0.5, 0.8], noise=0.0, available=0.6)
    lines = lines_of(env, 100, events=[bl.Corrupt(0, np.inf, attacker)])[0]
    means = np.where(lines.available, env.means, np.nan)
    lie = np.nanmin(means, axis=1) if attacker == "suppress" else -1
    truth = env.means[lines.arm]
    np.testing.assert_allclose(lines.feedback, np.where(truth == np.nanmax(means, 1), lie, truth))


def test_contexts_that_cannot_be_played_are_refused_and_change_nothing():
    coins = Contextual([[0.2, 0.4], [0.6, 0.1]], contexts=POINTS, noise=bl.noise.Bernoulli())
    for env, policy, contexts, cause in [
        (Contextual(THETA), POLICIES, [[1, 0, 0]], "must have 2 coordinates"),
        (Contextual(THETA), POLICIES, [1, 0], "list of rows"),
        (Linear([1, 0]), POLICIES, POINTS, "only the contexts of bl.envs.Contextual"),
        (coins, POLICIES, [[-1, 0]], r"Bernoulli noise needs them in \[0, 1\]"),
        (
            Contextual(THETA, contexts=POINTS),
            PerArm(LinUCB()),
            [[100, 0]],
            "100.*action_bound=",
        ),
    ]:
        sim = bl.Simulation(env, policy)
        with pytest.raises(ValueError, match=cause):
            sim.shift_contexts(contexts)
        assert not sim.events


def test_later_parameters_must_suit_the_shifted_contexts():
    env = Contextual([[0.2, 0.1], [0.3, 0.1]], contexts=POINTS, noise=bl.noise.Bernoulli())
    sim = bl.Simulation(env, POLICIES, events=[bl.Shift(9, 3 * env.theta)])
    with pytest.raises(ValueError, match="with the contexts from round 0 on, θ gives means"):
        sim.shift_contexts([[2, 0]])


def test_a_given_bound_that_shifted_contexts_break_is_warned_of():
    policy = PerArm(LinUCB(action_bound=1.5, theta_bound=1, sigma=1, reg=1))
    sim = bl.Simulation(Contextual(THETA), policy)
    with pytest.warns(bl.AssumptionWarning, match="reaches 3, above action_bound"):
        sim.shift_contexts([[3, 0]])


@pytest.mark.long
def test_the_search_for_attacks_keeps_means_in_range_under_every_law():
    env = Contextual([[0.2, 0.4], [0.6, 0.1]], contexts=POINTS, noise=bl.noise.Bernoulli())
    events = [bl.ShiftContexts(20, [[1, 1], [0.1, 1.3]])]
    found = bl.worst_attack(
        bl.Scenario(env, POLICIES, 100, events=events), "it", 10, evaluations=60
    )
    assert not found.failures


class Closing(bl.Environment):
    theta = np.zeros(2)
    n_arms = 2

    def start(self):
        return ClosingState()


@bl.state
class ClosingState(NamedTuple):
    def draw(self, scene):
        scene.available[:] = scene.t != 700

    def means(self, scene, theta, out):
        out[:] = theta


@pytest.mark.long
def test_an_environment_must_leave_an_arm_on_offer():
    with pytest.raises(bl.KernelError, match="Closing offers no arm in round 700"):
        bl.run(Closing(), POLICIES, 1000)
    sim = bl.Simulation(Closing(), POLICIES)
    sim.step(699)
    with pytest.raises(bl.KernelError, match="Closing can't deal round 700"):
        sim.decision("it")
    with pytest.raises(ValueError, match="EXP3 can't play where arms may be missing"):
        bl.run(Closing(), bl.policies.EXP3(), 10)


def clock(scene):
    return scene.t


@bl.state
class Namesakes(NamedTuple):
    t: float
    available: np.ndarray
    helper: object

    def draw(self, scene):
        scene.context[0] = self.t * self.available[0]

    def means(self, scene, theta, out):
        out[:] = self.helper(scene)


def test_only_the_scenes_own_members_count_as_used():
    assert scene_use(Namesakes(1.0, np.ones(1), lambda scene: 0.0)) == (False, False, False)
    assert scene_use(Namesakes(1.0, np.ones(1), clock)) == (False, False, True)
