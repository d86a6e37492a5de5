"""The lower bound, against closed forms, published figures and a general solver."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import rel_entr

import banditlab as bl
from banditlab.theory import lower_bound, overlays

Arms, Linear, Contextual = bl.envs.MultiArmed, bl.envs.Linear, bl.envs.Contextual
MEANS, COIN = np.array([0.9, 0.2, 0.9, 0.6, 0.899]), bl.noise.Bernoulli()
GAPS = np.array([0.7, 0.3, 0.001])


@pytest.mark.parametrize("sigma", [0.3, [9, 0.5, 9, 0, 2], 0], ids=str)
def test_the_canonical_basis_in_any_coordinates_is_a_k_armed_bandit(sigma):
    expected = np.sum(2 * np.broadcast_to(sigma, 5)[[1, 3, 4]] ** 2 / GAPS)
    basis = np.random.default_rng(0).normal(size=(5, 7))
    for env in (
        Arms(MEANS, noise=sigma),
        Linear(MEANS, actions=np.eye(5), noise=sigma),
        Linear(np.linalg.pinv(basis) @ MEANS, actions=basis, noise=sigma),
        Contextual(-MEANS[:, None], contexts=[[1.0]], noise=sigma),
    ):
        assert lower_bound(env) == pytest.approx(expected, rel=1e-6)


def test_bernoulli_arms_have_the_bound_of_lai_and_robbins():
    p = MEANS[[1, 3, 4]]
    kl = rel_entr(p, 0.9) + rel_entr(1 - p, 0.1)
    assert lower_bound(Arms(MEANS, noise=COIN)) == pytest.approx(np.sum(GAPS / kl))
    assert lower_bound(Arms([0.3, 1], noise=COIN)) == 0
    assert lower_bound(Arms([0.5, 0.5 + 1e-9], noise=COIN)) == pytest.approx(0.5e9, rel=1e-6)


@pytest.mark.parametrize("epsilon", [1e-2, 1e-4, 1e-7])
@pytest.mark.parametrize("a", [1.5, 3])
def test_example_4_of_lattimore_and_szepesvari(a, epsilon):
    actions = np.array([[1, 0], [0, 1], [1 - epsilon, a * epsilon]])
    assert lower_bound(Linear([1, 0], actions=actions)) == pytest.approx(2 * a**2, rel=1e-6)
    assert lower_bound(Linear([1, 0], actions=actions[::2])) == pytest.approx(2 / epsilon)


@pytest.mark.parametrize(
    ("name", "c"), [("s1", 0), ("s2", 0), ("poison", 0), ("s3", 45.7), ("s4", 10), ("s6", 13.3)]
)
def test_the_contextual_scenarios(name, c):
    env = getattr(bl.scenarios, name)().env.replace(noise=0.5)
    assert lower_bound(env) / 0.25 == pytest.approx(c, abs=0.05 if c else 0)


@pytest.mark.parametrize("seed", range(4))
def test_random_actions_against_the_programme_as_printed(seed):
    random = np.random.default_rng(seed)
    actions, theta = random.normal(size=(7, 3)), random.normal(size=3)
    gaps = (actions @ theta).max() - actions @ theta
    best, X, gaps = actions[gaps.argmin()], actions[gaps > 0], gaps[gaps > 0]

    def slack(n):  # the best action is played all but infinitely often
        H = (X.T * n) @ X + 1e7 * np.outer(best, best) + 1e-12 * np.eye(3)
        return 1 / np.einsum("ki,ik->k", X, np.linalg.solve(H, X.T)) * gaps**2 / 2 - 1

    limits = {"bounds": [(0, None)] * 6, "constraints": {"type": "ineq", "fun": slack}}
    found = minimize(gaps.__matmul__, 2 / gaps**2, method="SLSQP", jac="3-point", **limits)
    assert lower_bound(Linear(theta, actions=actions)) == pytest.approx(found.fun, rel=1e-3)


def test_units_copies_and_useless_actions_change_nothing():
    actions, theta = np.random.default_rng(0).normal(size=(9, 3)), np.array([1, -0.5, 0.2])
    c, best = lower_bound(Linear(theta, actions=actions)), actions[np.argmax(actions @ theta)]
    more = np.vstack([actions, actions, best / 2, 0 * best])
    assert lower_bound(Linear(theta, actions=more)) == pytest.approx(c, rel=1e-6)
    assert lower_bound(Linear(theta * 1e40, actions=actions / 1e40)) == pytest.approx(c, rel=1e-6)
    assert lower_bound(Linear(theta * 1e9, actions=actions, noise=1e9)) == pytest.approx(1e9 * c)
    assert lower_bound(Linear([0, 0, 0], actions=actions)) == 0


class Bent(Arms):
    pass


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        (Arms([0, 1], noise=bl.noise.Uniform(1)), "MultiArmed.*its noise is Uniform"),
        (Arms([0, 1], noise=bl.noise.StudentT()), "its noise is StudentT"),
        (Arms([0, 1], available=0.5), "every arm on offer"),
        (Bent([0, 1]), "this Bent"),
        (Linear([1, 0]), "Linear.*needs fixed actions"),
        (Linear([1, 0], actions=np.eye(2), link="logistic"), "logistic"),
        (Linear([0.5, 0.2], actions=np.eye(2), noise=COIN), "its noise is Bernoulli"),
        (Linear([1], actions=np.ones((1001, 1))), "at most 1,000 actions"),
        (Contextual(np.eye(2), noise=1), "Contextual.*finitely many contexts"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_environment_outside_the_theorem_is_refused_by_name(env, cause):
    with pytest.raises(ValueError, match=cause):
        lower_bound(env)


def test_the_overlay_lasts_until_the_first_change_and_is_plotted():
    env, policy = Arms([0.0, 0.5], noise=0.5), bl.policies.UCB()
    result = bl.run(env, policy, 100, events=[bl.Shift(60, [0.5, 0])])
    (bound,), t = overlays(result), result.rounds
    np.testing.assert_allclose(bound.values, np.where(t <= 60, np.log(t), np.nan))
    ax = result.plot(overlays=[bound, *overlays(result, "UCB")])
    lines = {line.get_label(): line.get_ydata() for line in ax.lines}
    np.testing.assert_array_equal(lines["lower bound in the limit, 1 ln t"], bound.values)
    assert "UCB bound" in [text.get_text() for text in ax.get_legend().get_texts()]
    with pytest.raises(ValueError, match="is a bound on 'regret'"):
        result.plot("hindsight_regret", overlays=[bound])
    with pytest.raises(ValueError, match="other rounds"):
        bl.run(env, policy, 20).plot(overlays=[bound])
    with pytest.raises(TypeError, match="overlays must be a list"):
        result.plot(overlays=True)
    assert not overlays(bl.run(env.replace(noise=bl.noise.Uniform(1)), policy, 10))


def test_over_random_instances_the_overlay_is_their_mean():
    def draw(random):
        return bl.Scenario(Arms([0, random.uniform(0.2, 1)]), bl.policies.UCB(), 30)

    result = bl.RandomScenario(draw).run(replicates=3)
    c = np.mean([2 / one.env.means[1] for one in result.instances])
    np.testing.assert_allclose(overlays(result)[0].values, c * np.log(result.rounds))
