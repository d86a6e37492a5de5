from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import banditlab as bl
from banditlab.experiments.evaluator import derived_seed

ENV = bl.envs.MultiArmed([0.2, 0.5, 0.6], noise=bl.noise.Bernoulli())
POLICIES = {"a_1": bl.policies.UCB(50), "window": bl.policies.SlidingWindowUCB(5)}
SCENARIO = bl.Scenario(ENV, POLICIES | {"left": bl.policies.UCB()}, 300)
SPACES = {"a_1": {"alpha": (0.01, 100)}, "window": {"window": (2, 300)}}
QUICK = {"trials": 9, "replicates": 4, "fresh_replicates": 5}


def test_from_a_poor_discount_it_comes_within_5_percent_of_the_talks_tuning():
    slow = bl.scenarios.slow()
    talk = slow.policies["D-LinUCB"]
    start = slow.replace(policies={"ours": talk.replace(gamma=0.9), "talk": talk})
    result = bl.tune(start, {"ours": {"gamma": (0.9, 0.9999)}}).result
    assert result.final("ours").mean() <= 1.05 * result.final("talk").mean()


def test_every_policy_gets_as_many_trials_on_the_same_draws_and_is_reported_on_others():
    tuned = bl.tune(SCENARIO, SPACES, seed=4, **QUICK)
    table, seed = tuned.to_frame(), derived_seed(4, "tuning")
    assert list(table) == ["policy", "trial", "alpha", "window", "mean", "se", "chosen"]
    for label, name in (("a_1", "alpha"), ("window", "window")):
        rows, (low, high) = table[table["policy"] == label], SPACES[label][name]
        assert rows[name].nunique() == len(rows) == 9
        assert rows[name].between(low, high).all()
        assert rows[name].iloc[0] == getattr(POLICIES[label], name)
        for value, mean in zip(rows[name], rows["mean"], strict=True):
            alone = SCENARIO.replace(policies={label: POLICIES[label].replace({name: value})})
            assert alone.run(replicates=4, seed=seed).final(label).mean() == mean
        best = rows.loc[rows["mean"].idxmin()]
        assert best["chosen"]
        assert tuned.best[label] == {name: best[name]}
        assert tuned.scenario.policies[label] == POLICIES[label].replace(tuned.best[label])
    assert tuned.result.seed != seed
    again = tuned.scenario.run(replicates=5, seed=tuned.result.seed)
    assert again.summary().equals(tuned.result.summary())
    assert tuned.result.labels == ["a_1", "window", "left"]


def test_a_seed_fixes_the_table_on_any_executor():
    with ThreadPoolExecutor(2) as pool:
        tables = [bl.tune(SCENARIO, SPACES, executor=e, **QUICK).to_frame() for e in (None, pool)]
    assert tables[0].equals(tables[1])
    assert not tables[0].equals(bl.tune(SCENARIO, SPACES, seed=1, **QUICK).to_frame())


def test_choices_inside_a_wrapper_are_each_tried_once():
    scenario = SCENARIO.replace(policies={"p": bl.policies.OracleRestart(bl.policies.UCB(2))})
    tuned = bl.tune(scenario, {"p": {"policy.alpha": [0.5, 2, 80]}}, **QUICK)
    assert sorted(tuned.to_frame()["policy.alpha"]) == [0.5, 2, 80]
    assert tuned.scenario.policies["p"].policy.alpha == tuned.best["p"]["policy.alpha"]


def test_latex_tables_say_what_was_searched_and_keep_labels_as_text():
    tuned = bl.tune(SCENARIO, SPACES, **QUICK)
    alpha = tuned.best["a_1"]["alpha"]
    assert rf"a\_1 & alpha & 0.01 to 100.0 (log) & 9 & 50.0 & {alpha} \\" in tuned.to_latex()
    every = tuned.to_latex(every_trial=True)
    assert (every.count(r"a\_1 &"), every.count("{*}")) == (9, 2)


def test_on_random_instances_a_given_value_that_varies_is_not_shown_as_one():
    def draw(rng):
        env = ENV.replace(means=rng.uniform(size=3))
        return bl.Scenario(env, {"UCB": bl.policies.UCB(rng.uniform(90, 99))}, 300)

    tuned = bl.tune(bl.RandomScenario(draw), {"UCB": {"alpha": (0.1, 2)}}, **QUICK)
    assert tuned.to_frame()["alpha"][0] == "as drawn"
    assert tuned.result.policies == {"UCB": bl.policies.UCB(**tuned.best["UCB"])}
    assert len({one.env.means[0] for one in tuned.result.instances}) == 5


@pytest.mark.parametrize(
    ("spaces", "message"),
    [
        ({"UCB": {"alpha": (1, 2)}}, "each label must be one of 'a_1'"),
        ({"a_1": {"gamma": (1, 2)}}, "UCB has no parameter 'gamma': it has alpha"),
        ({"a_1": {"alpha": (2, 1)}}, "low < high"),
        ({"a_1": {"alpha": (-1, 1)}}, "alpha must be a finite number ≥ 0"),
        ({"a_1": {"alpha": (1, 2, 3)}}, "a range, as in"),
        ({"a_1": {"alpha": []}}, "list of choices"),
        ({"window": {"window": (1.5, 9)}}, "whole number"),
        ({"a_1": (1, 2)}, "must map names"),
        ({}, "must map labels"),
    ],
)
def test_bad_parameters_are_refused(spaces, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bl.tune(SCENARIO, spaces)


def test_replace_reaches_nested_parameters():
    policy = bl.policies.PerArm(bl.policies.DLinUCB(0.9))
    changed = policy.replace({"policy.gamma": 0.5}, **{"policy.reg": 2})
    assert changed == bl.policies.PerArm(bl.policies.DLinUCB(0.5, reg=2))
    assert np.array_equal(SCENARIO.replace({"env.means": [0, 1]}).env.means, [0, 1])
    with pytest.raises(TypeError, match=r"no parameter 'inner\.gamma': it has policy, policy\.g"):
        policy.replace({"inner.gamma": 0.5})


SWITCHING = bl.Scenario(
    bl.envs.MultiArmed([0.1, 0.9], noise=bl.noise.Bernoulli()),
    {"window": bl.policies.SlidingWindowUCB(5, xi=0.05)},
    2000,
    events=[bl.Follow(0, bl.adversaries.Periodic(100))],
)


def test_several_scenarios_are_weighed_by_their_scores():
    steady = SCENARIO.replace(policies={"window": POLICIES["window"]})
    scenarios, windows = {"steady": steady, "switching": SWITCHING}, [5, 20, 80, 3000]
    tuned = bl.tune(scenarios, {"window": {"window": windows}}, **QUICK)

    def regret(scenario, policy):
        result = scenario.replace(policies={"p": policy}).run(replicates=4, seed=seed)
        return result.final("p").mean()

    seed, table = derived_seed(0, "tuning"), tuned.to_frame().set_index("window")
    scores = {
        name: np.array([regret(one, one.policies["window"].replace(window=w)) for w in windows])
        / regret(one, bl.policies.Uniform())
        for name, one in scenarios.items()
    }
    mean = (scores["steady"] + scores["switching"]) / 2
    np.testing.assert_allclose(table.loc[windows, "mean"], mean)
    assert table.columns.name == "score in dynamic regret"
    assert tuned.best == {"window": {"window": windows[mean.argmin()]}}
    for name, own in scores.items():
        np.testing.assert_allclose(table.loc[windows, f"score in {name}"], own)
        assert tuned.best_for[name] == {"window": {"window": windows[own.argmin()]}}
        assert tuned.result[name].policies["window"].window == windows[mean.argmin()]
    assert tuned.best_for["steady"] != tuned.best_for["switching"]
    listed = bl.tune(list(scenarios.values()), {"window": {"window": windows}}, **QUICK)
    assert (listed.best, listed.best_for[1]) == (tuned.best, tuned.best_for["switching"])


@pytest.mark.parametrize(
    ("scenarios", "message"),
    [
        ({}, "scenario is empty"),
        ({"a": SCENARIO, "b": ENV}, r"scenario\['b'\] must be a bl.Scenario"),
        ([SCENARIO, SWITCHING], "each label must be one of 'window'"),
        ([SCENARIO.replace(env=ENV.replace(means=[0.5, 0.5]))], "scenario 0 has no scores"),
    ],
)
def test_bad_scenarios_are_refused(scenarios, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bl.tune(scenarios, SPACES, **QUICK)


def test_it_says_when_it_chose_the_end_of_a_range(recwarn):
    with pytest.warns(UserWarning, match=r"end of a range.*alpha=5\.\d+ for 'a_1'"):
        tuned = bl.tune(SCENARIO, {"a_1": {"alpha": (5, 40)}}, **QUICK)
    assert tuned.ends == {"a_1": {"alpha": 5.0}}
    inside = bl.tune(SWITCHING, {"window": {"window": (2, 3000)}}, **QUICK)
    assert inside.ends == {} and not [w for w in recwarn if "end of" in str(w.message)]
