"""Reactive attackers in a run: both regrets and the account against brute force."""

import math
import pickle
from typing import NamedTuple

import numpy as np
import pytest

import banditlab as bl
from banditlab.envs.attackers import Lure, Punish
from banditlab.policies import UCB, DLinUCB, Uniform
from tests.engine.dealers import (
    Grudge,
    PlainGrudge,
    best_map_rewards,
    features_of,
    generated_events,
    transcribed,
)
from tests.engine.worlds import LOOSE, WORLDS
from tests.support import assert_same, play

pytestmark = pytest.mark.filterwarnings("ignore::banditlab.AssumptionWarning")
T = 150
EVERY = range(1, T + 1)
ARMS, CONTEXTS = WORLDS["arms"].env, WORLDS["finite contexts"].env
COINS = bl.envs.MultiArmed([0.2, 0.7, 0.5], noise=bl.noise.Bernoulli())
POLICIES = {"UCB": UCB(), "Uniform": Uniform()}
long = pytest.mark.long
FINITE = ["finite contexts", *(pytest.param(x, marks=long) for x in ("arms", "fixed actions"))]


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-9)


def run(env, *events, **options):
    options = {"replicates": 2, "record": EVERY, "history": True, **options}
    return bl.run(env, POLICIES, T, events=events, **options)


@pytest.mark.parametrize("world", FINITE)
@pytest.mark.parametrize("seed", range(12))
def test_generated_mixes_of_events_match_brute_force(world, seed):
    env = WORLDS[world].env.replace(noise=0)
    events = generated_events(env, np.random.default_rng(seed), T)
    result = run(env, *events, seed=seed, delay=3 * (seed % 4 == 3))
    for label in POLICIES:
        for r in range(2):
            features, lines = features_of(result, label, r), result.history(label)[r]
            true, dealt, _, spent = transcribed(result, label, r, features)
            played = np.arange(T), lines.arm
            close(lines.feedback * (-1 if env.losses else 1), dealt[played])
            close(result.corruption[label][r], spent)
            close(result.regret[label][r], np.cumsum(true.max(axis=1) - true[played]))
            hindsight = best_map_rewards(dealt, features) - np.cumsum(dealt[played])
            close(result.hindsight_regret[label][r], hindsight)


@long
@pytest.mark.parametrize("seed", range(12))
def test_mixes_with_missing_arms_and_shifted_contexts_match_brute_force(seed):
    random = np.random.default_rng(seed)
    env = CONTEXTS.replace(noise=0, available=[1, 0.5, 0.7] if seed % 3 else None)
    laws = random.uniform(-0.7, 0.7, (2, 2)), bl.contexts.Sphere(2), CONTEXTS.contexts
    shifts = [bl.ShiftContexts(random.integers(T), laws[k]) for k in random.choice(3, seed % 4)]
    result = run(env, *generated_events(env, random, T), *shifts, seed=seed)
    for label in POLICIES:
        lines = result.history(label)[1]
        true, dealt, _, spent = transcribed(result, label, 1, lines.context)
        played = np.arange(T), lines.arm
        best = true.max(axis=1, where=lines.available if seed % 3 else True, initial=-np.inf)
        close(-lines.feedback, dealt[played])
        close(result.corruption[label][1], spent)
        close(result.regret[label][1], np.cumsum(best - true[played]))
    assert result.has("hindsight_regret") == (not shifts and not seed % 3)


@long
def test_a_sweep_over_an_attackers_option_equals_its_runs():
    def scenario(memory):
        return bl.Scenario(CONTEXTS, POLICIES, T, events=[bl.Corrupt(5, 30, Punish(memory))])

    swept = bl.sweep(scenario, {"memory": [2, 40]}, replicates=3)
    runs = [scenario(k).run(replicates=3).summary("hindsight_regret")["mean"] for k in (2, 40)]
    close(swept.summary("hindsight_regret")["mean"], np.concatenate(runs))


@long
@pytest.mark.parametrize("world", ["fresh actions", "continuous contexts"])
def test_endless_scenes_have_the_true_regret_and_refuse_the_other(world, tmp_path):
    env = WORLDS[world].env.replace(noise=0)
    rounds, result = play(env, UCB(), T, events=generated_events(env, np.random.default_rng(1), T))
    features = [one.context if env.kind == "contexts" else one.actions for one in rounds]
    true, dealt, _, spent = transcribed(result, "it", 0, features)
    played = np.arange(T), [one.arm for one in rounds]
    close([one.reward for one in rounds], dealt[played])
    close(result.corruption["it"][0], spent)
    close(result.regret["it"][0], np.cumsum(true.max(axis=1) - true[played]))
    with pytest.raises(ValueError, match="reactive attacker"):
        result.summary("hindsight_regret")
    result.save(tmp_path / "result.npz")
    for one in (result, bl.load(tmp_path / "result.npz")):
        assert not one.has("hindsight_regret")
        with pytest.raises(ValueError, match="reactive attacker"):
            one.hindsight_regret["it"]


def test_the_hindsight_regret_returns_with_a_rewind_to_before_the_attack():
    sim = bl.Simulation(WORLDS["continuous contexts"].env, UCB(), events=[bl.Corrupt(9, 5, Lure())])
    sim.step(20)
    assert not sim.result(points=10).has("hindsight_regret")
    sim.rewind(9)
    assert sim.result().has("hindsight_regret")


def test_the_traces_of_losses_are_under_the_parameters_dealt():
    events = bl.Corrupt(10, 9, Grudge()), bl.Corrupt(80, 4), bl.Corrupt(110, math.inf, Grudge())
    result = run(CONTEXTS, *events, traces=["best_loss", "loss_variance"])
    for label in POLICIES:
        lines = result.history(label)[1]
        _, dealt, thetas, _ = transcribed(result, label, 1, lines.context)
        close(result.trace(label, "best_loss")[1], -best_map_rewards(dealt, lines.context))
        errors = (lines.feedback[:t] - lines.context[:t] @ thetas[:t].mean((0, 1)) for t in EVERY)
        close(result.trace(label, "loss_variance")[1], [one @ one for one in errors])


class Flip:
    def deal(self, view, theta):
        theta *= -1


@long
@pytest.mark.parametrize("world", ["arms", "fixed actions", "finite contexts"])
def test_dealing_the_flipped_theta_is_the_strategy_flip(world):
    env, policy = WORLDS[world].env, DLinUCB(0.97, **LOOSE)
    policy = bl.policies.PerArm(policy) if env.kind == "contexts" else policy
    ours, theirs = (
        bl.run(env, {"it": policy}, 300, replicates=3, events=[bl.Corrupt(20, 77.7, strategy)])
        for strategy in (Flip(), "flip")
    )
    for name in ("regret", "hindsight_regret", "corruption"):
        close(getattr(ours, name)["it"], getattr(theirs, name)["it"])
    close(ours.trace("it", "covered_proxy"), theirs.trace("it", "covered_proxy"))


def test_plain_python_equals_compiled_code():
    compiled, plain = (run(CONTEXTS, bl.Corrupt(5, 20, one)) for one in (Grudge(), PlainGrudge()))
    for label in POLICIES:
        close(plain.hindsight_regret[label], compiled.hindsight_regret[label])
        assert (plain.corruption[label][:, -1] == 20).all()


def test_an_attacker_that_changes_nothing_changes_no_bit():
    assert_same(run(CONTEXTS, bl.Corrupt(0, 5, Grudge(0.0))), run(CONTEXTS))


@pytest.mark.parametrize(
    "attacker", [Lure(memory=20), Grudge(), PlainGrudge()], ids=["Lure", "compiled", "plain"]
)
def test_steps_threads_rewinds_forks_and_pickles_change_no_bit(attacker):
    events = [bl.Corrupt(20, 9, attacker), bl.Corrupt(90, 3), bl.Corrupt(120, 40, attacker)]
    whole = run(CONTEXTS, *events, threads=2)
    sim = bl.Simulation(CONTEXTS, POLICIES, replicates=2, record=EVERY, threads=1)
    sim.step(50)
    for event in events:
        sim.add(event)
    for t in (10, 33, 100, 130):
        sim.step(T - sim.t)
        sim.rewind(t)
        for twin in (sim.fork(), pickle.loads(pickle.dumps(sim))):
            for rounds in (1, 7, T - t - 8):
                twin.step(rounds)
            assert_same(twin.result(), whole)
    sim.step(T - sim.t)
    for event in events:
        sim.remove(event)
    assert_same(sim.result(), run(CONTEXTS))


@pytest.mark.parametrize("saved_at", [40, 100])
@pytest.mark.parametrize("replay", [False, True])
def test_files_and_scripts_go_on_as_the_run_does(tmp_path, saved_at, replay):
    events = [bl.Corrupt(20, math.inf, Punish(30)), bl.Corrupt(90, 3)]
    sim = bl.Simulation(CONTEXTS, POLICIES, replicates=2, record=EVERY, events=events)
    sim.step(saved_at)
    sim.save(tmp_path / "run.npz")
    loaded = bl.load(tmp_path / "run.npz", replay=replay)
    loaded.step(T - saved_at)
    exec(loaded.to_script(), scope := {})
    for result in (loaded.result(), scope["result"]):
        assert_same(result, run(CONTEXTS, *events))


def test_random_instances_that_share_memory_start_afresh():
    def draw(random):
        env = bl.envs.MultiArmed(random.uniform(-0.5, 0.5, 3), noise=0)
        return bl.Scenario(env, POLICIES, T, events=[bl.Corrupt(10, 20, Grudge())])

    result = bl.RandomScenario(draw).run(replicates=4, record=EVERY, history=True, threads=1)
    for one in result.instances:
        features = features_of(one, "UCB", 0)
        _, dealt, _, _ = transcribed(one, "UCB", 0, features)
        earned = np.cumsum(one.history("UCB")[0].feedback)
        close(one.hindsight_regret["UCB"][0], best_map_rewards(dealt, features) - earned)


class Witness:
    def __init__(self):
        self.calls = []

    def __deepcopy__(self, memo):
        return self

    def deal(self, view, theta):
        self.calls.append((view, view.uniform(), np.random.random()))
        theta += 0.25

    def observe(self, view, arm, reward):
        self.deal(view, np.zeros(1))


def test_deal_sees_a_scene_only_if_it_never_changes():
    for env, hidden in ((ARMS, False), (CONTEXTS, True)):
        bl.run(env, Uniform(), 9, events=[bl.Corrupt(2, 0.5, witness := Witness())])
        views, *draws = zip(*witness.calls, strict=True)
        assert [view.t for view in views] == [3, 3, 4, 4]
        assert (views[0].budget_left, views[-1].budget_left) == (0.5, 0)
        assert all((x is None) == hidden for x in (views[0].means, views[0].context))
        assert views[1].means.shape == (3,)
        assert len(set(draws[0] + draws[1])) == 8


def test_a_table_keeps_its_own_distance_and_conditions():
    env = bl.data.RewardTable(np.eye(2), [[0.0, 3.0], [1.0, 0.5]], arms=("a", "b"))

    class Exchange:
        def deal(self, view, theta):
            theta[:] = theta[::-1].copy()

    ours, theirs = (run(env, bl.Corrupt(5, 100, one)) for one in (Exchange(), "flip"))
    close(ours.hindsight_regret["UCB"], theirs.hindsight_regret["UCB"])
    close(ours.corruption["UCB"], theirs.corruption["UCB"])
    with pytest.raises(ValueError, match="the theta dealt must be a permutation"):
        run(env, bl.Corrupt(5, 100, Flip()))
    with pytest.raises(ValueError, match="Punish needs means that follow from θ"):
        run(env, bl.Corrupt(5, 100, Punish()))


@bl.state
class Faulty(NamedTuple):
    fault: int

    def deal(self, view, theta):
        if view.t == 30:
            theta[99 if self.fault == 0 else 0] = np.nan if self.fault == 1 else 1.5


@bl.state
class Returns(NamedTuple):
    def deal(self, view, theta):
        return theta - 0.5


@bl.state
class Peeks(NamedTuple):
    def deal(self, view, theta):
        theta[0, 0] = view.context[0]


class PlainReturns:
    deal = Returns.deal


class PlainPeeks:
    deal = Peeks.deal


@long
@pytest.mark.parametrize(
    ("env", "attacker", "words"),
    [
        (COINS, Faulty(0), r"Faulty failed in round 30, against UCB(?s:.*)theta\[99"),
        (COINS, Faulty(1), "in round 30, against UCB: deal must write finite numbers"),
        (COINS, Faulty(2), r"in round 30, against UCB: deal gave a mean outside \[0, 1\]"),
        (COINS, Returns(), "must write to theta"),
        (COINS, PlainReturns(), "must write to theta"),
        (CONTEXTS, Peeks(), "the round is not drawn yet"),
        (CONTEXTS, PlainPeeks(), "the round is not drawn yet"),
    ],
)
def test_a_faulty_attacker_is_explained_and_the_run_goes_on_without_it(env, attacker, words):
    sim = bl.Simulation(env, POLICIES, replicates=2, record=EVERY)
    with pytest.raises((ValueError, TypeError), match=words):
        sim.corrupt(50, attacker), sim.step(T)
    for event in sim.events:
        sim.remove(event)
    sim.step(T - sim.t)
    assert_same(sim.result(), run(env))


def test_methods_that_would_not_be_called_are_refused():
    class Both(Flip):
        def corrupt(self, view, arm, reward):
            return reward

    class Misspelt(Flip):
        def obsreve(self, view, arm, reward):
            pass

    class Short:
        def deal(self, theta):
            pass

    for attacker, words in (
        (Both(), "both corrupt and deal"),
        (Misspelt(), "did you mean observe"),
        (Short(), r"must take \(self, view, theta\)"),
        (Flip, "is the class Flip: call it"),
    ):
        with pytest.raises((ValueError, TypeError), match=words):
            bl.Simulation(ARMS, UCB()).corrupt(5, attacker)
