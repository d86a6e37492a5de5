"""Logs of rounds in which some arms were not on offer."""

import numpy as np
import pandas as pd
import pytest

import banditlab as bl

ENV = bl.envs.MultiArmed([0.2, 0.5, 0.8], noise=bl.noise.Bernoulli(), available=[1, 0.5, 0.3])
BEST_ON_OFFER = 0.3 * 0.8 + 0.7 * (0.5 * 0.5 + 0.5 * 0.2)


@pytest.fixture(scope="module")
def log():
    return bl.data.log_of(bl.run(ENV, bl.policies.EpsilonGreedy(0.6), 20_000, history=True))


def test_a_target_chooses_among_the_arms_on_offer(log):
    estimate = bl.data.evaluate(log, [1e-12, 1e-6, 1 - 1e-6]).loc["ips"]
    assert estimate.low < BEST_ON_OFFER < estimate.high < estimate.low + 0.05
    with pytest.raises(ValueError, match="only arms that were missing in row"):
        bl.data.evaluate(log, [0, 0, 1])


class Highest:
    def select(self, turn):
        return turn.argmax(np.arange(3.0))

    def update(self, turn, arm, reward):
        pass


@pytest.mark.long
def test_replay_shows_each_rows_arms(log):
    estimate = bl.data.replay(log, Highest()).iloc[0]
    assert estimate.low < BEST_ON_OFFER < estimate.high < estimate.low + 0.05
    with pytest.raises(ValueError, match="EXP3 can't play where arms may be missing"):
        bl.data.replay(log, bl.policies.EXP3())


def test_a_file_keeps_the_arms_on_offer(log, tmp_path):
    log.to_csv(tmp_path / "log.csv")
    np.testing.assert_array_equal(bl.data.read_log(tmp_path / "log.csv").available, log.available)


def test_a_table_must_offer_each_arm_that_was_played():
    table = pd.DataFrame({"arm": ["a", "b"], "reward": [0, 1], "available: a": [True, False]})
    with pytest.raises(ValueError, match="available: b"):
        bl.data.read_log(table, propensity=0.5)
    with pytest.raises(ValueError, match="1 where this arm was played"):
        bl.data.read_log(table.assign(**{"available: b": [1, 0]}), propensity=0.5)
    log = bl.data.read_log(table.assign(**{"available: b": [1, 1]}), propensity=0.5)
    assert log.available.tolist() == [[True, True], [False, True]]
