import numpy as np
import pytest

import banditlab as bl
from banditlab.policies import MWULC
from tests.policies.contextual.data_dependent import Draws, Layer1, Withheld
from tests.support import play

pytestmark = pytest.mark.xdist_group("data-dependent")
CTX = bl.scenarios.ctx().env
FOUR_ARMS = [[0.1, 0.4, 0.2], [0.2, -0.5, 0.1], [0.3, 0.1, -0.4], [0.6, 0, 0]]
SUPPORT = np.array([[2.0, 0], [1, 1], [0, -3], [1, -1], [0.5, 0.5]])


def follow(env, policy, reference, horizon, *, q=None, scale=1.0, events=()):
    """Check every round against the transcription, which draws the same random numbers."""
    wrapped = policy if q is None else Withheld(policy, q)
    rounds, result = play(env, wrapped, horizon, seed=3, events=events)
    traces = {name: result.trace("it", name)[0] for name in result.traces("it")}
    for k, (t, _, x, arm, reward, propensity) in enumerate(rounds):
        assert reference.propose(x, Draws(3, t)) == arm, t
        if q is None:
            assert propensity == pytest.approx(reference.chances[arm], rel=1e-4)
        else:
            np.testing.assert_allclose(traces["chances"][k], reference.chances, rtol=1e-4)
        heard = q is None or traces["heard"][k]
        reference.feed(x, arm, -reward / scale, q or 1.0, heard)
        if heard:
            reference.learn(x, arm, -reward / scale)
        mean = scale * np.mean(reference.estimates, axis=0)
        np.testing.assert_allclose(traces["theta"][k], mean, rtol=1e-4, atol=1e-5)
        assert traces["eta"][k] == pytest.approx(reference.eta, rel=1e-9)
        assert traces["prediction_error"][k] == pytest.approx(scale**2 * reference.prediction_error)
        assert traces["rejections"][k] == reference.rejections


@pytest.mark.parametrize(
    ("policy", "options"),
    [
        (MWULC(nodes=7), {"M": 7}),
        (MWULC(predictor=False), {"M": 16, "predictor": False}),
        (MWULC("theory", nodes=5), {"M": 5, "theory": True}),
    ],
    ids=repr,
)
def test_each_round_follows_the_transcription(policy, options):
    follow(CTX, policy, Layer1(3, 2, **options), 200)


def test_with_fresh_nodes_and_withheld_feedback():
    env = bl.envs.Contextual(FOUR_ARMS, noise=bl.noise.Uniform(0.2))
    follow(env, MWULC(nodes=9), Layer1(4, 3, 9), 200, q=0.6)


def test_losses_are_scaled_by_the_bounds():
    env = bl.envs.Contextual(5 * CTX.theta, noise=bl.noise.Uniform(1))
    follow(env, MWULC(bounds=(-2, 8)), Layer1(3, 2, 16), 100, scale=8)


@pytest.mark.filterwarnings("ignore::banditlab.AssumptionWarning")
@pytest.mark.parametrize("support", [None, SUPPORT], ids=["box", "finite"])
def test_a_prediction_beyond_the_bounds_is_scaled_back(support):
    env = bl.envs.Contextual([[0.9, 0.6], [0.8, -0.7]], contexts=support, noise=0.3)
    reference = Layer1(2, 2, 16, support=support)
    follow(env, MWULC(bounds=(-1, 1)), reference, 100)
    assert reference.scaled > 20


def test_draws_are_truncated_and_a_context_far_from_the_nodes_is_covered():
    """Q²xᵀΣ⁻¹x gets large enough only outside the law, where a rare arm is about to be best."""
    agent, reference = (
        MWULC().agent(n_arms=2, contexts=bl.contexts.Box(2), seed=0),
        Layer1(2, 2, 16),
    )
    rng, theta = np.random.default_rng(0), np.array([[0, 0], [0.6, -0.15]])
    for t in range(1, 701):
        x = np.array([1, rng.uniform(-1, 1) if t <= 200 else rng.uniform(3, 6)])
        arm = agent.select(x)
        assert reference.propose(x, Draws(0, t)) == arm
        heard = t <= 200 or t > 690
        reference.feed(x, arm, theta[arm] @ x, 1.0, heard)
        if heard:
            agent.update(loss=theta[arm] @ x)
            reference.learn(x, arm, theta[arm] @ x)
        else:
            agent.skip()
    published = agent.published()
    assert published["rejections"] == reference.rejections > 0
    assert reference.covered > 0
    np.testing.assert_allclose(published["theta"], np.mean(reference.estimates, axis=0), atol=1e-4)


@pytest.mark.parametrize(
    ("theta", "law", "nodes"),
    [
        (CTX.theta, bl.contexts.Box(2), None),
        (FOUR_ARMS, bl.contexts.Box(3), 6),
        (FOUR_ARMS, bl.contexts.Ball(3), None),
    ],
    ids=["quadrature", "six fresh nodes", "ball"],
)
@pytest.mark.parametrize("predictor", [False, True])
def test_the_estimate_is_unbiased_when_feedback_is_withheld(theta, law, nodes, predictor):
    env = bl.envs.Contextual(theta, contexts=law, noise=bl.noise.Rademacher(0.1))
    policy = Withheld(MWULC(predictor=predictor, nodes=nodes), q=0.3)
    result = bl.run(env, {"it": policy}, 100, replicates=1500, record=[100], traces=["theta"])
    means = result.trace("it", "theta")[:, -1]
    error = means.std(axis=0) / np.sqrt(len(means))
    assert error.max() < 0.025  # so that a lost 1/q or Q_a would show
    assert np.all(np.abs(means.mean(axis=0) - env.theta) < 4 * error)


def test_it_learns_with_16_arms_in_8_dimensions():
    slopes = np.random.default_rng(0).uniform(-0.12, 0.12, (16, 7))
    env = bl.envs.Contextual(np.column_stack([np.zeros(16), slopes]), noise=bl.noise.Uniform(0.1))
    result = bl.run(env, {"it": MWULC()}, 8000, record=[100, 7000, 8000])
    early, before, after = result.regret["it"][0]
    assert (after - before) / 1000 < early / 100 / 4
    np.testing.assert_allclose(result.trace("it", "theta")[0, -1], env.theta, atol=0.1)


def test_rewards_of_a_multi_armed_bandit_are_estimated_as_rewards():
    env = bl.envs.MultiArmed([0.2, 0.8], noise=bl.noise.Bernoulli())
    result = bl.run(env, {"it": MWULC()}, 5000, replicates=20)
    assert result.pulls["it"][:, -1, 1].min() > 4500
    estimate = result.trace("it", "theta")[:, -1, :, 0].mean(axis=0)
    np.testing.assert_allclose(estimate, env.theta, atol=0.1)


@pytest.mark.parametrize(
    ("policy", "theta", "message"),
    [
        (MWULC(), np.zeros((33, 2)), "up to 32 arms, not 33"),
        (MWULC(), np.zeros((1, 2)), "at least 2 arms"),
        (MWULC(nodes=15), np.zeros((3, 8)), "nodes=15 is too few.*at least 16"),
    ],
)
def test_what_it_cannot_compute_is_refused(policy, theta, message):
    with pytest.raises(ValueError, match=message):
        bl.run(bl.envs.Contextual(theta), policy, 10)


def test_more_nodes_than_fit_in_memory_are_refused():
    with pytest.raises(MemoryError, match="lower nodes="):
        bl.run(CTX, MWULC(nodes=10**14), 10)


def test_a_huge_context_is_refused_and_changes_nothing():
    agents = [MWULC().agent(n_arms=3, contexts=bl.contexts.Box(2), seed=0) for _ in range(2)]
    agents[0].select([1e12, 1e12])
    with pytest.raises(bl.KernelError, match="contexts follow the given law"):
        agents[0].update(loss=0.5)
    for name in ("theta", "prediction_error"):
        np.testing.assert_array_equal(*(agent.published()[name] for agent in agents))


@pytest.mark.parametrize("law", [SUPPORT / 3, bl.contexts.Sphere(2)], ids=["finite", "sphere"])
def test_a_law_that_is_not_log_concave_warns(law):
    with pytest.warns(bl.AssumptionWarning, match="log-concave"):
        bl.run(CTX.replace(contexts=law), MWULC(), 10)
