from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import banditlab as bl
from banditlab.data import DataWarning, read_log, replay

LINEAR = bl.policies.PerArm(bl.policies.LinUCB(scale=0.3))
# The means by context and arm, and a logging policy that depends on both.
MEANS = np.array([[0.9, 0.1], [0.2, 0.6]])
LOGGING = np.array([[0.2, 0.8], [0.5, 0.5]])


def draw(n, seed=0, features="x"):
    rng = np.random.default_rng(seed)
    x = rng.integers(2, size=n)
    arm = (rng.random(n) < LOGGING[x, 1]).astype(int)
    reward = rng.random(n) < MEANS[x, arm]
    frame = pd.DataFrame({"x": x, "arm": arm, "reward": reward, "propensity": LOGGING[x, arm]})
    return read_log(frame, features=features)


class Biased:
    def select(self, turn):
        return int(turn.uniform() < 0.3)

    def update(self, turn, arm, reward):
        pass


class Cycle(Biased):
    calls = 0

    def select(self, turn):
        self.calls += 1
        return self.calls % 2


class Leader:
    """Learns by context, and draws no random numbers."""

    def __init__(self):
        self.totals = np.zeros((2, 2))

    def select(self, turn):
        return int(np.argmax(self.totals[int(turn.context[1] > 0)]))

    def update(self, turn, arm, reward):
        self.totals[int(turn.context[1] > 0), arm] += reward


@pytest.mark.parametrize("features", ["x", None])
def test_a_randomised_policy_on_a_non_uniform_log(features):
    # Matching arms alone would give 0.35, where the truth is 0.49.
    line = replay(draw(30_000, features=features), Biased(), level=0.999).loc["Biased"]
    assert line.low < (MEANS @ [0.7, 0.3]).mean() < line.high < line.low + 0.05
    assert line.rounds == pytest.approx(0.2 * 30_000, rel=0.04)


def test_a_learner_fares_as_it_does_live():
    runs, horizon = 300, 30
    logs = [draw(400, seed) for seed in range(runs)]
    contexts = np.array([[1, -1], [1, 1]]) / 2**0.5
    tables = []
    for seed, log in enumerate(logs):
        same = bl.data.Log(**{**vars(log), "contexts": contexts[log.features.x]})
        tables.append(replay(same, LINEAR, horizon=horizon, seed=seed).iloc[0])
    replayed = pd.DataFrame(tables)
    assert (replayed.rounds == horizon).all()

    live = []
    for seed in range(runs):
        rng, total = np.random.default_rng(runs + seed), 0.0
        agent = LINEAR.agent(n_arms=2, dim=2, seed=seed)
        for x in rng.integers(2, size=horizon):
            reward = float(rng.random() < MEANS[x, agent.select(contexts[x])])
            agent.update(reward)
            total += reward
        live.append(total / horizon)
    error = np.hypot(replayed.value.std(), np.std(live)) / runs**0.5
    assert abs(replayed.value.mean() - np.mean(live)) < 3.5 * error
    assert np.mean(live) > MEANS.mean() + 10 * error


def test_a_uniform_log_is_replayed_as_by_hand():
    frame = draw(2000).to_frame().assign(propensity=0.5, arm=lambda f: np.arange(len(f)) % 2)
    log = read_log(frame, loss="reward", features="x")
    agent, rows = Leader(), []
    for row, (x, arm, loss) in enumerate(zip(log.contexts, log.arm, log.feedback, strict=True)):
        turn = SimpleNamespace(context=x)
        if agent.select(turn) == arm:
            agent.update(turn, arm, -loss)
            rows.append(row)
    rounds = replay(log, Leader(), seed=3, by_round=True)
    assert rounds.row.tolist() == rows
    assert replay(log, Leader(), seed=3).value.iloc[0] == rounds.loss.mean()


def test_without_features_a_policy_chooses_once_a_round():
    rounds = replay(draw(1000, features=None), Cycle(), horizon=6, by_round=True)
    assert rounds.arm.tolist() == [1, 0, 1, 0, 1, 0]


def test_linear_policies_see_a_featureless_log_as_a_basis():
    table = replay(draw(20_000, features=None), bl.policies.LinUCB(scale=0.3), level=0.999)
    assert table.low.iloc[0] < MEANS[:, 0].mean() < table.high.iloc[0]


def test_seeds_matter_and_company_does_not():
    log = draw(2000)
    alone = replay(log, {"a": Biased()})
    pd.testing.assert_frame_equal(replay(log, {"b": LINEAR, "a": Biased()}).loc[["a"]], alone)
    assert not replay(log, {"a": Biased()}, seed=1).equals(alone)


def test_the_thinning_is_independent_of_a_log_from_the_same_seed():
    rng, n = np.random.default_rng(0), 20_000
    x, arm = rng.random(n), (rng.random(n) < 0.2).astype(int)
    frame = pd.DataFrame({"x": x, "arm": arm, "reward": np.where(arm, 0.3, x)})
    log = read_log(frame.assign(propensity=np.where(arm, 0.2, 0.8)), features="x")
    assert replay(log, Biased()).value.iloc[0] == pytest.approx(0.7 * 0.5 + 0.3 * 0.3, abs=0.015)


def test_a_policy_does_not_repeat_the_draws_of_a_logger_with_the_same_seed():
    agent = bl.policies.Uniform().agent(n_arms=2, seed=0)
    frame = draw(2000).to_frame()
    for row in frame.index:
        frame.loc[row, "arm"] = agent.select()
        agent.update(0.0)
    log = read_log(frame, propensity=0.5, features="x")
    assert replay(log, bl.policies.Uniform(), seed=0).rounds.iloc[0] == pytest.approx(1000, abs=90)


@pytest.mark.parametrize(("by", "name"), [("arm", "arm"), ("reward", "reward"), ("x", "")])
def test_a_sorted_log_is_replayed_in_the_order_asked_for(by, name):
    log = read_log(draw(3000).to_frame().sort_values(by, kind="stable"), features="x")
    with pytest.raises(ValueError, match=f"seems sorted by {name}.*shuffle="):
        replay(log, Biased())
    assert replay(log, Biased(), shuffle=False, by_round=True).row.is_monotonic_increasing
    line = replay(log, Biased(), shuffle=True, horizon=200, level=0.999).iloc[0]
    assert line.low < (MEANS @ [0.7, 0.3]).mean() < line.high


def test_a_propensity_that_the_log_only_implies_sets_the_floor():
    frame = draw(1000).to_frame()
    frame.loc[frame.index % 50 == 0, "propensity"] = 0.95
    log = read_log(frame, features="x")
    with pytest.warns(DataWarning, match=r"least propensity is 0.05"):
        assert replay(log, Biased()).equals(replay(log, Biased(), floor=1 - 0.95))
    with pytest.raises(ValueError, match="2% of the rows have propensity 1"):
        replay(read_log(frame.replace({"propensity": {0.95: 1}})), Biased())


@pytest.mark.filterwarnings("error")
def test_a_logger_that_changes_its_mind_is_not_taken_for_sorting():
    rng, chance = np.random.default_rng(0), np.repeat([0.1, 0.9], 3000)
    arm = (rng.random(6000) < chance).astype(int)
    frame = pd.DataFrame({"arm": arm, "reward": rng.random(6000) < 0.2 + 0.6 * arm})
    table = replay(read_log(frame.assign(propensity=np.where(arm, chance, 1 - chance))), Biased())
    assert table.value.iloc[0] == pytest.approx(0.38, abs=0.07)


def test_no_click_in_a_replay_leaves_room_for_some():
    line = replay(read_log(draw(2000).to_frame().assign(reward=0.0)), Biased()).iloc[0]
    assert (line.value, line.low) == (0, 0)
    assert line.high == pytest.approx(1 - 0.025 ** (1 / line.rounds), rel=0.01)


def test_doubtful_logs():
    with pytest.warns(DataWarning, match="gave only"):
        replay(draw(1000), LINEAR, horizon=500)
    with pytest.raises(ValueError, match=r"Arm 0 is logged 0.7.* times as often"):
        replay(read_log(draw(5000).to_frame(), propensity=0.5), Biased())


def test_refusals():
    class Astray(Biased):
        def select(self, turn):
            return 2

    log = draw(1000)
    with pytest.raises(bl.KernelError, match="round 1: select returned 2"):
        replay(log, Astray())
    with pytest.raises(ValueError, match="PerArm"):
        replay(log, bl.policies.LinUCB())
    with pytest.raises(ValueError, match=r"floor must be .*\(0, 0.2\]"):
        replay(log, LINEAR, floor=0.3)
    with pytest.raises(ValueError, match="never plays arm 2"):
        replay(read_log(log.to_frame(), arms=[0, 1, 2]), Biased())
    with pytest.raises(ValueError, match="no propensities"):
        replay(read_log(log.to_frame(), propensity=None), Biased())
