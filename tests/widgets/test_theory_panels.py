"""The numbers that the panels draw of bounds, coverage, rates and the data-dependent sums."""

import numpy as np
import pytest

import banditlab as bl
from banditlab.figures.palette import color
from banditlab.widgets.frame import POINTS
from banditlab.widgets.style import INK
from tests.widgets.driver import contextual, curves, linear, multi_armed, strokes, text_of
from tests.widgets.reading import rectangles, shown, words


def bounds(panel, index):
    return strokes(panel.chart, color(index), line_style="dotted")


def test_a_bound_is_drawn_on_request_until_its_assumptions_break():
    panel = shown(multi_armed(events=[bl.Shift(at=300, theta=[0.7, 0.5, 0.2])]), "regret", 500)
    assert not bounds(panel, 0)
    panel.bounds.value = True
    t, heights = bounds(panel, 0)[0]
    assert np.allclose(heights, 8 * np.log(t) * (1 / 0.5 + 1 / 0.2) + (1 + np.pi**2 / 3) * 0.7)
    assert 290 < t[-1] <= 300
    assert {"UCB bound", "LinUCB bound"} <= set(words(panel.chart))
    assert "constants" not in text_of(panel)


def test_the_lower_bound_is_drawn_once_for_all_policies():
    sim = bl.Simulation(bl.envs.MultiArmed([0.2, 0.7]), [bl.policies.UCB(), bl.policies.UCB(3)])
    panel = shown(sim, "regret", 50)
    panel.bounds.value = True
    ((t, heights),) = strokes(panel.chart, INK, line_style="dotted")
    assert np.allclose(heights, 4 * np.log(t))
    assert "lower bound in the limit, 4 ln t" in words(panel.chart)


def test_the_panel_says_when_no_bound_holds():
    env = bl.envs.MultiArmed([0.2, 0.7], noise=bl.noise.Uniform(3))
    panel = shown(bl.Simulation(env, bl.policies.UCB()), "regret", 50)
    panel.bounds.value = True
    assert not bounds(panel, 0)
    assert "No bound" in text_of(panel)


def test_shapes_touch_the_regret_and_are_labelled_as_holding_up_to_constants():
    panel = shown(contextual(), "regret", 2000)
    panel.bounds.value = True
    ((rounds, regret),) = curves(panel.chart, color(0))
    for regime, (t, heights) in zip(("adversarial", "stochastic"), bounds(panel, 0), strict=True):
        shape = bl.theory.ftrl_lc_bound(t, panel.sim.env, regime)
        assert np.allclose(heights, shape * heights[-1] / shape[-1])
        assert (regret[rounds >= 200] / heights[t >= 200]).max() == pytest.approx(1)
    assert all(name.endswith("†") for name in words(panel.chart))
    assert "† Holds up to constants" in text_of(panel)


def test_a_bound_on_hindsight_regret_is_not_drawn_over_dynamic_regret_once_they_differ():
    panel = shown(contextual(events=[bl.Corrupt(at=500, budget=100)]), "regret", 1000)
    panel.bounds.value = True
    assert max(t[-1] for t, _ in bounds(panel, 0)) <= 500
    assert "Choose “hindsight”" in text_of(panel)
    panel.measure.label = "hindsight"
    assert [t[-1] > 500 for t, _ in bounds(panel, 0)] == [True, False, True]


def test_coverage_collapses_for_linucb_after_a_shift_and_stays_up_for_the_proxy():
    panel = shown(linear(20, events=[bl.Shift(at=300, theta=[-1, 0])]), "coverage", 400)
    result = panel.sim.result(points=POINTS)
    ((t, share),) = curves(panel.chart, color(0))
    errors = result.trace("LinUCB", "theta") - result.theta
    inverses = np.linalg.inv(result.trace("LinUCB", "ellipsoid"))
    inside = np.einsum("rti,rtij,rtj->rt", errors, inverses, errors) <= 1
    assert np.array_equal(share, inside.mean(axis=0))
    assert (share[t <= 300].min(), share[t > 300].max()) == (1, 0)
    ((_, level),) = strokes(panel.chart, INK)
    assert (set(level), words(panel.chart)[-1]) == ({0.99}, "1 − δ = 0.99")
    assert words(panel.chart)[::2] == ["θ: 0%", "proxy: 100%"]
    panel.target.label = "proxy θ̄"
    ((_, proxy),) = strokes(panel.chart, color(1))
    assert proxy.min() >= 0.99
    assert not strokes(panel.chart, color(0))


def test_the_level_of_one_set_for_each_arm_allows_for_all_of_them():
    assert words(shown(contextual(), "coverage", 10).chart)[-1] == "1 − Kδ = 0.98"


def test_the_slope_of_the_rate_rises_as_entropy_falls_and_returns_under_corruption():
    events = [bl.Corrupt(at=5000, budget=5000, strategy="flip")]
    panel = shown(contextual(events=events), "learning_rate", 10_000)
    panel.below.label = "slope"
    ((t, slope),) = curves(panel.entropy_chart, color(0))
    result = panel.sim.result()
    inverse = np.log(1 / result.trace("FTRL-LC", "eta")).mean(axis=0)
    at = np.interp([4000, 5000], result.rounds, inverse)
    clean = np.interp(5000, t, slope)
    assert clean == pytest.approx(np.diff(at)[0] / np.log(1.25), abs=0.01)
    assert np.interp(30, t, slope) + 0.1 < clean
    assert slope[-1] < clean - 0.05
    assert float(words(panel.rate_chart)[-1].split()[1]) == pytest.approx(slope[-1], abs=0.05)


@pytest.mark.parametrize(("choice", "trace"), [("γ", "gamma"), ("M", "resamples")])
def test_exploration_and_resamples_are_drawn_on_request(choice, trace):
    panel = shown(contextual(), "learning_rate", 300)
    panel.below.label = choice
    ((_, drawn),) = curves(panel.entropy_chart)
    assert np.allclose(drawn, panel.sim.result(points=POINTS).trace("FTRL-LC", trace).mean(axis=0))
    assert panel.entropy_chart.y.widget.label == choice
    assert panel.entropy_chart.y.scale.max >= drawn.max()


def test_the_data_dependent_sums_and_each_epoch_are_drawn():
    scenario = bl.scenarios.sw(horizon=1500)
    scenario = scenario.replace(policies={"stack": bl.policies.BestOfBothWorlds()})
    panel = shown(scenario.simulation(replicates=2), "data_dependent", 1500)
    panel.replicate.value = 1
    result = panel.sim.result(points=POINTS)
    for name, ink, width in (
        ("best_loss", INK, 2),
        ("prediction_error", color(0), 2),
        ("loss_variance", color(0), 1),
    ):
        ((_, drawn),) = strokes(panel.chart, ink, stroke_width=width)
        assert np.allclose(drawn, result.trace("stack", name).mean(axis=0))
    assert words(panel.chart) == ["L*", "Λ*", "Λ̄"]

    every = scenario.run(replicates=2, record=range(1, 1501))
    changes = every.rounds[1:][np.diff(every.trace("stack", "epoch")[1]) > 0].tolist()
    spans = sorted(box[:2] for box in rectangles(panel.epochs_chart, color(0)))
    assert changes
    assert spans == list(zip([1, *changes], [*changes, 1500], strict=True))
    assert words(panel.epochs_chart)[-1][-1] == str(every.trace("stack", "candidate")[1, -1])


@pytest.mark.parametrize("axes", ["linear", "log–log"])
def test_each_guide_is_named_on_its_outer_side_and_is_broader_than_a_curve(axes):
    policies = {"own": bl.policies.FTRLLC(), "frozen": bl.policies.FTRLLC(frozen=True)}
    panel = shown(bl.Simulation(contextual().env, policies, replicates=2), "learning_rate", 3000)
    panel.axes.label = axes
    guides = dict(zip(("√t", "t"), strokes(panel.rate_chart, stroke_width=7), strict=True))
    for name, other in (("√t", "t"), ("t", "√t")):
        (text,) = (text for text in panel.rate_chart.texts if text.text == name)
        assert text.y == pytest.approx(np.interp(text.x, *guides[name]))
        assert (text.offset[1] < 0) == (text.y > np.interp(text.x, *guides[other]))


def test_an_unknown_hindsight_regret_is_explained():
    env = bl.envs.MultiArmed(np.linspace(0, 1, 40), available=0.5)
    sim = bl.Simulation(env, bl.policies.UCB(), replicates=2, events=[bl.Shift(5, env.theta[::-1])])
    panel = shown(sim, "regret", 20)
    panel.replicate.label, panel.measure.label = "worst", "hindsight"
    assert sim.result().hindsight_regret.reason in text_of(panel)
    assert not curves(panel.chart)
