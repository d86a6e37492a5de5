"""`worst_attack`, `robustness`, and the search from a simulation's current round."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from matplotlib.figure import Figure

import banditlab as bl
from banditlab.experiments.attacks.ahead import worst_ahead
from banditlab.experiments.attacks.families import FAMILIES
from banditlab.experiments.attacks.search import Candidate, Search
from banditlab.experiments.attacks.window import Window
from banditlab.experiments.attacks.worst_attack import AttackStudy
from banditlab.experiments.evaluator import Evaluator
from banditlab.policies import LinUCB, PerArm

ENV = bl.envs.MultiArmed([0.3, 0.7], noise=bl.noise.Bernoulli())
SCENARIO = bl.Scenario(ENV, {"UCB": bl.policies.UCB(), "$Greedy$": bl.policies.Greedy()}, 1000)
QUICK = {"evaluations": 10, "replicates": 20}


def test_it_finds_what_the_named_strategies_miss():
    scenario = bl.Scenario(bl.scenarios.poison().env, {"LinUCB": PerArm(LinUCB())}, 8000)
    found = bl.worst_attack(scenario, "LinUCB", 1000, kind="hindsight_regret", evaluations=100)
    for strategy in ("flip", "tie"):
        named = scenario.replace(events=[bl.Corrupt(0, 1000, strategy)]).run(replicates=40)
        harm, own = (r.final("LinUCB", "hindsight_regret").mean() for r in (named, found.result))
        assert own > max(400, 10 * harm)


@pytest.mark.parametrize(("family", "budget"), [("oblivious", 40), ("adaptive", 40), ("shift", 1)])
def test_what_is_found_is_ordinary_events(family, budget, tmp_path):
    scenario = SCENARIO.replace(events=[bl.Shift(900, [0.2, 0.7])])
    found = bl.worst_attack(scenario, "UCB", budget, family=family, seed=3, **QUICK)
    assert found.events and found.scenario == scenario.replace(
        events=scenario.events + found.events
    )
    clean = scenario.run(replicates=20, seed=3)
    assert found.result.labels == clean.labels
    assert found.result.final("UCB").mean() > 1.5 * clean.final("UCB").mean()

    sim = found.scenario.simulation(replicates=20, seed=3)
    sim.step(1000)
    sim.save(tmp_path / "attack.npz")
    exec(sim.to_script(), space := {})
    for result in (space["result"], bl.load(tmp_path / "attack.npz").result()):
        assert np.array_equal(result.final("UCB"), found.result.final("UCB"))


def test_a_seed_fixes_the_result_on_any_executor_and_its_replicates_are_never_searched(monkeypatch):
    seeds, finals = set(), Evaluator.outcomes

    def noted(self, scenarios, **options):
        seeds.add(options["seed"])
        return finals(self, scenarios, **options)

    monkeypatch.setattr(Evaluator, "outcomes", noted)
    found = bl.worst_attack(SCENARIO, "UCB", 40, seed=5, evaluations=50)
    assert len(seeds) > 3 and found.result.seed == 5 not in seeds
    with ThreadPoolExecutor(3) as pool:
        again = bl.worst_attack(SCENARIO, "UCB", 40, seed=5, evaluations=50, executor=pool)
    assert again.events == found.events


@pytest.mark.parametrize("seed", range(5))
def test_luck_does_not_beat_a_named_strategy_or_a_known_attack(seed):
    """All attacks are noisy, so the best trial is a lucky one. One attack is truly better."""
    family = FAMILIES["oblivious"](Window(ENV, (), 0, 1000))
    known = (bl.Corrupt(7, 3.0),)
    for strongest in (family.named(40)[1], known):
        noise = np.random.default_rng(seed)

        def play(attacks, replicates, seed, strongest=strongest, noise=noise):
            return np.array(
                [noise.normal(float(one == strongest), 1, replicates) for one in attacks]
            )

        search = Search(family, 40, play, seed, lambda count: None)
        search.run(100, [Candidate(known)])
        assert search.best.events == strongest


@pytest.mark.parametrize("seed", range(5))
def test_an_attack_that_only_varies_more_does_not_displace_a_named_strategy(seed):
    family, noise = FAMILIES["oblivious"](Window(ENV, (), 0, 1000)), np.random.default_rng(seed)
    tie = family.named(40)[1]

    def play(attacks, replicates, seed):
        laws = [(1, 0.1) if one == tie else (0.8, 2) if one else (0, 0.1) for one in attacks]
        return np.array([noise.normal(*law, replicates) for law in laws])

    search = Search(family, 40, play, seed, lambda count: None)
    search.run(300)
    assert search.best.events in family.named(40)


def test_no_budget_and_no_harm_give_no_events():
    assert bl.worst_attack(SCENARIO, "UCB", 0).events == ()
    blind = SCENARIO.replace(policies={"it": bl.policies.Uniform()})
    assert bl.worst_attack(blind, "it", 40, **QUICK).events == ()


@pytest.fixture(scope="module")
def curve():
    return bl.robustness(SCENARIO, [60, 0, 15], **QUICK)


def test_robustness_reports_each_attack_on_fresh_replicates(curve):
    table = curve.to_frame()
    assert list(table.columns) == ["policy", "budget", "mean", "se"]
    assert table.budget.tolist() == [0, 15, 60] * 2
    for label, budget, mean, se in table.to_numpy():
        found = curve.attack(label, budget)
        assert sum(event.budget for event in found.events) <= budget
        assert [mean, se] == pytest.approx(found.result.summary().loc[label, ["mean", "se"]])
    assert (np.diff(table[table.policy == "UCB"]["mean"]) > 0).all()
    with pytest.raises(ValueError, match=r"one of \[0.0, 15.0, 60.0\]"):
        curve.attack("UCB", 20)


def test_the_figure_has_a_line_for_each_policy(curve, tmp_path):
    ax = curve.plot(ax=Figure().add_subplot(), save=tmp_path / "curve.pdf")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["UCB", "$Greedy$"]
    assert ax.lines[0].get_xydata().tolist() == curve.to_frame().iloc[:3, 1:3].to_numpy().tolist()
    assert (tmp_path / "curve.pdf").stat().st_size


def test_random_instances_take_the_adaptive_family():
    def draw(rng):
        env = ENV.replace(means=rng.permutation([0.7] + [0.3] * rng.integers(1, 3)))
        return bl.Scenario(env, bl.policies.UCB(), 500)

    family = bl.RandomScenario(draw)
    curve = bl.robustness(family, [0, 30], family="adaptive", **QUICK)
    clean, attacked = curve.to_frame()["mean"]
    assert clean == pytest.approx(family.run(replicates=20).final("UCB").mean())
    found = curve.attack("UCB", 30)
    assert found.result.final("UCB").mean() == pytest.approx(attacked) and attacked > 1.5 * clean
    assert found.scenario.instance(3).events == found.events
    with pytest.raises(ValueError, match='or family="adaptive"'):
        bl.robustness(family, [30])


def test_an_attack_waits_for_each_instances_own_corruption():
    def draw(rng):
        own = bl.Corrupt(0, rng.uniform(0.1, 20))
        return bl.Scenario(ENV, bl.policies.UCB(), 200, events=[own])

    family = bl.RandomScenario(draw)
    study = AttackStudy(family, "regret", "adaptive", 10, 10, 0)
    attacked = study.attacked((bl.Corrupt(1, 0, "suppress"),))  # it only ends what is in progress
    spent = attacked.run(replicates=10).corruption["UCB"][:, -1]
    assert spent == pytest.approx([family.instance(r).events[0].budget for r in range(10)])


def test_ctrl_c_keeps_the_best_so_far(monkeypatch):
    calls, finals = [], Evaluator.outcomes

    def interrupted(self, scenarios, **options):
        calls.append(None)
        if len(calls) % 4 == 0:  # in the middle of SciPy's loop
            raise KeyboardInterrupt
        return finals(self, scenarios, **options)

    monkeypatch.setattr(Evaluator, "outcomes", interrupted)
    clean = SCENARIO.run(replicates=40).final("UCB").mean()
    with pytest.raises(KeyboardInterrupt, match="Attack on the dynamic regret of UCB") as caught:
        bl.worst_attack(SCENARIO, "UCB", 40, evaluations=60)
    assert caught.value.result.result.final("UCB").mean() > 1.5 * clean
    with pytest.raises(KeyboardInterrupt) as caught:
        bl.robustness(SCENARIO, [0, 40], evaluations=60)
    means = caught.value.result.to_frame().query("policy == 'UCB'")["mean"]
    assert means.iloc[0] == pytest.approx(clean) and means.iloc[1] > 1.5 * clean


def test_an_error_inside_the_optimiser_comes_out_as_it_is():
    def play(attacks, replicates, seed):
        if sum(tried) > 25:
            raise bl.KernelError("the policy failed")
        return np.arange(len(attacks) * replicates).reshape(-1, replicates)

    tried = []
    with pytest.raises(bl.KernelError, match="the policy failed"):
        Search(FAMILIES["oblivious"](Window(ENV, (), 0, 1000)), 40, play, 0, tried.append).run(100)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"scenario": ENV}, "scenario must be"),
        ({"policy": "ucb"}, "policy must be one of 'UCB'"),
        ({"budget": -1}, "budget must be"),
        ({"budget": np.inf}, "budget must be a finite"),
        ({"kind": "loss"}, "kind must be"),
        ({"family": "flip"}, "family must be"),
        ({"evaluations": 0}, "evaluations must be"),
        ({"replicates": 0}, "replicates must be"),
        ({"executor": 2}, "executor must be"),
        ({"progress": "no"}, "progress must be"),
    ],
)
def test_bad_arguments_are_named(change, words):
    with pytest.raises((ValueError, TypeError), match=words):
        bl.worst_attack(**{"scenario": SCENARIO, "policy": "UCB", "budget": 1} | change)


@pytest.mark.parametrize("budgets", [[], 5, [1, -1], "12", [np.nan]])
def test_bad_budgets_are_named(budgets):
    with pytest.raises((ValueError, TypeError), match="budgets"):
        bl.robustness(SCENARIO, budgets)


@pytest.mark.parametrize(("family", "budget"), [("oblivious", 60), ("adaptive", 60), ("shift", 1)])
def test_the_search_ahead_starts_at_the_current_round_and_leaves_the_run_alone(family, budget):
    sim = SCENARIO.simulation(replicates=20)
    sim.step(100)
    steps = []
    options = {"family": family, "evaluations": 10, "progress": lambda *step: steps.append(step)}
    events = worst_ahead(sim, "UCB", budget, 5000, **options)
    assert (sim.t, sim.events) == (100, ()) and steps == sorted(steps) and steps[-1] == (10, 10)
    assert all(100 <= event.at < 1000 for event in events)
    clean = sim.fork()
    for event in events:
        sim.add(event)
    sim.step(900), clean.step(900)
    assert sim.result().final("UCB").mean() > 1.5 * clean.result().final("UCB").mean()


def test_the_search_ahead_returns_the_best_so_far_when_stopped():
    stop, steps = threading.Event(), []

    def progress(done, total):
        steps.append(done)
        stop.set()

    sim = SCENARIO.simulation()
    assert worst_ahead(sim, "UCB", 40, 1000, evaluations=60, progress=progress, stop=stop)
    assert steps[0] == 12 and steps[-1] < 20
