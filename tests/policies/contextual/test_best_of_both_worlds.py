import pickle
from typing import NamedTuple

import numpy as np
import pytest

import banditlab as bl
from banditlab.policies import FTRLLC, MWULC, UCB, BestOfBothWorlds
from tests.policies.contextual.data_dependent import Draws, Layer1, Reduction, Withheld
from tests.support import assert_same, play

pytestmark = pytest.mark.xdist_group("data-dependent")
DOM = bl.scenarios.dom().env
ARMS = bl.envs.Contextual([[0.1], [0.6], [0.9]], noise=bl.noise.Uniform(0.1))
KAPPA = 32 * 6 * np.log(10 * 6 * 150) * np.log(150)


class Hedge(bl.Policy):
    """A user's base, with the least that the protocol asks, and its chances."""

    takes_feedback_probabilities = True

    def start(self, problem):
        return HedgeState(np.zeros(problem.n_arms), np.zeros(problem.n_arms))


@bl.state(publishes=["total"])
class HedgeState(NamedTuple):
    total: np.ndarray
    p: np.ndarray

    def probabilities(self, turn):
        norm = 0.0
        for a in range(len(self.p)):
            self.p[a] = np.exp(self.total[a] / np.sqrt(turn.t))
            norm += self.p[a]
        for a in range(len(self.p)):
            self.p[a] /= norm
        return self.p

    def select(self, turn):
        return turn.sample(self.probabilities(turn))

    def propensity(self, turn, arm):
        return self.p[arm]

    def update(self, turn, arm, reward):
        self.total[arm] += reward / (self.p[arm] * turn.q)


class PlainHedge:
    takes_feedback_probabilities = True
    publishes = ("total",)

    def __init__(self):
        self.total, self.p = np.zeros(3), np.zeros(3)

    probabilities, select = HedgeState.probabilities, HedgeState.select
    propensity, update = HedgeState.propensity, HedgeState.update


class HedgeLayer:
    """`Hedge` as the transcription of the reduction wants it."""

    K, m = 3, np.zeros((3, 1))

    def restart(self):
        self.losses, self.t = np.zeros(3), 0

    def propose(self, x, draws):
        self.t += 1
        weights = np.exp(-self.losses / np.sqrt(self.t))
        self.chances = weights / weights.sum()
        return draws.choice(self.chances)

    def feed(self, x, arm, loss, q, upd):
        self.losses[arm] += upd * loss / (self.chances[arm] * q)

    def learn(self, x, arm, loss):
        pass


def follow(env, policy, reference, horizon, scale=1.0):
    """Yield the traces of each round that agrees with the transcription. The best arm moves."""
    first = int(Draws(1, 1).uniform() * 3)  # the first candidate, which starts as the worst arm
    events = [
        bl.Shift(at, np.roll(env.theta, first + turn, axis=0))
        for turn, at in enumerate((0, horizon // 8), start=1)
    ]
    rounds, result = play(env, policy, horizon, seed=1, events=events)
    for k, (t, _, x, arm, reward, propensity) in enumerate(rounds):
        now = {name: result.trace("it", name)[0, k] for name in result.traces("it")}
        assert reference.choose(x, Draws(1, t)) == arm, t
        assert now["q2"] == pytest.approx(reference.q[1], rel=1e-9)
        if "chances" not in now:
            assert propensity == pytest.approx(reference.chances[arm], rel=1e-4)
        reference.feed(t, x, -reward / scale)
        assert now["candidate"] == reference.candidate
        assert (now["epoch"], now["epoch_start"]) == (
            len(reference.starts) - 1,
            reference.starts[-1],
        )
        yield now


@pytest.mark.parametrize(
    ("policy", "c1", "c2", "T", "rounds", "epochs"),
    [
        (BestOfBothWorlds(MWULC(nodes=5)), 24, 6**0.5, 600, 600, 2),
        (BestOfBothWorlds(MWULC(nodes=5), c1=0.7, c2=0.4, horizon=5000), 0.7, 0.4, 5000, 300, 2),
        (BestOfBothWorlds(MWULC("theory", nodes=5)), KAPPA**2, KAPPA * 300**0.5, 150, 150, 1),
    ],
    ids=["practical", "own constants", "theory"],
)
def test_each_round_of_the_stack_follows_the_transcription(policy, c1, c2, T, rounds, epochs):
    base = Layer1(3, 2, 5, theory=policy.base.preset == "theory")
    for now in follow(DOM, policy, Reduction(base, c1, c2, T), rounds):
        assert now["eta"] == pytest.approx(base.eta, rel=1e-9)
        assert now["prediction_error"] == pytest.approx(base.prediction_error)
        mean = np.mean(base.estimates, axis=0) if base.estimates else base.m
        np.testing.assert_allclose(now["theta"], mean, rtol=1e-4, atol=1e-5)
    assert now["epoch"] >= epochs


@pytest.mark.parametrize(
    "policy",
    [
        BestOfBothWorlds(MWULC(nodes=5), bounds=(0, 4)),
        BestOfBothWorlds(MWULC(nodes=5, bounds=(0, 4))),
    ],
    ids=["the wrapper's", "the base's"],
)
def test_all_layers_share_the_bounds(policy):
    reference = Reduction(Layer1(3, 2, 5), 24, 6**0.5, 60)
    assert len(list(follow(DOM, policy, reference, 60, scale=4))) == 60


@pytest.mark.parametrize("base", [Hedge(), PlainHedge()], ids=["compiled", "plain"])
def test_a_users_base_is_fed_and_restarted(base):
    layer = HedgeLayer()
    for now in follow(ARMS, BestOfBothWorlds(base), Reduction(layer, 12, 3**0.5, 900), 900):
        if layer.t:
            np.testing.assert_allclose(now["total"], -layer.losses)
    assert now["epoch"] >= 3


def test_probabilities_are_the_chances_of_play_and_do_not_change_it():
    reference = Reduction(HedgeLayer(), 12, 3**0.5, 300)
    rounds = follow(ARMS, Withheld(BestOfBothWorlds(Hedge())), reference, 300)
    np.testing.assert_allclose(next(rounds)["chances"], 1 / 3)  # no candidate is drawn yet
    for now in rounds:
        np.testing.assert_allclose(now["chances"], reference.chances)


class Silent:
    takes_feedback_probabilities = True

    def select(self, turn):
        return turn.integer(3)

    def update(self, turn, arm, reward):
        pass


def test_it_states_probabilities_only_where_the_base_does():
    bases = {"it": Silent(), "plain": PlainHedge(), "compiled": Hedge()}
    sim = bl.Simulation(ARMS, {k: BestOfBothWorlds(v) for k, v in bases.items()}, horizon=10)
    sim.step(5)
    assert sim.decision("it").probabilities is None
    np.testing.assert_allclose(*(sim.decision(k).probabilities for k in ("plain", "compiled")))


def test_the_first_candidate_is_uniform():
    result = bl.run(DOM, {"it": BestOfBothWorlds()}, 1, replicates=900)
    counts = np.bincount(result.trace("it", "candidate")[:, 0])
    np.testing.assert_allclose(counts, 300, atol=4 * np.sqrt(200))


def test_rewinding_across_epochs_gives_the_unbroken_run():
    scenario = bl.scenarios.sw(horizon=3000)
    sim = scenario.simulation(replicates=3)
    sim.step(2000)
    sim.rewind(20)
    sim.step(2980)
    assert_same(sim.result(), scenario.run(replicates=3, threads=1))


def test_an_agent_skips_rounds_and_pickles():
    agent = BestOfBothWorlds(Hedge()).agent(n_arms=3, horizon=400, seed=0)
    for t in range(400):
        arm = agent.select()
        if t % 3:
            agent.update(loss=[0.9, 0.1, 0.9][arm])
        else:
            agent.skip()
    assert agent.published()["candidate"] == 1
    copy = pickle.loads(pickle.dumps(agent))
    assert [agent.select() for _ in range(50)] == [copy.select() for _ in range(50)]


@pytest.mark.parametrize("base", [UCB(), FTRLLC(), BestOfBothWorlds()], ids=repr)
def test_a_base_that_ignores_feedback_probabilities_is_refused(base):
    with pytest.raises(ValueError, match=r"base must take feedback probabilities.*use MWULC"):
        BestOfBothWorlds(base)


def test_a_bad_arm_from_the_base_is_reported():
    class Astray(PlainHedge):
        def select(self, turn):
            return 7

    with pytest.raises(bl.KernelError, match="select returned 7"):
        bl.run(ARMS, BestOfBothWorlds(Astray()), 5)


def test_it_needs_a_horizon():
    with pytest.raises(ValueError, match="BestOfBothWorlds needs a horizon"):
        bl.Simulation(DOM, BestOfBothWorlds())
