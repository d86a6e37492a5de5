import numpy as np
import pandas as pd
import pytest

import banditlab as bl
from banditlab.data import evaluate, log_of, read_log, replay

THETA = np.array([[0.1, 0.3], [0.0, -0.3], [0.2, 0.0]])
ENV = bl.envs.Contextual(THETA)  # x = (1, u), with u uniform on [−1, 1]
TRUTH = 0.05 - 0.15  # the loss of playing arm 0 where u < 0, and arm 1 elsewhere
RUNS = 400


@pytest.fixture(scope="module")
def result():
    """A logging policy that learns, so its rows are not independent."""
    return bl.run(ENV, bl.policies.FTRLLC(), horizon=2000, replicates=RUNS, history=True, traces=[])


def assert_covers(tables, truth):
    value, low, high = np.array(tables).T[:3]
    runs = len(tables)
    assert (np.abs(value.mean(axis=-1) - truth) < 4 * value.std(axis=-1) / runs**0.5).all()
    coverage = ((low < truth) & (truth < high)).mean(axis=-1)
    assert (np.abs(coverage - 0.95) < 3 * (0.95 * 0.05 / runs) ** 0.5).all(), coverage


def test_every_estimator_covers_the_known_value(result):
    tables = []
    for replicate in range(RUNS):
        log = log_of(result, replicate=replicate)
        target = np.eye(3)[(log.features.x1 > 0).astype(int)]
        tables.append(evaluate(log, target, log.contexts @ THETA.T))
    assert_covers(tables, TRUTH)


class Threshold:
    sees = "contexts"

    def select(self, turn):
        return int(turn.context[1] > 0)

    def update(self, turn, arm, reward):
        pass


def test_replay_covers_the_known_value(result):
    tables = [
        replay(log_of(result, replicate=seed), Threshold(), horizon=20, seed=seed).iloc[0]
        for seed in range(RUNS)
    ]
    assert_covers(tables, TRUTH)


def test_a_log_is_the_history_and_survives_a_file(result, tmp_path):
    log, history = log_of(result, "FTRLLC", replicate=1), result.history("FTRLLC")[1]
    log.to_csv(tmp_path / "log.csv")
    read = read_log(tmp_path / "log.csv", features=["x0", "x1"])
    assert read.losses
    pd.testing.assert_frame_equal(read.to_frame(), log.to_frame())
    for name in ("arm", "feedback", "propensity"):
        np.testing.assert_array_equal(getattr(read, name), history[name])
    np.testing.assert_array_equal(read.features, history["context"])


def test_a_simulated_log_is_replayed_in_the_order_of_time():
    sim = bl.Simulation(bl.envs.MultiArmed([0.9, 0.1]), bl.policies.Uniform(), history=True)
    sim.step(500)
    sim.shift([0.1, 0.9])
    sim.step(500)
    log, policy = log_of(sim), bl.policies.Uniform()
    rounds = replay(log, policy, by_round=True)
    assert rounds.equals(replay(log, policy, shuffle=False, by_round=True))


def test_what_cannot_be_logged_or_evaluated():
    env, policy = bl.envs.MultiArmed([0, 1]), bl.policies.UCB()
    sim = bl.Simulation(env, {"a": policy, "b": policy}, history=True)
    with pytest.raises(ValueError, match="nothing to log"):
        log_of(sim, "a")
    sim.step(10)
    assert list(log_of(sim, "a").to_frame()) == ["arm", "reward"]
    with pytest.raises(ValueError, match="no propensities"):
        evaluate(log_of(sim, "a"), [0.5, 0.5])
    with pytest.raises(ValueError, match="Name the policy"):
        log_of(sim)
    with pytest.raises(ValueError, match="replicate"):
        log_of(sim, "a", replicate=1)
    with pytest.raises(ValueError, match="history=True"):
        log_of(bl.Simulation(env, policy))
    with pytest.raises(ValueError, match="fresh actions"):
        log_of(bl.Simulation(bl.envs.Linear([1, 0], n_arms=3), policy, history=True))


def test_the_log_of_a_random_instance_has_its_own_arms():
    def draw(rng):
        env = bl.envs.MultiArmed(rng.random(rng.integers(2, 9)), noise=bl.noise.Bernoulli())
        return bl.Scenario(env, bl.policies.UCB(), 40)

    family = bl.RandomScenario(draw)
    result = family.run(replicates=3, history=True)
    for replicate in range(3):
        log = log_of(result, replicate=replicate)
        alone = family.instance(replicate).run(replicates=3, history=True)
        assert len(log.arms) == alone.env.n_arms
        assert log.to_frame().equals(log_of(alone, replicate=replicate).to_frame())
