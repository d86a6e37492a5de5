"""Every exported policy plays in the lab, under every panel that applies to it."""

import numpy as np
import pytest

import banditlab as bl
from banditlab.figures.palette import color
from banditlab.widgets.panels import PANELS
from tests.support import directions
from tests.widgets.driver import displayed, strokes

BERNOULLI = bl.noise.Bernoulli()
ENVS = {
    "arms": bl.envs.MultiArmed([0.2, 0.5, 0.7], noise=BERNOULLI),
    "actions": bl.envs.Linear([0.6, 0.3], n_arms=4, link="logistic"),
    "contexts": bl.envs.Contextual([[0.5, 0.2], [0.4, -0.2]], noise=BERNOULLI),
}
WRAPPERS = {"PerArm", "OracleRestart", "Restart", "DetectAndRestart"}


@pytest.mark.filterwarnings("ignore::banditlab.AssumptionWarning")
@pytest.mark.parametrize("name", bl.policies.__all__)
def test_a_policy_plays_in_the_lab_and_is_drawn_in_every_panel(name):
    policy = getattr(bl.policies, name)(*[bl.policies.LinUCB()] * (name in WRAPPERS))
    env = ENVS[policy.sees]
    if policy.needs_fixed_actions:
        env = env.replace(actions=directions(0, 50, 120, 250))
    shift = bl.Shift(at=40, theta=env.flipped(env.theta))
    sim = bl.Simulation(env, {"it": policy}, replicates=2, horizon=80, events=[shift])
    lab = bl.Lab(sim, panels=PANELS)
    lab.panel("regret").bounds.value = True
    for rounds in (1, 39, 40):
        lab.step(rounds)
        assert not [text for text in lab.session.notices.shown if "could not" in text]
        for panel in map(lab.panel, displayed(lab)):
            charts = [part for part in vars(panel).values() if hasattr(part, "figure")]
            assert any(strokes(chart, color(0)) for chart in charts), panel.name
            for chart in charts:
                assert all(np.isfinite((x + y)[~np.isnan(y)]).all() for x, y in strokes(chart))
                assert all(np.isfinite([s.min, s.max]).all() for s in chart.scales.values())
    expected = {"arms": set(), "actions": {"actions"}, "contexts": {"policy_map"}}[policy.sees]
    assert {"regret", "parameters", "decision"} | expected <= set(displayed(lab))
