"""The lab as a debugger: one replicate of a result, Play until, Inspect and the metrics' panel."""

import ipywidgets as ipw
import numpy as np
import pytest

import banditlab as bl
from tests.widgets.driver import click, curves, find, linear, open_tab, text_of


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


def play_until(lab, entry, policy=None):
    tab = open_tab(lab, "Inspect")
    if policy:
        find(tab, ipw.Dropdown, description="policy").value = policy
    find(tab, ipw.Dropdown, tooltip="In any replicate").value = entry
    click(tab, "Play until")
    return text_of(tab)


def first(happened):
    """The round and the replicate, in an array with every round."""
    column = happened.any(axis=0).argmax()
    return column + 1, happened[:, column].argmax()


def stop(lab):
    return lab.sim.t, lab.session.frame().replicate


def test_play_until_the_confidence_set_loses_theta():
    options = {"horizon": 500, "events": [bl.Shift(200, [-1, 0])]}
    whole, lab = linear(**options), bl.Lab(linear(**options))
    whole.step(500)
    text = play_until(lab, "the confidence set loses θ")
    assert stop(lab) == first(whole.result().trace("LinUCB", "covered") == 0)
    assert f"In round {lab.sim.t} of replicate {stop(lab)[1]}, LinUCB's confidence set" in text


def test_play_until_each_change_is_detected():
    env = bl.envs.MultiArmed([0.1, 0.9], noise=bl.noise.Bernoulli())
    scenario = bl.Scenario(env, bl.policies.GLRKLUCB(), 500, events=[bl.Shift(200, [0.9, 0.1])])
    counts = scenario.run(replicates=3).trace("GLRKLUCB", "detections").reshape(3, 500, -1)
    rises = np.diff(counts.sum(axis=2), prepend=0) > 0
    lab = bl.Lab(scenario.simulation(replicates=3))
    for _ in range(2):
        rises[:, : lab.sim.t] = False
        play_until(lab, "a change is detected")
        assert stop(lab) == first(rises)


def test_play_until_the_regret_passes_two_policies_differ_or_a_condition_holds():
    env, policies = (
        bl.envs.MultiArmed([0.2, 0.8]),
        {"a": bl.policies.UCB(2), "b": bl.policies.UCB(3)},
    )
    scenario = bl.Scenario(env, policies, 500)
    whole = scenario.run(replicates=3, history=True)
    conditions = {"<b>late</b>": lambda state, truth: truth.t > 450}
    lab = bl.Lab(scenario.simulation(replicates=3), conditions=conditions)
    play_until(lab, "it chooses otherwise than")
    assert stop(lab) == first(whole.history("a").arm != whole.history("b").arm)
    lab.reset()
    tab = open_tab(lab, "Inspect")
    find(tab, ipw.Dropdown, tooltip="In any replicate").value = "the regret passes"
    find(tab, ipw.Text, tooltip="A dynamic regret").value = "7"
    play_until(lab, "the regret passes", "b")
    assert stop(lab) == first(whole.regret["b"] > 7)
    assert "In round 451 of replicate 0, “<b>late</b>” held for b" in play_until(lab, "<b>late</b>")
    find(tab, ipw.Dropdown, tooltip="In any replicate").value = "the regret passes"
    find(tab, ipw.Text, tooltip="A dynamic regret").value = "1000"
    assert "It never happened" in play_until(lab, "the regret passes")
    assert lab.sim.finished


class Diary:
    def __init__(self):
        self.total, self.note = 0.0, "<i>"

    def select(self, turn):
        return turn.integer(2)

    def update(self, turn, arm, reward):
        self.total += reward


def test_inspect_shows_the_state_its_change_and_the_lies():
    scenario = bl.Scenario(bl.envs.MultiArmed([0.2, 0.8]), Diary(), 100)
    honest = scenario.run(replicates=3, history=True).history("Diary")[2]
    attack = bl.Corrupt(45, 1000, bl.attackers.FlipReward())
    lab = bl.Lab(scenario.simulation(replicates=3, history=True, events=[attack]), replicate=2)
    tab = open_tab(lab, "Inspect")
    for t in (50, 51, 90, 47):
        lab.round = t
        seen, text = lab.sim.result().history("Diary")[2], text_of(tab)
        totals = np.cumsum(seen.feedback)
        assert f"Replicate 2 after round {t}" in text
        assert f"{totals[-2]:.5g} → {totals[-1]:.5g}" in text
        assert "'<i>'" in text
        for k in range(t - 8, t):
            lie = seen.feedback[k] - honest.feedback[k]
            assert f"{k + 1}{seen.arm[k]}{seen.feedback[k]:.4g}" + f"{lie:+.4g}" * (k >= 45) in text


def test_inspect_shows_what_a_whole_step_changed():
    scenario = bl.Scenario(bl.envs.MultiArmed([0.2, 0.8]), Diary(), 150)
    totals = np.cumsum([0, *scenario.run(replicates=1, history=True).history("Diary")[0].feedback])
    lab = bl.Lab(scenario.simulation(replicates=1))
    tab = open_tab(lab, "Inspect")
    for act, start, end, words in [
        (lambda: click(lab, "Step"), 0, 100, "rounds 1–100"),
        (lambda: lab.step(3), 100, 103, "rounds 101–103"),
        (lambda: click(lab, "Step"), 103, 150, "rounds 104–150"),
        (lambda: lab.sim.rewind(149), 148, 149, "the round"),
    ]:
        act()
        text = text_of(tab)
        assert f"what {words} changed" in text
        assert f"{totals[start]:.5g} → {totals[end]:.5g}" in text
        assert all(str(t) in text.partition("The last rounds")[2] for t in range(end - 7, end + 1))


def test_the_metrics_panel_draws_the_mean():
    lab = bl.Lab(linear(metrics={"error": lambda state, truth: state.theta - truth.theta}))
    lab.step(30)
    panel, frame = lab.panel("metrics"), lab.session.frame()
    panel.entry.value = 1
    ((_, drawn),) = curves(panel.chart, frame.color("LinUCB"))
    expected = frame.result.trace("LinUCB", "theta")[..., 1].mean(axis=0)
    np.testing.assert_allclose(drawn[-30:], expected, rtol=1e-5)
