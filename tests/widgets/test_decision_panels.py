"""The numbers that the panels draw of the next round: the decision, the actions and the map."""

import ipywidgets as ipw
import numpy as np
import pytest

import banditlab as bl
from banditlab.figures.palette import NEUTRAL, color
from banditlab.widgets.panels.policy_map import LANE
from banditlab.widgets.style import INK
from tests.support import assert_same, directions
from tests.widgets.driver import contextual, find, linear, multi_armed, open_tab, strokes, text_of
from tests.widgets.reading import rectangles, shown, words


def points(chart, ink, **traits):
    """The points of one stroke, less its gaps."""
    ((x, y),) = strokes(chart, ink, **traits)
    return np.c_[x, y][~np.isnan(y)]


def chosen_column(panel):
    ((left, right, _, _),) = rectangles(panel.chart, NEUTRAL)
    return round((left + right) / 2)


def test_ucbs_decision_shows_each_arms_terms_and_the_arm_then_played():
    panel = shown(multi_armed(history=True), "decision", 200)
    panel.replicate.value = 2
    past = panel.sim.result().history("UCB")[2]
    pulls = np.bincount(past.arm)
    means = np.bincount(past.arm, past.feedback) / pulls
    bars = np.array(rectangles(panel.chart, color(0)))
    assert np.allclose(points(panel.chart, color(0), stroke_width=8)[:, 1], means)
    assert np.allclose(bars[:, 2:], np.c_[means, means + np.sqrt(2 * np.log(201) / pulls)])
    assert points(panel.chart, INK)[::2, 1].tolist() == [0.2, 0.5, 0.7]
    assert words(panel.shares_chart) == [str(n) for n in pulls]
    assert words(panel.chart) == ["chosen in round 201"]
    chosen = chosen_column(panel)
    panel.sim.step()
    assert panel.sim.result().history("UCB")[2].arm[-1] == chosen


def test_an_infinite_bonus_runs_off_the_chart_without_flattening_it():
    panel = shown(multi_armed(), "decision", 1)
    tops = sorted(top for *_, top in rectangles(panel.chart, color(0)))
    assert tops[0] <= panel.chart.y.scale.max < min(tops[1], 5)


def test_with_losses_the_bonus_points_down_and_probabilities_are_drawn():
    panel = shown(contextual(), "decision", 100)
    heights = [top for *_, top in rectangles(panel.shares_chart, color(0))]
    assert np.array_equal(heights, panel.sim.decision("FTRL-LC").probabilities)
    panel.policy.value = "LinUCB"
    _, _, estimates, ends = np.transpose(rectangles(panel.chart, color(1)))
    assert (ends < estimates).all()
    assert chosen_column(panel) == ends.argmin()


def test_of_many_fresh_actions_the_best_and_the_chosen_are_drawn_in_order():
    env = bl.envs.Linear([1, 0], n_arms=300)
    panel = shown(bl.Simulation(env, bl.policies.UCB()), "decision", 5)
    decision, means = panel.sim.decision("UCB"), points(panel.chart, INK)[::2, 1]
    assert np.array_equal(means[1:], np.sort(decision.means)[-59:])
    assert means[chosen_column(panel)] == decision.means[decision.arm]
    assert "(60 of 300)" in panel.chart.x.widget.label


def test_the_decision_follows_the_legend():
    lab = bl.Lab(linear(), panels=["decision"])
    lab.step(10)
    find(lab, ipw.ToggleButton, description="LinUCB").value = False
    assert lab.panel("decision").policy.value == "D-LinUCB"
    find(lab, ipw.ToggleButton, description="D-LinUCB").value = False
    assert "Every policy is hidden" in text_of(lab)


def test_the_actions_lie_beside_the_ellipse_whose_support_picks_the_ringed_one():
    panel = shown(linear(), "actions", 60)
    actions, result = points(panel.chart, NEUTRAL), panel.sim.result()
    assert np.array_equal(actions, panel.sim.decision("LinUCB").actions)
    for index, label in enumerate(panel.sim.policies):
        theta, shape = (result.trace(label, name)[0, -1] for name in ("theta", "ellipsoid"))
        offsets = points(panel.chart, color(index), fill="inside") - theta
        assert np.allclose(np.einsum("ni,ij,nj->n", offsets, np.linalg.inv(shape), offsets), 1)
        support = actions @ theta + np.sqrt(np.einsum("ni,ij,nj->n", actions, shape, actions))
        ring = points(panel.chart, color(index), stroke_width=2)[:-1]
        assert np.allclose(ring.mean(axis=0), actions[support.argmax()])
    assert np.array_equal(points(panel.chart, INK, stroke_width=7)[0], max(actions, key=tuple))


def test_the_map_of_finite_contexts_has_a_bar_for_each_and_shades_the_best_arm():
    panel = shown(contextual(), "policy_map", 1000)
    contexts = directions(*range(0, 360, 60))
    for index, label in enumerate(panel.sim.policies):
        _, _, bottoms, tops = np.transpose(rectangles(panel.chart, color(index)))
        drawn = np.reshape((tops - bottoms) / LANE, (6, 2))
        assert np.allclose(drawn, panel.sim.probabilities(label, contexts))
        assert drawn.argmax(axis=1).tolist() == [1, 1, 0, 0, 0, 1]
    shaded = [box[:3] for box in rectangles(panel.chart, NEUTRAL)]
    assert shaded == [(1.5, 4.5, 1), (-0.5, 1.5, 0), (4.5, 5.5, 0)]
    panel.sim.shift(-panel.sim.theta)
    assert rectangles(panel.chart, NEUTRAL)[-1][:3] == (1.5, 4.5, 0)


def test_the_map_of_a_box_runs_along_its_coordinate():
    env = bl.envs.Contextual([[0, 0.3], [0.1, -0.3]], noise=0.0)
    panel = shown(bl.Simulation(env, {"it": bl.policies.FTRLLC()}), "policy_map", 500)
    u, heights = points(panel.chart, color(0)).reshape(2, -1, 2)[0].T
    expected = panel.sim.probabilities("it", np.c_[np.ones(len(u)), u])[:, 0]
    assert np.allclose((heights - 1) / LANE, expected)
    assert (u[0], u[-1]) == (-1, 1)
    assert rectangles(panel.chart, NEUTRAL)[0][1] == pytest.approx(1 / 6, abs=0.02)


@pytest.mark.parametrize(
    "law",
    [
        *(kind(dim) for kind in (bl.contexts.Box, bl.contexts.Sphere) for dim in (1, 3)),
        bl.contexts.Ball(1),
        bl.contexts.Finite(directions(*range(200))),
    ],
    ids=lambda law: f"{type(law).__name__}{law.dim}",
)
def test_every_view_of_every_law_gives_each_context_a_best_arm(law):
    env = bl.envs.Contextual(np.outer([0.2, -0.1], np.ones(law.dim)), contexts=law)
    panel = shown(bl.Simulation(env, bl.policies.UCB()), "policy_map", 10)
    for _, name in panel.view.options:
        panel.view.value = name
        shaded = sum(right - left for left, right, *_ in rectangles(panel.chart, NEUTRAL))
        scale = panel.chart.x.scale
        assert shaded == pytest.approx(scale.max - scale.min, rel=0.05)
        assert strokes(panel.chart, color(0))


def test_watching_compiles_nothing_before_the_first_round_and_changes_no_number():
    lab = bl.Lab(contextual(), panels=["decision", "policy_map"])
    assert "Press Step" in text_of(lab)
    assert not lab.sim.compiled
    for _ in range(5):
        lab.step(20)
    unwatched = contextual()
    unwatched.step(100)
    assert_same(lab.sim.result(), unwatched.result())


def test_in_play_all_marks_of_a_decision_are_of_the_same_round():
    lab = bl.Lab(linear(), panels=["decision", "actions"])
    lab.step(20)
    lab.session.playback.light_frame = True
    lab.step(1)
    decision = lab.sim.decision("LinUCB")
    assert np.array_equal(points(lab.panel("actions").chart, NEUTRAL), decision.actions)
    ends = [top for *_, top in rectangles(lab.panel("decision").chart, color(0))]
    assert np.array_equal(np.sort(ends), np.sort(decision.index))


@pytest.mark.parametrize("policy", [bl.policies.FTRLLC(), bl.policies.MWULC()], ids=repr)
def test_exponential_weights_are_explained_by_costs_that_give_their_probabilities(policy):
    env = bl.envs.Contextual([[0, 0.3], [0.1, -0.3]], noise=bl.noise.Uniform(0.5))
    panel = shown(bl.Simulation(env, {"it": policy}, seed=0), "decision", 300)
    decision = panel.sim.decision("it")
    behind, cost = decision.costs.argmax(), decision.costs.max()
    if isinstance(policy, bl.policies.FTRLLC):
        gamma = decision.published["gamma"]
        expected = (1 - gamma) / (1 + np.exp(cost)) + gamma / 2
        assert set(strokes(panel.shares_chart, INK, line_style="dashed")[0][1]) == {gamma / 2}
    else:  # the mean of r on [0, 1] under the density ∝ exp(−cost · r)
        expected = 1 / cost - 1 / np.expm1(cost)
    assert cost > 0.1 and decision.probabilities[behind] == pytest.approx(expected, rel=1e-3)
    assert {"cost 0", f"cost {cost:.3g}"} <= set(words(panel.chart))
    assert rectangles(panel.chart, color(0))[behind][2:] == tuple(
        decision.estimate[[behind, 1 - behind]]
    )


class AlmostSure:
    def probabilities(self, turn):
        return np.array([2e-5, 0, 1 - 2e-5])

    def select(self, turn):
        return turn.sample(self.probabilities(turn))

    def update(self, turn, arm, reward):
        pass


def test_a_small_probability_is_not_called_0_and_keeps_clear_of_the_pulls():
    sim = bl.Simulation(bl.envs.MultiArmed([0.1, 0.2, 0.8]), AlmostSure(), seed=0)
    texts = shown(sim, "decision", 20).shares_chart.texts
    assert [(text.x, text.align, text.text) for text in texts] == [
        *((arm, "end", pulls) for arm, pulls in enumerate(["0", "0", "20"])),
        *((arm, "start", chance) for arm, chance in enumerate(["<.01", "0", ">.99"])),
    ]


def test_a_missing_arm_is_named_and_has_no_bar():
    env = bl.envs.MultiArmed([0.2, 0.5, 0.8], available=[1, 1, 0.3])
    panel, seen = shown(bl.Simulation(env, bl.policies.UCB(), seed=0), "decision", 20), set()
    for _ in range(12):
        panel.sim.step()
        seen.add(offered := bool(panel.sim.decision("UCB").available[2]))
        assert [t.x for t in panel.chart.texts if "missing" in t.text] == [2] * (not offered)
        assert len(rectangles(panel.chart, color(0))) == 2 + offered
    assert seen == {True, False}


def test_the_decision_stays_with_a_tuned_policy_and_names_no_round_past_the_horizon():
    policies = {"LinUCB": bl.policies.LinUCB(), "γ = 0.9": bl.policies.DLinUCB(0.9)}
    lab = bl.Lab(bl.Simulation(linear().env, policies, horizon=30), panels=["decision"])
    lab.step(30)
    panel, tab = lab.panel("decision"), open_tab(lab, "Policies")
    panel.policy.value = find(tab, ipw.Dropdown, description="Tune").value = "γ = 0.9"
    find(tab, ipw.SelectionSlider).value = "0.9999"
    assert panel.policy.value == list(lab.sim.policies)[1] != "γ = 0.9"
    assert words(panel.chart) == ["would be chosen next"]


def test_the_first_circle_becomes_an_ellipse_on_steady_axes_beside_the_action_played():
    panel = shown(linear(), "actions", 1)
    panel.sim.reset()
    first, limits = panel.sim.decision("LinUCB"), panel.chart.x.side.limits
    radius = first.bonus[0] / np.linalg.norm(first.actions[0])
    assert np.hypot(*points(panel.chart, color(0), fill="inside").T) == pytest.approx(radius)
    panel.sim.step(1)
    assert panel.chart.x.side.limits == limits
    (played,) = points(panel.chart, color(0), stroke_width=6)
    assert np.array_equal(played, first.actions[first.arm])
    panel.sim.step(5)
    assert not strokes(panel.chart, color(0), stroke_width=6)


def test_the_map_follows_a_shift_of_the_contexts():
    panel = shown(contextual(), "policy_map", 10)
    panel.sim.shift_contexts(directions(0, 180))
    assert list(panel.chart.x.side.ticks.values()) == ["0°", "180°"]
