"""A range, prior or noise level that is not set follows the problem. One that is set is played."""

import pickle
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import banditlab as bl
from banditlab.envs.ruler import Ruler
from banditlab.experiments.scenario import values_played
from banditlab.policies.starting import seen_by
from banditlab.policies.unset import as_first_played, filled
from banditlab.problem.scale import coarse
from tests.policies.catalogue import EVERY_POLICY

pytestmark = [
    pytest.mark.filterwarnings("ignore::banditlab.AssumptionWarning"),
    pytest.mark.xdist_group("every policy"),
]
P, Arms, Linear, Contextual = bl.policies, bl.envs.MultiArmed, bl.envs.Linear, bl.envs.Contextual
LARGE = Arms([100, 110, 120], noise=20.0)
UNEVEN = Arms([0.6, 0.9], noise=[0.1, 2.0])
ACTIONS = np.array([[1, 0], [0, 0.5], [0.3, 0.3]])


class Dishes(bl.Environment):
    """It says nothing of its means."""

    theta: np.ndarray
    n_arms: int = 3
    noise: object = 10.0

    def start(self):
        return DishesState()


@bl.state
class DishesState(NamedTuple):
    def means(self, scene, theta, out):
        for a in range(len(out)):
            out[a] = theta[0] + theta[1] * a


class Waves(bl.Environment):
    kind = "actions"
    theta: np.ndarray
    height: float = 1.0
    n_arms: int = 10
    noise: float = 0.1

    def start(self):
        return WavesState(self.height)


@bl.state
class WavesState(NamedTuple):
    height: float

    def draw(self, scene):
        scene.random.fill_uniform(scene.actions, 0.0, 1.0)

    def means(self, scene, theta, out):
        for a in range(len(out)):
            out[a] = self.height * np.sin(scene.actions[a] @ theta)


class Laplace(bl.noise.Noise):
    size: float

    def draw(self, random):
        return self.size * np.log(random.uniform() / random.uniform())


def table(size):
    x = np.random.default_rng(0).normal(size=200)
    frame = pd.DataFrame({"x": x, "keep": size * (1 + 0.1 * x), "sell": size * (1.6 - 0.1 * x)})
    return bl.data.rewards(frame, arms=["keep", "sell"])


def played(policy, env, horizon=1000):
    return filled(policy, seen_by(policy, Ruler(env).problem(horizon)))


# On these the arms are far enough apart, for their size, that any policy should find the best.
CLEAR = {
    "large": Arms([50, 100, 150], noise=20.0),
    "huge": Arms([1e7, 2e7, 3e7], noise=3e6),
    "negative": Arms([-150, -100, -50], noise=20.0),
    "noisy": Arms([-10, 0, 10], noise=30.0),
    "uneven noise": Arms([0.2, 1.0], noise=[0.1, 2.0]),
    "heavy tails": Arms([10, 25], noise=bl.noise.StudentT(2.5, scale=[1, 10])),
    "own environment": Dishes([50, 50]),
    "own noise": Arms([-10, 0, 10], noise=Laplace(20)),
    "long features": Linear([0.2, 2], actions=100 * ACTIONS, noise=10.0),
    "short features": Linear([20, 200], actions=ACTIONS / 100, noise=0.1),
    "large losses": Contextual([[150, 20], [50, -20]], noise=20.0),
    "table": lambda: table(100),
}
# On these a policy for rewards of size 1 learns slowly, but it must not be misled.
FAINT = {
    "small": Arms([0.001, 0.002, 0.003], noise=0.001),
    "offset": Arms([1000, 1001, 1002], noise=1.0),
    "negative offset": Arms([-1002, -1001, -1000], noise=1.0),
    "slightly better and noisier": UNEVEN,
}
# These don't explore, and can keep to a poor arm at any scale.
GREEDY = {"Greedy", "LinGreedy"}


def rivals(env):
    def fitted(policy):
        if policy.needs_fixed_actions and env.n_scenes != 1:
            return None
        if env.kind == "contexts" and policy.sees == "actions":
            return None if isinstance(policy, P.BanditOverBandit) else P.PerArm(policy)
        return None if env.kind == "actions" and policy.sees == "contexts" else policy

    found = {name: fitted(policy) for name, policy in EVERY_POLICY.items()}
    return {name: policy for name, policy in found.items() if policy}


@pytest.mark.long
@pytest.mark.parametrize("name", [*CLEAR, *FAINT])
def test_no_default_does_worse_than_random_play(name):
    env = (CLEAR | FAINT)[name]
    env = env if isinstance(env, bl.Environment) else env()
    result = bl.run(env, rivals(env), 1500, replicates=16, record=[1500], traces=[], progress=False)
    random = result.final("Uniform").mean()
    for label in sorted({*result.labels} - {"Uniform", *GREEDY}):
        share = result.final(label) / random
        margin = 3 * share.std(ddof=1) / 16**0.5
        assert share.mean() < (1 - margin if name in CLEAR else 1.02 + margin), label


@pytest.mark.parametrize("name", bl.scenarios.__all__)
def test_the_scenarios_play_the_usual_values(name):
    scenario = getattr(bl.scenarios, name)()
    usual = as_first_played(scenario.policies, scenario.env.problem(scenario.horizon))
    for label, policy in scenario.policies.items():
        assert played(policy, scenario.env, scenario.horizon) == usual[label]
    scenario.simulation()  # which accepts its events


@pytest.mark.parametrize(
    "env",
    [
        Arms([0.1, 0.9], noise=bl.noise.Bernoulli()),
        Arms(np.linspace(0, 1, 100)),
        Arms([0.001, 0.002], noise=0.001),
        Arms([0.2, 0.5], noise=[0.1, 0.2]),
        Linear([1, 1]),
        Linear([1.5, -1], link="logistic"),
        Contextual([[0.2, 0.3], [0.2, -0.3]]),
        Waves([6, -3]),
    ],
    ids=lambda env: type(env).__name__,
)
def test_harmless_values_stay(env):
    policies = rivals(env)
    if not isinstance(env, Arms) and getattr(env, "link", "") != "logistic":
        del policies["LogisticUCB"], policies["OFULMLogB"]  # whose range is [0, 1]
    if isinstance(env, Waves):
        del policies["HvtUCB"]  # whose usual ball would miss this θ
    usual = as_first_played(policies, env.problem(1000))
    assert {label: played(policy, env) for label, policy in policies.items()} == usual


def test_the_values_that_follow():
    assert played(P.UCB(), LARGE).alpha == 2 * 20**2
    assert played(P.KLUCB(), LARGE).bounds == (-120, 120)
    assert played(P.KLUCB(), UNEVEN).bounds == (-8, 8)  # the means and 3σ, rounded up
    assert played(P.SquareCB(), LARGE).gamma == 10 / 128
    prior = played(P.ThompsonSampling(), LARGE)
    assert (prior.sigma, prior.sigma / prior.reg**0.5) == pytest.approx((20, 128))
    ridge = played(P.LinUCB(), Linear([0, 10], actions=30 * ACTIONS, noise=2.0))
    assert (ridge.sigma, ridge.theta_bound, ridge.action_bound) == (2, 12, 32)
    assert ridge.reg == pytest.approx((2 / 12) ** 2)
    assert played(P.LinUCB(), Waves([1, 1], height=100)).theta_bound >= 100
    assert played(P.UCB(), Arms([0, 1], noise=Laplace(20))).alpha == pytest.approx(1600, rel=0.3)
    assert [coarse(x) for x in (0, 0.7, 1 + 1e-12, 1.1, 3, 100)] == [0, 0.75, 1, 1.5, 3, 128]


@pytest.mark.parametrize(
    "policy",
    [
        P.UCB(2),
        P.KLUCB(bounds=(-1, 1)),
        P.ThompsonSampling(sigma=1),
        P.LinUCB(sigma=1, theta_bound=1),
        P.LinTS(sigma=1, reg=1),
        P.SquareCB(10),
        P.BestOfBothWorlds(P.MWULC(bounds=(-1, 1))),
    ],
    ids=repr,
)
def test_what_is_set_is_played_as_given(policy):
    env = LARGE.replace(noise=[200, 10, 10])
    assert played(policy, env) == as_first_played({"it": policy}, env.problem(1000))["it"]


def test_a_run_plays_the_values_that_follow():
    policies = {"TS": P.ThompsonSampling(), "wrapped": P.Restart(P.UCB(), 90)}
    written = {f"{label} written": played(one, LARGE) for label, one in policies.items()}
    result = bl.run(LARGE, policies | written | {"usual": P.Restart(P.UCB(2), 90)}, 200)
    for label in policies:
        np.testing.assert_array_equal(result.regret[label], result.regret[f"{label} written"])
    assert result.final("usual") != result.final("wrapped")
    assert result.policies["TS"] == P.ThompsonSampling()


def test_a_gaussian_posterior_has_the_weight_of_its_prior():
    agent = P.ThompsonSampling("gaussian", sigma=2, reg=0.25).agent(n_arms=2)
    agent.learn(0, 3.0)
    np.testing.assert_allclose(agent.published()["mean"], [3 / 1.25, 0])
    np.testing.assert_allclose(agent.published()["width"], [2 / 1.25**0.5, 4])


def test_logistic_bounds_are_mapped_onto_the_unit_interval():
    unit, wide = (P.LogisticUCB(bounds=ends).agent(dim=2) for ends in [(0, 1), (-10, 30)])
    for arm, click in enumerate([1, 0, 1]):
        unit.learn(arm, click, ACTIONS)
        wide.learn(arm, 40 * click - 10, ACTIONS)
    np.testing.assert_array_equal(unit.published()["theta"], wide.published()["theta"])


def test_the_scale_does_not_tell_the_arms_apart():
    env = Arms([3, 50, 20], noise=[5, 1, 2])
    others = env.replace(means=[50, 20, 3]), env.replace(means=[1, 2, 60], noise=[1, 1, 5])
    assert {Ruler(one).problem(10).scale for one in others} == {Ruler(env).problem(10).scale}


def test_an_environments_own_bounds_are_played_as_given():
    class Declared(Dishes):
        bounds = (0.0, 90.0)

    assert played(P.KLUCB(), Declared([50, 50])).bounds == (0, 90)


@pytest.mark.filterwarnings("error")
def test_an_environment_that_states_no_means_brings_no_false_warning():
    bl.Simulation(Waves([0.6, -0.3]), P.LinTS())


@pytest.mark.parametrize(
    ("policy", "name", "value"),
    [
        (P.KLUCB(), "bounds", (-20, 120)),
        (P.ThompsonSampling(), "sigma", 100),
        (P.LinUCB(), "theta_bound", 200),
        (P.LinTS(), "reg", 1e-4),
        (P.SquareCB(), "gamma", 0.1),
        (P.FTRLLC(), "bounds", (-20, 120)),
    ],
    ids=repr,
)
def test_events_that_outgrow_a_default_are_refused_with_its_name(policy, name, value):
    env, far = Arms([0.2, 0.6]), [100, 110]
    sim = bl.Simulation(env, {"it": policy})
    for event in bl.Shift(5, far), bl.Drift(5, 9, far), bl.Follow(5, [[0, 1], far, [1, 0]]):
        with pytest.raises(ValueError, match=f"give it {name}="):
            bl.Simulation(env, policy, events=[event])
        with pytest.raises(ValueError, match=f"give it {name}="):
            sim.add(event)
    assert sim.events == ()
    sim.add(bl.Shift(5, [-1.2, 0.9])), sim.add(bl.Corrupt(5, 10, theta=far))
    sim.set_policy("it", policy.replace({name: value}))
    sim.add(bl.Shift(9, far))
    with pytest.raises(ValueError, match=f"give it {name}="):
        sim.set_policy("it", policy)


def test_fresh_actions_need_no_wider_default():
    env, events = Linear([1, 0]), [bl.Shift(50, [0, 5])]
    result = bl.run(env, [P.Uniform(), P.UCB(), P.LinUCB(), P.LinTS()], 400, events=events)
    assert max(result.final("LinUCB"), result.final("LinTS")) < 0.2 * result.final("Uniform")
    for actions, policy in ("cube", P.DynamicLinUCB()), (np.eye(2), P.LinUCB()):
        with pytest.raises(ValueError, match="give it theta_bound="):
            bl.Simulation(Linear([1, 0], actions=actions), policy, events=events)


def test_a_function_that_outgrows_a_default_stops_the_run():
    events = [bl.Follow(0, lambda t: [0, 1] if t < 50 else [100, 110])]
    sim = bl.Simulation(Arms([0, 1]), {"it": P.Restart(P.KLUCB()), "UCB": P.UCB()}, events=events)
    with pytest.raises(ValueError, match="For 'it', KLUCB plays bounds="):
        sim.step(100)
    assert sim.t < 50
    sim.set_policy("it", None)
    assert sim.step(100) == 100


def test_a_log_tells_its_scale():
    log = bl.data.log_of(bl.run(CLEAR["large"], P.Uniform(), 3000, history=True))
    policies = [P.UCB(), P.ThompsonSampling(), P.LinUCB(), P.LinTS(), P.SquareCB()]
    assert (bl.data.replay(log, policies).value > 130).all()  # random play gets 100


NEED_BOUNDS = [P.KLUCB(), P.ThompsonSampling(), P.EXP3(), P.DiscountedUCB(), P.Restart(P.IMED())]


@pytest.mark.parametrize("policy", NEED_BOUNDS, ids=repr)
def test_an_agent_without_bounds_takes_clicks_and_refuses_the_rest(policy, tmp_path):
    agent, told = policy.agent(n_arms=2, seed=1), policy.agent(n_arms=2, seed=1, bounds=(0, 1))
    for t in range(30):
        arm = agent.select()
        assert arm == told.select()
        if t == 20:
            agent.save(tmp_path / "agent.npz")
            for one in agent, bl.load(tmp_path / "agent.npz"), pickle.loads(pickle.dumps(agent)):
                for wrong in {"reward": -0.1}, {"reward": 2}, {"loss": 1.5}:
                    with pytest.raises(ValueError, match=r"plays bounds=\(0, 1\).*with bounds="):
                        one.update(**wrong)
        agent.update(click := float((t + arm) % 3 == 0))
        told.update(click)
    np.testing.assert_equal(agent.published(), told.published())


@pytest.mark.parametrize(
    ("policy", "name"),
    [(P.UCB(), "alpha"), (P.ThompsonSampling("gaussian"), "sigma"), (P.LinUCB(), "sigma")],
    ids=repr,
)
def test_an_agents_other_scales_follow_its_bounds_or_refuse(policy, name):
    shown = np.eye(2) if policy.sees == "actions" else None
    blind, told = (policy.agent(n_arms=2, dim=2, bounds=ends) for ends in (None, (-100, 100)))
    given = played(policy, Arms([0, 100], noise=100.0))
    for reward in np.random.default_rng(0).normal(0.5, 1, 500):
        blind.learn(0, reward, shown)
    with pytest.raises(ValueError, match=f"give the policy {name}="):
        blind.learn(0, 100.0, shown)
    assert blind.t == 500
    given = given.agent(n_arms=2, dim=2)
    for agent in told, given:
        agent.learn(0, 100.0, shown), agent.learn(1, -100.0, shown)
    for key, value in told.published().items():
        np.testing.assert_allclose(value, given.published()[key], rtol=0.05)


@pytest.mark.parametrize("policy", [P.LinTS(), P.ThompsonSampling("gaussian")], ids=repr)
def test_an_agents_prior_refuses_ratings_but_not_noise(policy, tmp_path):
    shown = np.eye(2) if policy.sees == "actions" else None
    noisy, rated = (policy.agent(n_arms=2, dim=2) for _ in range(2))
    for reward in 5, *np.random.default_rng(0).normal(1, 1.5, 500):
        noisy.learn(0, reward, shown)
    for _ in range(11):  # 4.5 − 5/√n passes three deviations of the prior at n = 12
        rated.select(shown), rated.update(4.5)
    rated.save(tmp_path / "agent.npz")
    for agent in rated, bl.load(tmp_path / "agent.npz"), pickle.loads(pickle.dumps(rated)):
        agent.select(shown)
        with pytest.raises(ValueError, match=r"rewards that average 4\.5: .* with bounds="):
            agent.update(4.5)


def test_a_small_sigma_leaves_an_agents_prior_wide_enough_for_clicks():
    agent = P.LinTS(sigma=0.1).agent(dim=2)
    agent.learn(0, 1.0, np.eye(2))
    assert agent.published()["theta"] == pytest.approx([1 / (1 + 0.1**2), 0])


CLICKS = Arms([0.2, 0.6], noise=bl.noise.Bernoulli())
FINITE, BOX = (
    Contextual([[0.2, 0.3], [0.2, -0.3]], **law) for law in ({"contexts": np.eye(2)}, {})
)


@pytest.mark.parametrize("options", [{"sigma": 1}, {"reg": 2}], ids=str)
def test_the_gaussian_priors_options_choose_it(options):
    expected = P.ThompsonSampling("gaussian", **{"sigma": 1, "reg": 1} | options)
    assert played(P.ThompsonSampling(**options), CLICKS) == expected


@pytest.mark.parametrize(
    ("env", "policy", "name"),
    [
        (CLICKS, P.ThompsonSampling("beta", sigma=2), "sigma"),
        (CLICKS, P.Restart(P.ThompsonSampling(bounds=(0, 1), reg=2), 9), "reg"),
        (CLICKS, P.ThompsonSampling("gaussian", bounds=(0, 1)), "bounds"),
        (FINITE, P.MWULC(nodes=8), "nodes"),
        (FINITE, P.BestOfBothWorlds(P.MWULC(nodes=8)), "nodes"),
        (FINITE, P.ContextualTsallisINF(nodes=8), "nodes"),
        (BOX, P.FTRLLC("theory", nodes=8), "nodes"),
        (BOX, P.RealLinEXP3(estimator="mgr", nodes=8), "nodes"),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_an_option_without_effect_is_refused_but_dropped_from_a_stored_run(env, policy, name):
    with pytest.raises(ValueError, match=f"{name}= would have no effect"):
        bl.Simulation(env, policy, horizon=100)
    stored = as_first_played({"it": policy}, env.problem(100))
    assert f"{name}=" not in repr(stored)
    bl.Simulation(env, stored, horizon=100)


def test_a_stored_sigma_does_not_change_the_prior():
    stored = as_first_played({"it": P.ThompsonSampling(sigma=2)}, CLICKS.problem(100))
    assert stored["it"] == played(P.ThompsonSampling(), CLICKS)
    rebuild, (kind, arguments, _) = P.ThompsonSampling(sigma=1).__reduce__()
    assert rebuild(kind, arguments) == P.ThompsonSampling()  # as 0.2.0 pickled its default


@pytest.mark.parametrize("policy", [P.FTRLLC(c_alpha=1), P.ContextualTsallisINF()], ids=repr)
def test_only_contexts_that_are_not_white_are_to_be_whitened(policy):
    for contexts, remedy in (np.eye(100), "fewer dimensions"), (np.diag([1, 0.05]), "whiten"):
        env = Contextual(np.eye(2, len(contexts)) / 2, contexts=contexts)
        found = policy.caveats(env.problem(1000), env.extent(env.theta))
        assert remedy in found["exploration"]


def test_theory_and_coverage_take_the_values_that_follow():
    env = Linear([0.6, 0.8], noise=20.0)
    result = bl.run(env, [P.LinUCB(), P.DLinUCB()], 50, replicates=8)
    (bound,) = bl.theory.overlays(result, "LinUCB")
    expected = bl.theory.linucb_bound(result.rounds, 2, policy=P.LinUCB(sigma=20))
    np.testing.assert_array_equal(bound.values, expected)
    assert result.trace("LinUCB", "covered").all()
    assert result.trace("DLinUCB", "covered_proxy").all()


def test_tuning_starts_from_the_value_that_is_played():
    scenario = bl.Scenario(LARGE, [P.UCB(), P.LinUCB()], 50)
    assert values_played(scenario, "UCB", ["alpha"]) == {"alpha": 800}
    # Set, it would no longer take `reg` along.
    assert values_played(scenario, "LinUCB", ["theta_bound"]) == {"theta_bound": None}


def test_a_users_subclass_meets_no_unset_option():
    class Cautious(P.LinUCB):
        def start(self, problem):
            return P.LinUCB(sigma=2 * self.sigma).start(problem)

    assert Cautious().start(Ruler(LARGE).problem(10)).beta.sigma == 40
