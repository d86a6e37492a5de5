import itertools
import pickle

import numpy as np
import pytest

import banditlab as bl
from banditlab.engine import timeline

POLICIES = {"UCB": bl.policies.UCB(), "LinUCB": bl.policies.LinUCB()}
pytestmark = pytest.mark.filterwarnings("ignore::banditlab.AssumptionWarning")


def shifting(rng):
    theta = rng.normal(size=3)
    events = [bl.Shift(rng.integers(50, 150), -theta), bl.Drift(160, 20, theta)]
    return bl.Scenario(bl.envs.Linear(theta, n_arms=4), POLICIES, 200, events=events)


def own_arms(rng):
    env = bl.envs.Linear([1, 0], actions=rng.normal(size=(rng.integers(2, 4), 2)))
    return bl.Scenario(env, POLICIES, 200, events=[bl.Shift(80, [0, 1])])


def own_contexts(rng):
    env = bl.envs.Contextual(rng.uniform(size=(2, 2)) / 4, contexts=rng.uniform(size=(5, 2)))
    return bl.Scenario(env, POLICIES["UCB"], 200, events=[bl.Corrupt(80, 20)])


def own_noise_and_policy(rng):
    env = bl.envs.MultiArmed(rng.uniform(size=3), noise=rng.choice([0.1, 1.0]))
    return bl.Scenario(env, {"UCB": bl.policies.UCB(rng.choice([1, 2]))}, 200)


def attacked(rng):
    strategy = str(rng.choice(["suppress", "flip"]))
    events = [bl.Shift(20, rng.uniform(size=3)), bl.Corrupt(rng.integers(99), 500, strategy)]
    return bl.Scenario(bl.envs.MultiArmed(rng.uniform(size=3)), POLICIES, 200, events=events)


def late(rng):
    return shifting(rng).replace(delay=bl.delays.Geometric(rng.choice([3, 30])))


@pytest.mark.parametrize(
    "draw", [shifting, own_arms, own_contexts, own_noise_and_policy, attacked, late]
)
@pytest.mark.parametrize("threads", [1, 2])
def test_replicate_r_is_replicate_r_of_its_own_instance(draw, threads):
    family = bl.RandomScenario(draw)
    result = family.run(replicates=8, seed=3, threads=threads)
    for r in range(8):
        own = family.instance(r, seed=3).run(replicates=r + 1, seed=3, record=result.rounds)
        assert result.instances[r].env == own.env
        assert np.array_equal(result.instances[r].theta, own.theta)
        for label, name in itertools.product(own.labels, ["regret", "corruption"]):
            assert np.array_equal(getattr(result, name)[label][r], getattr(own, name)[label][r])
        assert result.final("UCB", "hindsight_regret")[r] == own.final("UCB", "hindsight_regret")[r]


def test_a_draw_that_ignores_rng_gives_the_plain_run():
    plain = shifting(np.random.default_rng(1))
    result = bl.RandomScenario(lambda rng: plain).run(replicates=5, seed=2, history=True)
    expected = plain.run(replicates=5, seed=2, history=True)
    assert result.summary().equals(expected.summary())
    assert np.array_equal(result.history("UCB").arm, expected.history("UCB").arm)
    assert (result.env, result.events) == (plain.env, plain.events)
    assert np.array_equal(result.theta[-1], expected.theta[-1])
    estimates = [one.trace("LinUCB", "theta")[:, -1] for one in (result, expected)]
    assert np.array_equal(*estimates)


def test_instances_that_differ_in_theta_and_events_share_one_layout(monkeypatch):
    made, make = [], timeline.CompiledRun
    monkeypatch.setattr(timeline, "CompiledRun", lambda s: made.append(s) or make(s))
    policies = [bl.policies.UCB(2), bl.policies.LinUCB(sigma=1, theta_bound=1)]  # for any θ
    bl.RandomScenario(shifting).run(replicates=6, threads=1, policies=policies)
    assert len(made) == 1


def test_a_trace_that_starts_from_theta_is_each_instances_own():
    family, traces = bl.RandomScenario(attacked), ["loss_variance"]
    result = family.run(replicates=3, threads=1, traces=traces)
    own = family.instance(2).run(replicates=3, traces=traces, record=result.rounds)
    assert np.array_equal(*(one.trace("UCB", traces[0])[2] for one in (result, own)))


def test_instances_differ_by_seed_and_replicate_and_from_a_bare_generator():
    family = bl.RandomScenario(shifting)
    drawn = [family.instance(r, seed=seed) for r in (0, 1) for seed in (0, 1)]
    drawn += [shifting(np.random.default_rng(seed)) for seed in (0, 1)]
    assert len({one.env.theta[0] for one in drawn}) == 6


def test_nothing_is_silently_the_first_instances():
    result = bl.RandomScenario(shifting).run(replicates=3)
    for name in ("env", "events", "theta", "variation"):
        with pytest.raises(AttributeError, match=rf"result.instances\[0\].{name}"):
            getattr(result, name)
    with pytest.raises(ValueError, match="θ of its own"):
        result.plot("theta")
    assert result.policies == POLICIES
    assert [text.get_text() for text in result.plot().texts] == ["drift"]
    with pytest.raises(AttributeError, match="shape of pulls differs"):
        _ = bl.RandomScenario(own_arms).run(replicates=8).pulls


@pytest.mark.parametrize("draw", [shifting, own_arms])
def test_files_and_pickles_keep_every_instance(draw, tmp_path):
    result = bl.RandomScenario(draw).run(replicates=4)
    result.save(tmp_path / "result.npz")
    for again in (bl.load(tmp_path / "result.npz"), pickle.loads(pickle.dumps(result))):
        assert isinstance(again, bl.Result)
        assert again.to_frame().equals(result.to_frame())
        assert again.to_latex() == result.to_latex()
        assert [one.env for one in again.instances] == [one.env for one in result.instances]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rng: {"horizon": rng.integers(1, 999)}, "same horizon"),
        (lambda rng: {"policies": [bl.policies.UCB(x) for x in rng.random(2)]}, "same labels"),
    ],
)
def test_labels_and_horizon_must_agree(change, message):
    family = bl.RandomScenario(lambda rng: shifting(rng).replace(**change(rng)))
    with pytest.raises(ValueError, match=message) as refusal:
        family.run(replicates=3)
    assert refusal.value.__notes__[0] == "This is in instance(1, seed=0)."


def test_bad_arguments_are_refused():
    with pytest.raises(TypeError, match="draw must be a function"):
        bl.RandomScenario(3)
    with pytest.raises(TypeError, match=r"draw must return a bl\.Scenario"):
        bl.RandomScenario(lambda rng: None).run()
    with pytest.raises(TypeError, match="no argument 'rounds'"):
        bl.RandomScenario(shifting).run(rounds=5)
    with pytest.raises(MemoryError, match="fewer replicates"):
        bl.RandomScenario(shifting).run(replicates=10**12)


def test_ctrl_c_keeps_the_finished_instances():
    calls = itertools.count()

    def draw(rng):
        if next(calls) == 3:
            raise KeyboardInterrupt
        return shifting(rng)

    with pytest.raises(KeyboardInterrupt, match="3 replicates") as stopped:
        bl.RandomScenario(draw).run(replicates=9, threads=1)
    expected = bl.RandomScenario(shifting).run(replicates=3)
    assert stopped.value.result.summary().equals(expected.summary())


def test_a_sweep_takes_families_and_stores_their_curves(tmp_path):
    def build(horizon):
        return bl.RandomScenario(lambda rng: shifting(rng).replace(horizon=horizon))

    for _ in range(2):
        found = bl.sweep(build, {"horizon": [200, 300]}, replicates=3, curves=True, store=tmp_path)
        expected = build(300).run(replicates=3)
        assert found.result(horizon=300).to_frame().equals(expected.to_frame())
        assert found.to_frame()["regret"].tolist()[-3:] == expected.final("LinUCB").tolist()
    assert len(list(tmp_path.iterdir())) == 2


def test_a_misspelt_option_of_run_is_named():
    with pytest.raises(TypeError, match="run has no argument 'replicate': it takes replicates"):
        bl.RandomScenario(shifting).run(replicate=3)


def test_reused_memory_holds_no_attack_or_late_feedback_of_the_instance_before():
    def draw(rng):
        means = rng.uniform(-0.5, 0.5, 3)
        env = bl.envs.MultiArmed(means, noise=bl.noise.StudentT(3, [0.1, 0.5, 1]))
        strategy = ["tie", bl.attackers.TopN()][rng.integers(2)]
        # Each is still at work in the last round.
        events = [bl.Corrupt(rng.integers(50), 1e4, strategy), bl.Drift(80, 500, -means)]
        return bl.Scenario(env, POLICIES["UCB"], 200, events=events, delay=bl.delays.Geometric(20))

    family = bl.RandomScenario(draw)
    result = family.run(replicates=8, threads=1)
    assert len({one.events[0].strategy for one in result.instances}) == 2
    for r in range(8):
        fresh = family.instance(r).run(replicates=8, record=result.rounds)
        for name in ("regret", "hindsight_regret", "corruption"):
            assert np.array_equal(getattr(result, name)["UCB"][r], getattr(fresh, name)["UCB"][r])
        assert np.array_equal(result.trace("UCB", "mean")[r], fresh.trace("UCB", "mean")[r], True)


def test_a_followed_function_that_draws_gives_each_instance_its_own_path():
    def draw(rng):
        events = [bl.Follow(0, lambda t: rng.uniform(size=2))]
        return bl.Scenario(bl.envs.MultiArmed([0.2, 0.6]), bl.policies.UCB(), 20, events=events)

    def paths(replicates):
        result = bl.RandomScenario(draw).run(replicates=replicates)
        return np.array([one.theta for one in result.instances])

    three = paths(3)
    assert len(np.unique(three)) == three.size
    np.testing.assert_array_equal(paths(2), three[:2])
