"""Plain Python that draws random numbers without its turn."""

import copy
import functools
import importlib.util
import math
import pickle
import random
import sys
import threading
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats

import banditlab as bl
from banditlab.compiler import twisters
from banditlab.experiments.attacks.window import Window
from banditlab.own_code.generators import OuterGenerators, check_layouts
from banditlab.own_code.seeded import seeded
from tests.extending.stand_in_for_torch import stand_in_for_torch
from tests.support import assert_same

ARMS = bl.envs.MultiArmed([0.2, 0.8, 0.5])
RNG, LEGACY, PYTHONS = np.random.default_rng(0), np.random.RandomState(0), random.Random(0)


def from_a_helper():
    return RNG.random()


# Each gives a uniform number, from what a policy holds.
SOURCES = {
    "np.random": lambda held: np.random.rand(),
    "a normal, which leaves a spare": lambda held: NormalDist().cdf(np.random.randn()),
    "random": lambda held: random.random(),
    "random's spare normal": lambda held: NormalDist().cdf(random.gauss(0, 1)),
    "a new generator": lambda held: np.random.default_rng().random(),
    "a new Random": lambda held: random.Random().random(),
    "a held Generator": lambda held: held["deep"][0].random(),
    "a held RandomState": lambda held: NormalDist().cdf(held["deep"][0].randn()),
    "a held Random": lambda held: held["deep"][0].random(),
    "a held built-in method": lambda held: held["deep"][0](),
    "a module's Generator": lambda held: from_a_helper(),
    "a module's RandomState": lambda held: LEGACY.rand(),
    "a module's Random": lambda held: PYTHONS.random(),
}
HELD = {
    "a held Generator": np.random.default_rng,
    "a held RandomState": np.random.RandomState,
    "a held Random": random.Random,
    "a held built-in method": lambda: random.Random().random,
}


class Drawing:
    publishes, number = ("number",), 0.0

    def __init__(self, uniform, held):
        self.uniform, self.held = uniform, {"deep": [held]}

    def select(self, turn):
        self.number = self.uniform(self.held)
        return int(self.number * turn.n_arms)

    def update(self, turn, arm, reward):
        pass


def drawing(source):
    return Drawing(SOURCES[source], HELD.get(source, int)())


def users_generators():
    states = np.random.get_state(), random.getstate(), LEGACY.get_state(), PYTHONS.getstate()
    return pickle.dumps((states, RNG.bit_generator.state))


def simulation(policies, **options):
    return bl.Simulation(ARMS, policies, **{"replicates": 3, "record": range(1, 41)} | options)


def numbers(sim, label="it"):
    sim.step(40 - sim.t)
    return sim.result().trace(label, "number")


@pytest.mark.parametrize("source", SOURCES)
def test_a_seed_fixes_every_draw_and_no_two_are_alike(source):
    np.random.randn(), random.gauss(0, 1)
    before = users_generators()
    first = numbers(simulation({"it": drawing(source)}))
    assert users_generators() == before
    np.random.randn(), random.gauss(0, 1), RNG.random(), LEGACY.rand(), PYTHONS.random()

    sim = simulation({"other": drawing(source), "it": drawing(source)}, history=True)
    for n in (1, 2, 14):
        sim.step(n)
    sim.decision("it", replicate=1)
    fork = sim.fork()
    np.testing.assert_array_equal(numbers(sim), first)
    np.testing.assert_array_equal(numbers(fork), first)
    sim.rewind(5)
    np.testing.assert_array_equal(numbers(sim), first)

    both = np.append(first, numbers(simulation({"it": drawing(source)}, seed=1)))
    assert len(set(both)) == both.size
    assert stats.kstest(both, "uniform").pvalue > 1e-4


def test_the_global_generators_are_uniform_and_independent_past_one_state():
    def draws():
        return np.random.rand(700), [random.random() for _ in range(700)]

    table = np.array([seeded(("test", k), OuterGenerators(draws), draws)[0] for k in range(60)])
    assert stats.kstest(table.ravel(), "uniform").pvalue > 1e-4
    for first, second in ((table[:, 0], table[:, 1]), (table[1:], table[:-1])):
        assert stats.pearsonr(first.ravel(), second.ravel()).pvalue > 1e-4


def imports_it():
    from scipy.stats import norm

    return norm.rvs()


def calm():
    return np.linalg.norm(np.ones(3)) + math.pi


@pytest.mark.parametrize(
    ("code", "may_draw"),
    [
        (calm, False),
        (lambda: [calm() for _ in range(2)], False),
        (bl.policies.Restart(bl.policies.UCB()), False),
        (imports_it, True),
        (lambda: stats.norm.rvs(), True),
        (lambda choose=np.random.choice: choose(3), True),
        (lambda choose=random.random: choose(), True),
        (lambda module=random: module.choice([1]), True),
        (lambda name="rand": getattr(getattr(np, "random"), name)(), True),  # noqa: B009
        (functools.partial(np.random.default_rng), True),
        ({"law": [stats.norm]}, True),
    ],
)
def test_only_code_that_evidently_draws_nothing_is_spared_the_seeding(code, may_draw):
    assert OuterGenerators(code).may_draw == may_draw


def test_a_helper_that_is_defined_anew_is_seeded_too(monkeypatch):
    def played():
        sim = simulation({"it": Drawing(lambda held: calm() % 1, None)})
        sim.step(5)
        with monkeypatch.context() as patch:
            patch.setitem(globals(), "calm", from_a_helper)
            return numbers(sim)

    np.testing.assert_array_equal(played(), played())


class Mixed:
    """Of all kinds at once, and fit for a pickle."""

    publishes, number = ("number",), 0.0

    def __init__(self):
        self.rng = np.random.default_rng()

    def select(self, turn):
        self.number = (self.rng.random() + np.random.rand() + random.random() + RNG.random()) % 1
        return int(self.number * turn.n_arms)

    def update(self, turn, arm, reward):
        pass


def test_files_pickles_and_threads_change_nothing(tmp_path):
    expected, half = numbers(simulation({"it": Mixed()})), simulation({"it": Mixed()})
    half.step(17)
    half.save(tmp_path / "run.npz")
    sims = [bl.load(tmp_path / "run.npz", policies={"it": Mixed()})]
    sims += [pickle.loads(pickle.dumps(half)), half.fork(), half]
    threads = [threading.Thread(target=numbers, args=(sim,)) for sim in sims]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    for sim in sims:
        np.testing.assert_array_equal(numbers(sim), expected)


def test_a_restarted_policy_draws_anew_whatever_is_recorded():
    policies = {"it": bl.policies.Restart(drawing("a held Generator"), 7)}
    drawn = numbers(simulation(policies))
    assert len(set(drawn[drawn > 0])) == (drawn > 0).sum() > 100
    np.testing.assert_array_equal(numbers(simulation(policies, record=[40]))[:, -1], drawn[:, -1])


@bl.state(publishes=["number"])
class Pair(NamedTuple):
    members: list
    number: np.ndarray

    def select(self, turn):
        for k in range(2):
            self.number[k] = self.members[k].select(turn)
        return 0

    def update(self, turn, arm, reward):
        pass


@pytest.mark.parametrize("source", ["np.random", "a held Generator", "a module's Random"])
def test_two_policies_in_one_wrapper_draw_apart(source):
    class Both(bl.Policy):
        def start(self, problem):
            return Pair([bl.restartable(drawing(source), problem) for _ in range(2)], np.zeros(2))

    arms = numbers(simulation({"it": Both()}))
    assert stats.binomtest((arms[..., 0] == arms[..., 1]).sum(), 120, 1 / 3).pvalue > 1e-4


def test_an_agent_follows_its_seed():
    def arms(agent):
        return [(agent.select(), agent.update(0.0))[0] for _ in range(30)]

    class Mine(bl.Policy):
        def start(self, problem):
            return Mixed()

    first, second, other = (Mine().agent(n_arms=9, seed=seed) for seed in (0, 0, 1))
    assert arms(first) == arms(second) != arms(other)


@pytest.mark.parametrize("seed", [None, 0])
def test_an_agent_that_a_policy_holds_follows_the_runs_seed(seed):
    class Inner(bl.Policy):
        def start(self, problem):
            return drawing("np.random")

    def held():
        return Drawing(
            lambda held: held["deep"][0].select() / 999, Inner().agent(n_arms=999, seed=seed)
        )

    first, sim = numbers(simulation({"it": held()})), simulation({"it": held()})
    sim.step(9)
    np.testing.assert_array_equal(numbers(sim.fork()), first)
    assert len(set(map(tuple, first))) == 3


def test_an_agent_that_a_policy_makes_in_play_follows_the_runs_seed():
    def choice(held):
        if "made" not in held:
            held["made"] = Inner().agent(n_arms=999)
        return held["made"].select()

    class Inner(bl.Policy):
        def start(self, problem):
            return Uniform()

    class Uniform:
        def select(self, turn):
            return turn.integer(turn.n_arms)

        def update(self, turn, arm, reward):
            pass

    policy = Drawing(lambda held: choice(held) / 999, 0)
    first, sim = numbers(simulation({"it": policy})), simulation({"it": policy})
    sim.step(9)
    np.testing.assert_array_equal(numbers(sim.fork()), first)
    assert len(set(map(tuple, first))) == 3


def imports_torch(held):
    import torch

    return torch.rand(()).item()


def test_pytorch_follows_the_seed(monkeypatch):
    if not importlib.util.find_spec("torch"):
        monkeypatch.setitem(sys.modules, "torch", stand_in_for_torch())
    first = numbers(simulation({"it": Drawing(imports_torch, 0)}))
    torch = importlib.import_module("torch")
    own, before = torch.Generator(), torch.get_rng_state()
    outer = Drawing(lambda held: torch.rand((), generator=own).item(), 0)
    held = Drawing(lambda held: torch.rand((), generator=held["deep"][0]).item(), torch.Generator())
    for policy in (Drawing(imports_torch, 0), outer, held):
        whole, sim = numbers(simulation({"it": policy})), simulation({"it": policy})
        sim.step(9)
        np.testing.assert_array_equal(numbers(sim.fork()), whole)
        assert len(set(whole.ravel())) == whole.size
    assert torch.get_rng_state().equal(before)
    torch.rand(1)
    np.testing.assert_array_equal(numbers(simulation({"it": Drawing(imports_torch, 0)})), first)


def test_generators_that_are_laid_out_otherwise_are_not_written_to(monkeypatch):
    spare, words = twisters._offsets()
    monkeypatch.setattr(twisters, "_offsets", lambda: (spare - 8, words))
    with pytest.raises(RuntimeError, match="can't seed"):
        check_layouts.__wrapped__()


def test_the_copies_of_an_agent_without_a_seed_draw_apart():
    class Mine(bl.Policy):
        def start(self, problem):
            return drawing("a held Generator")

    agent = Mine().agent(n_arms=10**4)
    agent.select()
    assert len({copy.deepcopy(agent).select() for _ in range(4)}) > 1


@bl.state(publishes=["number"])
class Prejudice(NamedTuple):
    arm: int
    number: np.ndarray

    def select(self, turn):
        return self.arm

    def update(self, turn, arm, reward):
        pass


class Prejudiced(bl.Policy):
    def start(self, problem):
        number = np.random.rand()
        return Prejudice(int(3 * number), np.array([number]))


def test_each_replicate_has_its_own_draws_in_start():
    sim = simulation({"it": Prejudiced(), "UCB": bl.policies.UCB()}, replicates=12)
    drawn = numbers(sim)[:, -1].ravel()
    assert len(set(drawn)) == 12
    arms = (3 * drawn).astype(int)
    np.testing.assert_array_equal(sim.result().pulls["it"][:, -1], 40 * np.eye(3)[arms])
    assert [sim.decision("it", replicate=r).arm for r in range(12)] == arms.tolist()
    np.testing.assert_array_equal(
        numbers(simulation({"it": Prejudiced()}))[:, -1].ravel(), drawn[:3]
    )
    family = bl.RandomScenario(lambda rng: bl.Scenario(ARMS, {"it": Prejudiced()}, 40))
    np.testing.assert_array_equal(
        family.run(replicates=3).final("it"), sim.result().final("it")[:3]
    )


def test_starts_of_different_forms_are_refused():
    class Shapeless(bl.Policy):
        def start(self, problem):
            return Prejudice(0, np.zeros(np.random.randint(1, 10**4)))

    with pytest.raises(ValueError, match=r"Shapeless\.start draws .* different forms"):
        simulation(Shapeless())


class Noisy:
    def __init__(self):
        self.rng = random.Random(0)

    def corrupt(self, view, arm, reward):
        return reward + np.random.rand() + self.rng.random()


class Bias:
    def __init__(self, shown):
        self.shown = shown

    def corrupt(self, view, arm, reward):
        return self.shown


class Biased(bl.Attacker):
    def start(self, problem):
        return Bias(random.random())


@pytest.mark.parametrize("attacker", [Noisy, Biased])
def test_an_attacker_follows_the_seed(attacker):
    def played(*steps):
        sim = simulation({"it": Mixed()}, events=[bl.Corrupt(3, 1e9, attacker())], history=True)
        list(map(sim.step, steps))
        return sim.result()

    assert_same(result := played(40), played(2, 9, 29))
    assert len(set(result.history("it").feedback[:, -1])) == 3


def test_a_followed_function_follows_the_seed_however_it_is_stepped():
    def played(*steps, seed=0):
        wander = bl.Follow(2, lambda t: np.random.rand(3) * RNG.random() if t > 5 else ARMS.theta)
        sim = simulation(bl.policies.UCB(), events=[wander], seed=seed)
        list(map(sim.step, steps))
        return sim.result()

    assert_same(result := played(40), played(3, 1, 7, 29))
    assert len(set(result.theta[5:, 0]) | set(played(40, seed=1).theta[5:, 0])) == 70


def test_an_attack_search_sees_the_path_of_its_runs_seed():
    events = (bl.Follow(0, lambda t: np.random.rand(3)),)
    sim = simulation(bl.policies.UCB(), events=events, seed=5)
    sim.step(4)
    np.testing.assert_array_equal(Window(ARMS, events, 0, 9, 5).theta(3), sim.result().theta[3])


def test_random_instances_follow_the_seed_in_a_sweep_too():
    def draw(rng):
        return bl.Scenario(bl.envs.MultiArmed(np.random.rand(3) * RNG.random()), Mixed(), 10)

    family = bl.RandomScenario(draw)
    result = family.run(replicates=4, threads=2)
    assert len({family.instance(r, seed=s).env.theta[0] for r in range(3) for s in range(2)}) == 6
    swept = bl.sweep(lambda x: family, {"x": [0, 1]}, replicates=4).to_frame()
    np.testing.assert_array_equal(swept["regret"], np.tile(result.final("Mixed"), 2))


def test_start_may_wait_for_a_sweep_of_plain_policies():
    class SelfTuning(bl.Policy):
        def start(self, problem):
            bl.sweep(lambda x: bl.Scenario(ARMS, Mixed(), 3), {"x": [0]}, replicates=1)
            return Mixed()

    expected = numbers(simulation({"it": Mixed()}, replicates=1))
    np.testing.assert_array_equal(numbers(simulation({"it": SelfTuning()}, replicates=1)), expected)


def test_a_generator_that_takes_no_seed_is_refused():
    system = random.SystemRandom()
    with pytest.raises(TypeError, match="SystemRandom, which takes no seed"):
        simulation(bl.policies.UCB(), events=[bl.Follow(0, lambda t: [system.random()] * 3)])
