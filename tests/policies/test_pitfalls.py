"""Ways in which bandit libraries have failed their users, tried on every policy."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import stats

import banditlab as bl
from banditlab.compiler.methods import has_method
from banditlab.engine import timeline
from banditlab.policies.starting import begin
from tests.policies.catalogue import EVERY_POLICY, seeing
from tests.support import assert_same, directions

# Tests of every policy share a worker, so that no policy is compiled twice at once.
pytestmark = [
    pytest.mark.filterwarnings("ignore::banditlab.AssumptionWarning"),
    pytest.mark.xdist_group("every policy"),
]
COIN = bl.noise.Bernoulli()
ARMS = bl.envs.MultiArmed([0.2, 0.8, 0.5], noise=COIN)
HOME = {
    "arms": ARMS,
    "actions": bl.envs.Linear([0.5, -0.3], n_arms=5, noise=bl.noise.Uniform(0.3)),
    "contexts": bl.envs.Contextual([[0.3, 0.2], [0.6, -0.2], [0.7, 0.1]], noise=COIN),
}
FIXED = HOME["actions"].replace(actions=directions(0, 40, 130, 200, 290))


def home(policy):
    return FIXED if policy.needs_fixed_actions else HOME[policy.sees]


def each(policies):
    return pytest.mark.parametrize("policy", policies.values(), ids=policies)


def has_probabilities(policy):
    return has_method(begin(policy, ARMS.problem(100)), "probabilities")


def assert_finite(result):
    for name in result.traces("it"):
        values = result.trace("it", name)
        assert not np.isnan(values).any(), name
        assert name == "width" or np.isfinite(values).all(), name  # unplayed arms: infinite


@each(EVERY_POLICY)
def test_the_contract_holds(policy):
    assert bl.check_policy(policy, env=home(policy), rounds=300).passed


@each(EVERY_POLICY)
def test_identical_arms_are_played_equally_often(policy):
    twins = bl.envs.MultiArmed([0.5] * 5, noise=COIN)
    result = bl.run(twins, {"it": policy}, 12, replicates=600, history=True, traces=[], record=[1])
    for arms in result.history("it").arm.T[[0, 1, 6, 11]]:
        assert stats.chisquare(np.bincount(arms, minlength=5)).pvalue > 1e-5


@each(EVERY_POLICY)
def test_seeds_and_replicates_differ_and_threads_and_copies_do_not(policy, monkeypatch):
    monkeypatch.setattr(timeline, "_THREADED_SECONDS", 0.0)
    env = home(policy)

    def start(**options):
        sim = bl.Simulation(env, {"it": policy}, replicates=3, horizon=200, history=True, **options)
        sim.step(70)
        return sim

    sims = [start(threads=1), start(seed=1), start(threads=3)]
    sims += [copy.deepcopy(sims[0]), pickle.loads(pickle.dumps(sims[0]))]
    for sim in sims:
        sim.step(130)
    first, reseeded, *alike = (sim.result() for sim in sims)
    feedback = np.vstack([result.history("it").feedback for result in (first, reseeded)])
    assert len(np.unique(feedback, axis=0)) == 6
    for result in alike:
        assert_same(result, first)


@pytest.mark.parametrize(
    "policy",
    [
        pytest.param(policy, id=name, marks=[pytest.mark.long] * (name == "LinTsallisINF"))
        for name, policy in EVERY_POLICY.items()
        if has_probabilities(policy)
    ],
)
@pytest.mark.long
def test_weights_survive_ten_million_rounds(policy):
    env = bl.envs.MultiArmed([0.0, 1.0], noise=COIN)
    sim = bl.Simulation(env, {"it": policy}, horizon=10**7 + 1, record=[10**5])
    sim.step(10**7)
    assert_finite(sim.result())
    chances = sim.decision("it").probabilities
    assert (chances >= 0).all() and chances.sum() == pytest.approx(1)


@each(seeing("actions"))
def test_collinear_actions_leave_the_state_finite_and_the_best_arm_found(policy):
    env = bl.envs.Linear([0.6, 0.6, 0.5], actions=np.outer([1, 0.5, -1], [0.6, 0.8, 0]), noise=0.1)
    result = bl.run(env, {"it": policy}, 100_000, record=[15_000])
    assert_finite(result)
    assert result.pulls["it"][0, -1].argmax() == 0
    assert np.abs(result.trace("it", "theta")[..., 2]).max() == 0


@each({name: one for name, one in seeing("actions").items() if not one.needs_fixed_actions})
def test_an_agent_takes_any_number_of_actions_and_refuses_what_would_ruin_it(policy):
    agent, random = policy.agent(dim=2, horizon=400, seed=0), np.random.default_rng(0)
    for t in range(400):
        if t == 10:
            before = agent.published()
            agent.select([[1e10, 1e10]])
            if policy.name == "HvtUCB":  # its weights bound what any one action can do
                agent.update(1.0)
                before = agent.published()
                agent.select([[0.5, 0.5]])
            else:
                with pytest.raises(ValueError, match="rescale the features"):
                    agent.update(1.0)
            with pytest.raises(ValueError, match="not nan"):
                agent.update(np.nan)
            np.testing.assert_array_equal(agent.published()["theta"], before["theta"])
        actions = random.uniform(-0.7, 0.7, (random.integers(1, 9), 2))
        agent.update(float(actions[agent.select(actions), 0] > 0))
    estimate = agent.published()["theta"]
    assert estimate[0] > 3 * abs(estimate[1])


@each(EVERY_POLICY)
def test_the_state_does_not_grow_with_the_horizon(policy):
    if hasattr(policy, "block"):  # its windows are as long as its blocks, by default d√T
        policy = policy.replace(block=100)

    def size(horizon):
        sim = bl.Simulation(home(policy), policy, horizon=horizon)
        return sim._timeline.compiled_run.arena.memory.nbytes

    assert size(10**9) == size(10**5)


def test_the_record_does_not_grow_with_the_horizon():
    def peak(horizon):
        tracemalloc.start()
        bl.run(ARMS, bl.policies.UCB(), horizon, events=[bl.Corrupt(horizon // 2, 10)])
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(1000)
    assert peak(10**7) < 1.5 * peak(10**5)
