import math

import numpy as np
import pytest
from scipy import stats

import banditlab as bl

UCB = bl.policies.UCB(alpha=0)
pytestmark = pytest.mark.filterwarnings("ignore::banditlab.AssumptionWarning")


class Laplace(bl.noise.Noise):
    scale: float = 1.0

    def draw(self, random):
        return self.scale * math.log(random.uniform() / random.uniform())


def lines(noise, means=(0.3,), horizon=20_000, policy=UCB, **options):
    env = bl.envs.MultiArmed(means, noise=noise)
    return bl.run(env, policy, horizon, history=True, **options).history(policy.name)


@pytest.mark.parametrize(
    ("noise", "law"),
    [
        (bl.noise.StudentT(1.5, 2), stats.t(1.5, 0.3, 2)),
        (bl.noise.StudentT(5), stats.t(5, 0.3)),
        (bl.noise.StudentT(1e12), stats.norm(0.3)),
        (Laplace(0.5), stats.laplace(0.3, 0.5)),
    ],
)
def test_draws_follow_the_law_and_depend_on_seed_replicate_and_round_alone(noise, law):
    drawn = lines(noise, replicates=2).feedback
    assert stats.kstest(drawn.ravel(), law.cdf).pvalue > 1e-4
    assert not np.array_equal(drawn[0], drawn[1])
    assert np.array_equal(lines(noise, horizon=50).feedback[0], drawn[0, :50])


@pytest.mark.parametrize(
    "law", [lambda level: level, bl.noise.Uniform, lambda level: bl.noise.StudentT(3, level)]
)
def test_each_arm_scales_the_rounds_one_draw_by_its_own_level(law):
    levels = np.array([0.0, 0.5, 2.0])
    played = lines(law(levels.tolist()), [0, 0, 0], 200, bl.policies.UCB(100))[0]
    assert set(played.arm) == {0, 1, 2}
    standard = lines(law(1.0), [0], 200)[0].feedback
    assert np.array_equal(played.feedback, standard * levels[played.arm])


@pytest.mark.parametrize(
    ("noise", "message"),
    [
        (lambda: [1, 2, 3], "3 levels for 2 arms"),
        (lambda: [1, -2], "each of noise must be a finite number ≥ 0"),
        (lambda: bl.noise.StudentT(1), "df must be a finite number > 1"),
        (bl.noise.Noise, r"must define draw\(self, random\)"),
    ],
)
def test_bad_noise_is_refused_at_once(noise, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bl.envs.MultiArmed([0, 1], noise=noise())


def test_a_draw_that_is_not_finite_is_an_error_that_shows_the_law():
    huge = Laplace()
    object.__setattr__(huge, "scale", math.inf)  # the same code, so nothing more is compiled
    with pytest.raises(bl.KernelError, match=r"(?s)draw must return a finite number.*math.log"):
        lines(huge, horizon=5)


@pytest.mark.parametrize("noise", [bl.noise.StudentT(), Laplace(), [0.1, 2]], ids=repr)
def test_a_policy_whose_assumption_breaks_warns(noise):
    env = bl.envs.MultiArmed([0, 1], noise=noise)
    for policy in (bl.policies.LinUCB(sigma=1), bl.policies.EXP3()):
        with pytest.warns(bl.AssumptionWarning, match=policy.name):
            bl.Simulation(env, policy, horizon=10)


def test_a_declared_bound_gives_the_feedbacks_range():
    class Small(Laplace):
        bound = 0.5

    env = bl.envs.MultiArmed([0, 1], noise=Small())
    assert env.bounds == (-1.5, 1.5)
    assert env.extent(env.theta).noise_scale == 0.5


@pytest.mark.parametrize("noise", [bl.noise.StudentT(2, [1, 2]), Laplace(2)], ids=repr)
def test_a_run_resumes_and_scripts_under_attack(noise, tmp_path):
    env = bl.envs.MultiArmed([0, 1], noise=noise)
    sim = bl.Simulation(env, bl.policies.UCB(), events=[bl.Corrupt(5, 20, "suppress")])
    sim.step(50)
    sim.save(tmp_path / "run.npz")
    loaded = bl.load(tmp_path / "run.npz", env=env)
    loaded.step(50), sim.step(50)
    scope = {"Laplace": Laplace}
    exec(sim.to_script(), scope)
    for result in (loaded.result(), scope["result"]):
        assert np.array_equal(result.trace("UCB", "mean"), sim.result().trace("UCB", "mean"))
    assert bl.load(tmp_path / "run.npz", resume=False).t == 50
