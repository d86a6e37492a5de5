"""Every policy at sizes that use every lane width. `make test-bounds` checks each index here."""

import numpy as np
import pytest

import banditlab as bl
from tests.policies.test_pitfalls import EVERY_POLICY, assert_finite, each

pytestmark = [
    pytest.mark.filterwarnings("ignore::banditlab.AssumptionWarning"),
    pytest.mark.xdist_group("every policy"),
]


def environments(policy, K, d):
    sees = policy.sees
    random, noise = np.random.default_rng(K), bl.noise.Uniform(0.2)
    theta = random.uniform(-0.5, 0.5, (K, d)) / d
    yield bl.envs.MultiArmed(theta[:, 0], noise=noise)
    if sees != "contexts":
        for actions in (theta,) if policy.needs_fixed_actions else ("cube", "sphere", theta):
            yield bl.envs.Linear(theta[0], n_arms=K, actions=actions, noise=noise)
    if sees != "actions":
        for contexts in (bl.contexts.Box(d), bl.contexts.Ball(d), random.normal(size=(3 * d, d))):
            yield bl.envs.Contextual(theta, contexts=contexts, noise=noise)


@each(EVERY_POLICY)
@pytest.mark.parametrize(("K", "d"), [(2, 1), (3, 7), (23, 2)])
def test_every_size_plays_to_a_finite_result(policy, K, d):
    if isinstance(policy, bl.policies.LogisticUCB | bl.policies.OFULMLogB):  # means turn negative
        policy = policy.replace(bounds=(-1, 1))
    policies = {"it": policy}
    if hasattr(policy, "window"):
        policies["short memory"] = policy.replace(window=5)
    if hasattr(policy, "estimator"):
        policies["sampled"] = policy.replace(estimator="mgr")
    for env in environments(policy, K, d):
        events = [bl.Corrupt(5, 1), bl.Drift(8, 5, env.theta / 2), bl.Shift(20, -env.theta)]
        result = bl.run(env, policies, 40, replicates=2, events=events, history=True)
        assert np.isfinite(result.hindsight_regret["it"]).all()
        assert_finite(result)
