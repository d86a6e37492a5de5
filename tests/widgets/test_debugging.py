"""The lab as a debugger: one replicate of a result, Play until, Inspect and the metrics' panel."""

import pytest

import banditlab as bl
from tests.widgets.driver import text_of


def draw(rng):
    return bl.Scenario(bl.envs.MultiArmed(rng.uniform(size=3)), bl.policies.UCB(), 400)


def test_a_lab_opens_one_replicate_of_a_result():
    result = bl.RandomScenario(draw).run(replicates=4, record=[400])
    with pytest.raises(TypeError, match=r"replicate=result.worst\('UCB'\)"):
        bl.Lab(result)
    lab = bl.Lab(result, replicate=3)
    assert "replicate 3" in text_of(lab)
    lab.step(400)
    assert lab.sim.result().final("UCB")[0] == result.final("UCB")[3]
    assert len(lab.sim.result().rounds) == 400


def test_a_lab_of_several_replicates_shows_the_one_named():
    scenario = bl.Scenario(bl.envs.MultiArmed([0.2, 0.8]), bl.policies.UCB(), 400)
    assert bl.Lab(scenario, replicate=7).session.frame().replicate == 7
    with pytest.raises(ValueError, match="replicate must be"):
        bl.Lab(scenario.simulation(replicates=2), replicate=2)
