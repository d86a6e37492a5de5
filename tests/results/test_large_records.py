import numpy as np
import pytest

import banditlab as bl
from banditlab.policies import UCB
from tests.compatibility.stored import Release

ENV = bl.envs.MultiArmed([0.2, 0.5, 0.6])


@pytest.fixture
def tight(monkeypatch):
    """Room for the pulls of 3 arms at 50 rounds in 4 replicates."""
    monkeypatch.setattr("banditlab.engine.pipeline.PULLS_BUDGET", 8 * 3 * 50 * 4)


@pytest.mark.parametrize("random", [False, True])
def test_pulls_past_the_budget_are_recorded_only_when_named(tight, random, tmp_path):
    plain = bl.Scenario(ENV, UCB(), 50)
    scenario = bl.RandomScenario(lambda rng: plain) if random else plain
    fitting, result = (scenario.run(replicates=n) for n in (4, 5))
    result.save(tmp_path / "run.npz")
    for one in (result, bl.load(tmp_path / "run.npz")):
        assert not one.has("pulls")
        with pytest.raises(KeyError, match=r'not recorded.*traces=\["pulls"\]'):
            one.pulls["UCB"]
    named = scenario.run(replicates=5, traces=["pulls"])
    np.testing.assert_array_equal(named.pulls["UCB"][:4], fitting.pulls["UCB"])
    np.testing.assert_array_equal(named.regret["UCB"], result.regret["UCB"])
    last = scenario.run(replicates=5, record=[50])
    np.testing.assert_array_equal(last.pulls["UCB"][:, -1], named.pulls["UCB"][:, -1])


@pytest.mark.xdist_group("every policy")
@pytest.mark.filterwarnings("ignore::banditlab.AssumptionWarning")
def test_a_stored_run_goes_on_recording_its_pulls(monkeypatch):
    monkeypatch.setattr("banditlab.engine.pipeline.PULLS_BUDGET", 0)
    release, name = Release("release_0_2"), "uneven_noise.simulation"
    saved = bl.load(release.folder / f"{name}.npz", resume=False)
    for sim in (bl.load(release.folder / f"{name}.npz"), release.unpickled(name)):
        for label in saved.labels:
            np.testing.assert_array_equal(sim.result().pulls[label], saved.pulls[label])
            assert sim.result().traces(label) == saved.traces(label)


def test_the_labs_preview_counts_pulls_that_are_not_recorded(tight):
    sim = bl.Simulation(ENV, UCB(), replicates=5)
    sim.step(30)
    assert not sim.result().has("pulls")
    assert sim.decision("UCB").pulls.sum() == 30


def test_pulls_cannot_be_named_where_arms_have_no_identity():
    with pytest.raises(ValueError, match="traces names 'pulls'"):
        bl.Simulation(bl.envs.Linear([1, 0]), UCB(), traces=["pulls"])


def test_a_large_theta_that_never_moves_is_held_once():
    env = bl.envs.MultiArmed(np.linspace(0, 1, 2000))
    theta = bl.run(env, UCB(), 100, traces=[]).theta
    assert theta.shape == (100, 2000) and theta.strides[0] == 0 and (theta == env.means).all()
