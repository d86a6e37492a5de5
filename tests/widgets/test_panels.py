import ipywidgets as ipw
import numpy as np
import pytest

import banditlab as bl
from banditlab.figures.palette import NEUTRAL, color
from banditlab.widgets.frame import POINTS
from tests.widgets.driver import (
    contextual,
    curves,
    drag,
    find,
    linear,
    multi_armed,
    strokes,
    text_of,
    walk,
)


def finite(values):
    return values[np.isfinite(values)]


@pytest.mark.parametrize("measure", ["regret", "hindsight_regret"])
def test_regret_is_the_mean_and_the_band_of_the_result(measure):
    sim = linear(10, events=[bl.Shift(at=300, theta=[-1, 0])])
    sim.step(1000)
    panel, result = bl.widgets.RegretPanel(sim), sim.result(points=POINTS)
    panel.measure.value = measure
    for index, label in enumerate(sim.policies):
        regret = getattr(result, measure)[label]
        ((x, mean),) = curves(panel.chart, color(index))
        ((_, band),) = strokes(panel.chart, color(index), fill="inside")
        assert np.array_equal(x, result.rounds)
        assert np.allclose(mean, regret.mean(axis=0))
        assert np.allclose(band[len(x) - 1 : len(x) + 1], np.percentile(regret[:, -1], [5, 95]))


def test_a_ninth_policy_has_a_colour_of_its_own():
    policies = {str(reg): bl.policies.LinUCB(reg=reg) for reg in range(1, 11)}
    lab = bl.Lab(bl.Simulation(linear().env, policies), panels=["regret"])
    lab.step(5)
    assert len(set(lab.panel("regret").chart.marks[0].colors)) == 10
    assert len({key._dom_classes for key in walk(lab) if "bl-key" in key._dom_classes}) == 10


def test_log_axes():
    lab = bl.Lab(linear())
    lab.step(1000)
    panel = lab.panel("regret")
    panel.axes.label = "log–log"
    x, y = curves(panel.chart)[0]
    assert x[-1] == 3
    assert 10 ** y[-1] == pytest.approx(lab.sim.result().regret["LinUCB"][:, -1].mean())


def test_events_are_marked_and_corrupted_rounds_shaded_on_every_time_axis():
    events = [bl.Shift(at=100, theta=[[0, 0.5], [0, -0.5]]), bl.Corrupt(at=200, budget=150)]
    lab = bl.Lab(contextual(events=events))
    lab.step(500)
    rate = lab.panel("learning_rate")
    for chart in (lab.panel("regret").chart, rate.rate_chart, rate.entropy_chart):
        assert set(strokes(chart, NEUTRAL, stroke_width=1)[-1][0]) == {100, 200}
        ((shaded, _),) = strokes(chart, NEUTRAL, fill="inside")
        assert shaded.min() == 200
        assert shaded.max() == pytest.approx(350, abs=10)


def test_a_hidden_policy_leaves_every_panel_and_the_others_keep_their_colour():
    lab = bl.Lab(contextual())
    lab.step(100)
    find(lab, ipw.ToggleButton, description="FTRL-LC").value = False
    for chart in (lab.panel("regret").chart, lab.panel("parameters").chart):
        assert not strokes(chart, color(0))
        assert strokes(chart, color(1))
    assert not strokes(lab.panel("learning_rate").rate_chart, color(0))


def test_the_learning_rate_and_the_entropy_are_the_published_ones():
    lab = bl.Lab(contextual())
    lab.step(400)
    panel, result = lab.panel("learning_rate"), lab.sim.result(points=POINTS)
    eta, entropy = result.trace("FTRL-LC", "eta"), result.trace("FTRL-LC", "entropy")
    assert np.allclose(curves(panel.rate_chart)[0][1], (1 / eta).mean(axis=0))
    assert np.allclose(curves(panel.entropy_chart)[0][1], entropy.mean(axis=0))
    for (x, y), slope in zip(strokes(panel.rate_chart, NEUTRAL), (0.5, 1), strict=True):
        assert np.polyfit(np.log(x), np.log(y), 1)[0] == pytest.approx(slope)
    panel.power.label = "η"
    assert np.allclose(curves(panel.rate_chart)[0][1], eta.mean(axis=0))


def test_the_ellipse_is_the_shadow_of_the_chosen_replicates_confidence_set():
    env = bl.envs.Linear(theta=[0.6, 0.2, -0.4], n_arms=3)
    lab = bl.Lab(bl.Simulation(env, {"a": bl.policies.LinUCB()}, replicates=2, seed=0))
    lab.step(200)
    panel, result = lab.panel("parameters"), lab.sim.result()
    panel.across.value, panel.up.value, panel.replicate.value = 2, 0, 1
    centre, shape = result.trace("a", "theta")[1, -1], result.trace("a", "ellipsoid")[1, -1]
    ((x, y),) = strokes(panel.chart, color(0), fill="inside")
    offsets = np.c_[x, y] - centre[[2, 0]]
    inverse = np.linalg.inv(shape[np.ix_([2, 0], [2, 0])])
    assert np.allclose(np.einsum("ni,ij,nj->n", offsets, inverse, offsets), 1)
    drag(panel, 0, 0.123456, -0.5)
    assert list(lab.sim.theta) == [-0.5, 0.2, 0.12]


def test_each_arm_has_its_own_point_and_a_drag_moves_only_that():
    lab = bl.Lab(contextual())
    lab.step(200)
    panel = lab.panel("parameters")
    for index, label in enumerate(lab.sim.policies):
        ((x, _),) = strokes(panel.chart, color(index), stroke_width=12 - 4 * index)
        assert np.allclose(finite(x), lab.sim.result().trace(label, "theta")[0, -1, :, 0])
    drag(panel, 1, -0.5 + 1e-9, 0)
    assert lab.sim.events == ()
    drag(panel, 1, 0, 0.25)
    assert lab.sim.events == (bl.Shift(at=200, theta=[[0.5, 0], [0, 0.25]]),)


def test_k_armed_problems_show_each_arms_mean_and_interval():
    lab = bl.Lab(multi_armed())
    lab.step(1)
    lab.step(299)
    panel, result = lab.panel("parameters"), lab.sim.result()
    expected = [
        (result.trace("UCB", "mean")[0, -1], result.trace("UCB", "width")[0, -1]),
        (
            result.trace("LinUCB", "theta")[0, -1],
            np.sqrt(np.diag(result.trace("LinUCB", "ellipsoid")[0, -1])),
        ),
    ]
    for index, (mean, width) in enumerate(expected):
        ((_, ends),) = curves(panel.chart, color(index))
        assert np.allclose(finite(ends), np.c_[mean - width, mean + width].ravel())
    drag(panel, 0, 0, 0.9)
    assert list(lab.sim.theta) == [0.9, 0.5, 0.7]


def test_a_refused_drag_is_explained_and_undone():
    lab = bl.Lab(multi_armed())
    panel = lab.panel("parameters")
    drag(panel, 2, 2, 1.4)
    assert "Bernoulli" in text_of(lab)
    assert (lab.sim.events, list(panel.truth.y)) == ((), [0.2, 0.5, 0.7])


@pytest.mark.parametrize(
    ("env", "policy"),
    [
        (bl.envs.Linear(theta=[0.5], n_arms=3), bl.policies.LinUCB()),
        (bl.envs.Linear(theta=[0, 0], n_arms=3), bl.policies.UCB()),
        (bl.envs.MultiArmed([0.1, 0.2], noise=0), bl.policies.PerArm(bl.policies.LinUCB())),
        (bl.envs.MultiArmed(np.linspace(0, 1, 300)), bl.policies.UCB()),
    ],
)
def test_unusual_shapes_are_drawn(env, policy):
    lab = bl.Lab(bl.Simulation(env, policy, seed=0))
    lab.step(20)
    assert len(lab.panel("parameters").truth.y) == (1 if env.kind == "actions" else env.n_arms)
