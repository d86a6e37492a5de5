import numpy as np
import pytest

import banditlab as bl

LINEAR = bl.envs.Linear([0.5, 0.1], actions=[[1, 0], [0, 1], [0.6, 0.8]], noise=0.0)
CONTEXTUAL = bl.envs.Contextual([[0.1, 0.3], [0.2, 0.0]], contexts=np.eye(2), noise=0.0)


@pytest.mark.parametrize(
    ("env", "errors"), [(LINEAR, [[-0.2, 0.0, 0.15]]), (CONTEXTUAL, [[0.2, 0.0], [0.05, -0.1]])]
)
def test_feedback_and_regret_follow_the_means_with_their_errors(env, errors, tmp_path):
    wrong, after = bl.envs.Misspecified(env, errors), -env.theta
    result = bl.run(wrong, bl.policies.Uniform(), 60, events=[bl.Shift(30, after)], history=True)
    (history,), regret = result.history("Uniform"), 0.0
    for t, (arm, feedback, _, context) in enumerate(history):
        theta = env.theta if t < 30 else after
        if env is LINEAR:
            means = env.actions @ theta + errors[0]
        else:
            means = theta @ context + errors[context.argmax()]
        assert feedback == pytest.approx(means[arm])
        regret += means[arm] - means.min() if env.losses else means.max() - means[arm]
    assert result.final("Uniform") == pytest.approx(regret)
    result.save(tmp_path / "run.npz")
    assert bl.load(tmp_path / "run.npz").env == wrong


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (bl.envs.Linear([1, 0]), "fixed actions"),
        (bl.envs.MultiArmed([0, 1]), "fixed actions"),
        (CONTEXTUAL, "errors must be .*a row for each context"),
        (LINEAR.replace(available=0.5), "leave out available="),
    ],
)
def test_what_it_cannot_wrap_is_refused(env, message):
    with pytest.raises(ValueError, match=message):
        bl.envs.Misspecified(env, [[0.0, 0.0, 0.0]])


def test_it_has_no_lower_bound():
    with pytest.raises(ValueError):
        bl.theory.lower_bound(bl.envs.Misspecified(LINEAR.replace(noise=1), [[0.1, 0, 0]]))
