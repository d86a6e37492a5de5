import numpy as np
import pytest
from scipy import stats

import banditlab as bl
from banditlab.policies import UCB, LinUCB, PerArm
from tests.engine.worlds import LOOSE, WORLDS


@pytest.fixture(scope="module")
def result():
    return bl.run(*WORLDS["fresh actions"], 300, replicates=12)


def test_summary_and_long_table(result):
    final, row = result.regret["UCB"][:, -1], result.summary().loc["UCB"]
    expected = [final.mean(), stats.sem(final), *np.quantile(final, [0.05, 0.5, 0.95])]
    np.testing.assert_allclose(row, expected)
    table = result.to_frame()
    assert len(table) == 3 * 12 * 300
    rows = table.query("policy == 'D-LinUCB' and replicate == 7")
    np.testing.assert_array_equal(rows["regret"], result.regret["D-LinUCB"][7])
    np.testing.assert_array_equal(rows["round"], result.rounds)


def test_compare_is_paired_and_never_narrower_than_students_interval(result):
    finals = [result.regret[label][:, -1] for label in ("UCB", "LinUCB")]
    expected = stats.ttest_rel(*finals).confidence_interval(0.9)
    found = result.compare("UCB", "LinUCB", level=0.9)
    assert found.standard_error == pytest.approx(stats.sem(finals[0] - finals[1]))
    assert found.low - 1e-9 < expected.low < found.mean < expected.high < found.high + 1e-9


def test_what_is_missing_is_explained(result):
    with pytest.raises(KeyError, match=r"the labels are.*D-LinUCB"):
        result.regret["typo"]
    with pytest.raises(KeyError, match="no identity"):
        result.pulls["UCB"]
    with pytest.raises(KeyError, match="pass traces="):
        result.trace("LinUCB", "bonus")
    with pytest.raises(KeyError, match=r"publishes.*but no 'eta'"):
        result.trace("LinUCB", "eta")
    with pytest.raises(ValueError, match="history=True"):
        result.history("UCB")


def test_before_the_first_round_the_result_is_empty():
    result = bl.Simulation(*WORLDS["arms"], replicates=2, history=True).result()
    assert result.regret["UCB"].shape == result.history("UCB").shape == (2, 0)
    assert result.summary()["mean"].tolist() == [0, 0, 0]


def test_estimates_are_in_the_environments_convention():
    env = WORLDS["finite contexts"].env.replace(theta=[[0.3, 0.3], [0.3, 0.3]], noise=0)
    result = bl.run(env, {"it": PerArm(LinUCB(**LOOSE))}, 2000)
    np.testing.assert_allclose(result.trace("it", "theta")[0, -1], env.theta, atol=0.01)


def test_large_traces_are_left_out_unless_asked_for():
    env = bl.envs.Linear(np.full(20, 0.1))
    kept = bl.run(env, LinUCB(), 2, replicates=100).traces("LinUCB")
    assert "theta" in kept and "ellipsoid" not in kept
    asked = bl.run(env, LinUCB(), 2, replicates=100, traces=["ellipsoid"])
    assert asked.trace("LinUCB", "ellipsoid").shape == (100, 2, 20, 20)


def test_labels_made_for_a_list_are_unique():
    sim = bl.Simulation(WORLDS["arms"].env, [UCB(), UCB(1), UCB(1), LinUCB()])
    assert list(sim.policies) == ["UCB()", "UCB(alpha=1.0)", "UCB(alpha=1.0) #2", "LinUCB"]


def test_changing_a_result_leaves_the_simulation_alone():
    sim = bl.Simulation(*WORLDS["arms"])
    sim.step(5)
    first = sim.result()
    first.regret["UCB"][:] = first.theta[:] = -1
    assert sim.result().regret["UCB"].min() >= 0 < sim.result().theta.min()
