"""Both regrets against brute force, with missing arms, shifted contexts and `scene.t`."""

from typing import NamedTuple

import numba
import numpy as np
import pytest

import banditlab as bl
from banditlab.envs.checked import first_state
from banditlab.policies import EpsilonGreedy

T, K = 60, 3
EVERY = range(1, T + 1)
POINTS = np.array([[1, 0], [0.6, 0.8], [0, 1], [-0.6, 0.8], [0.8, -0.6]])
THETA = np.array([[0.2, 0.3], [0.2, -0.3], [-0.1, 0.1]])


def generated_events(rng, shape, laws):
    """Events, and the true and the dealt parameter of each round as they should be."""
    first = theta = rng.uniform(-0.4, 0.4, shape)
    events, true, dealt, flips = [], [], [], False
    while len(true) < T:
        at, n, goal = len(true), int(rng.integers(3, 12)), rng.uniform(-0.4, 0.4, shape)
        if laws and rng.random() < 0.6:
            events.append(bl.ShiftContexts(at + int(rng.integers(n)), laws(rng)))
        path = [theta] * n
        match rng.integers(5):
            case 0:
                events.append(bl.Shift(at, goal))
                path = [goal] * n
            case 1:
                events.append(bl.Drift(at, n, goal))
                path = [theta + (goal - theta) * s / n for s in range(1, n + 1)]
            case 2:
                path = list(rng.uniform(-0.4, 0.4, (n, *shape)))
                events.append(bl.Follow(at, path))
            case 3:
                flips = not flips
                events.append(bl.Corrupt(at, np.inf if flips else 0))
        true, theta = true + path, path[-1]
        dealt += [-one if flips else one for one in path]
    return first, [one for one in events if one.at < T], np.array(true[:T]), np.array(dealt[:T])


def brute_force(lines, true, dealt):
    """Of one replicate, from each round's mean rewards."""
    offered = lines.available if "available" in lines.dtype.names else np.ones((T, K), bool)
    assert offered[range(T), lines.arm].all()
    regret = np.where(offered, true, -np.inf).max(axis=1) - true[range(T), lines.arm]
    totals, best = {}, []
    for context, arms, means in zip(lines.context, offered, dealt, strict=True):
        shown = tuple(context), tuple(arms)
        totals[shown] = totals.get(shown, 0) + np.where(arms, means, -np.inf)
        best.append(sum(one.max() for one in totals.values()))
    return regret.cumsum(), best - dealt[range(T), lines.arm].cumsum()


def assert_regrets(result, rewards):
    for r, lines in enumerate(result.history("it")):
        regret, hindsight = brute_force(lines, *rewards(lines))
        np.testing.assert_allclose(result.regret["it"][r], regret, atol=1e-10)
        np.testing.assert_allclose(result.hindsight_regret["it"][r], hindsight, atol=1e-10)


def played(env, events, **options):
    policies = {"it": EpsilonGreedy(0.3)}
    options |= {"replicates": 3, "record": EVERY, "history": True}
    return bl.run(env, policies, T, events=events, **options)


def some_points(rng):
    return POINTS[rng.choice(len(POINTS), rng.integers(1, 4))]  # a point may come twice


@pytest.mark.parametrize("available", [None, [0.5, 0.7, 0.2]])
@pytest.mark.parametrize("seed", range(8))
def test_finitely_many_contexts(seed, available):
    rng = np.random.default_rng(seed)
    first, events, *paths = generated_events(rng, (K, 2), some_points)
    env = bl.envs.Contextual(first, contexts=POINTS[: 1 + seed % 3], available=available)
    result = played(env, events, seed=seed)
    assert_regrets(
        result, lambda lines: [-np.einsum("tad,td->ta", x, lines.context) for x in paths]
    )
    for t, contexts in enumerate(result.history("it").context.swapaxes(0, 1)):
        shifts = [one for one in result.events if isinstance(one, bl.ShiftContexts) and one.at <= t]
        support = (shifts[-1] if shifts else env).contexts.points.tolist()
        assert all(context in support for context in contexts.tolist())


@pytest.mark.parametrize("available", [None, 0.6])
@pytest.mark.parametrize("seed", range(3))
def test_a_context_that_is_listed_twice_is_one_context(seed, available):
    first, events, *paths = generated_events(np.random.default_rng(seed), (K, 2), None)
    env = bl.envs.Contextual(first, contexts=POINTS[[1, 0, 1, 1, 0, 2]], available=available)
    assert_regrets(
        played(env, events, seed=seed),
        lambda lines: [-np.einsum("tad,td->ta", x, lines.context) for x in paths],
    )


class Flipping:
    def deal(self, view, theta):
        theta *= (-1) ** view.t


@pytest.mark.long
def test_equal_contexts_are_one_for_a_reactive_attackers_best_map_too():
    env = bl.envs.Contextual(THETA, contexts=POINTS[[1, 0, 1, 1, 0, 2]])
    signs = (-1) ** np.array(EVERY)[:, None]
    assert_regrets(
        played(env, [bl.Corrupt(0, np.inf, Flipping())]),
        lambda lines: [-x * lines.context @ THETA.T for x in (1, signs)],
    )


@pytest.mark.parametrize("seed", range(6))
def test_k_arms(seed):
    first, events, *paths = generated_events(np.random.default_rng(seed), (K,), None)
    env = bl.envs.MultiArmed(first, available=[[1, 0.5, 0], 0.4][seed % 2])
    assert_regrets(played(env, events, seed=seed), lambda lines: paths)


class Seasons(bl.Environment):
    """Arm a's mean swings with the round, and arm 0 is away in every third."""

    theta: np.ndarray
    n_arms = K
    noise = 0.1

    def start(self):
        return SeasonsState()


@bl.state
class SeasonsState(NamedTuple):
    def draw(self, scene):
        scene.available[0] = scene.t % 3 != 0

    def means(self, scene, theta, out):
        for arm in range(len(out)):
            out[arm] = theta[arm] + self.swing(scene, arm)

    def swing(self, now, arm):
        return 0.3 * np.sin(now.t / 5 + arm)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.long
def test_an_environment_that_reads_the_round(seed):
    first, events, *paths = generated_events(np.random.default_rng(seed), (K,), None)
    t = np.array(EVERY)[:, None]
    result = played(Seasons(first), events)
    assert_regrets(result, lambda lines: [x + 0.3 * np.sin(t / 5 + range(K)) for x in paths])
    assert (result.history("it").available[..., 0] == (t.T % 3 != 0)).all()


class Helped(bl.Environment):
    """Its means swing with whatever `clock(scene)` gives."""

    theta: np.ndarray
    clock: object
    n_arms = K

    def start(self):
        return HelpedState(self.clock)


@bl.state
class HelpedState(NamedTuple):
    clock: object

    def means(self, scene, theta, out):
        out[:] = theta + 0.3 * np.sin(self.clock(scene) / 5 + np.arange(K))


def by_position(scene):
    return scene[4]


def by_unpacking(scene):
    _, _, _, _, t, _ = scene
    return 5 if t == 40 else 0


def as_self(self):
    return self.t


@pytest.mark.long
@pytest.mark.parametrize(
    ("clock", "timed"),
    [
        (by_position, True),
        (by_unpacking, True),
        (as_self, True),
        (lambda scene: getattr(scene, "t"), True),  # noqa: B009
        (lambda scene: scene._asdict()["t"], True),
        (numba.njit(by_position), True),
        (lambda scene: scene[0], False),
        (numba.njit(lambda scene: scene.number), False),
    ],
)
def test_the_round_is_noticed_however_it_is_read(clock, timed):
    assert first_state(Helped(np.zeros(K), clock)).reads == (False, False, timed)


@pytest.mark.long
def test_means_that_take_the_round_by_position():
    means = 0.3 * np.sin(np.array(EVERY)[:, None] / 5 + range(K))
    assert_regrets(played(Helped(np.zeros(K), by_position), []), lambda lines: [means] * 2)


def comparator(result):
    """The best map's regret, where no corruption sets the two regrets further apart."""
    return result.final("it") - result.final("it", "hindsight_regret")


def integrated(contexts, offered, phases):
    """E[min_a Σ gaps] on a sample of scenes, for phases of (rounds, θ)."""
    rewards = [(n, np.where(offered, -contexts @ theta.T, -np.inf)) for n, theta in phases]
    return sum(n * (x.max(axis=1)[:, None] - x) for n, x in rewards).min(axis=1).mean()


@pytest.mark.long
def test_continuous_contexts_with_missing_arms():
    rng, chances = np.random.default_rng(0), [0.5, 0.7, 0.2]
    env = bl.envs.Contextual(THETA, available=chances)
    result = played(env, [bl.Shift(25, -THETA)])
    offered = rng.random((400_000, K)) < chances
    offered = offered[offered.any(axis=1)]
    contexts = np.column_stack([np.ones(len(offered)), rng.uniform(-1, 1, len(offered))])
    truth = integrated(contexts, offered, [(25, THETA), (T - 25, -THETA)])
    error = result.common_error("hindsight_regret")
    assert 0 < error < 0.02 * truth
    np.testing.assert_allclose(comparator(result), truth, atol=4 * error)


@pytest.mark.long
def test_fresh_actions_with_missing_arms():
    rng, thetas = np.random.default_rng(0), np.eye(2)
    env = bl.envs.Linear(thetas[0], n_arms=K, actions="sphere", available=0.5)
    result = played(env, [bl.Shift(25, thetas[1])])
    offered = rng.random((400_000, K)) < 0.5
    offered = offered[offered.any(axis=1)]
    angles = rng.uniform(0, 2 * np.pi, offered.shape)
    first, second = 25 * np.cos(angles), (T - 25) * np.sin(angles)
    best = [x.max(axis=1, where=offered, initial=-np.inf) for x in (first, second, first + second)]
    truth, error = np.mean(best[0] + best[1] - best[2]), result.common_error("hindsight_regret")
    assert 0 < error < 0.05 * truth
    np.testing.assert_allclose(comparator(result), truth, atol=4 * error)


@pytest.mark.long
def test_laws_without_a_common_context_each_have_their_own_best_map():
    events = [bl.Shift(10, -THETA), bl.ShiftContexts(15, bl.contexts.Sphere(2))]
    events += [bl.Shift(22, THETA), bl.ShiftContexts(30, POINTS[:1]), bl.Shift(36, -THETA)]
    events += [bl.ShiftContexts(40, bl.contexts.Box(2))]
    result = played(bl.envs.Contextual(THETA), events)
    u = np.linspace(-1, 1, 100_001)
    box, circle = (
        np.column_stack([u**0, u]),
        np.column_stack([np.cos(np.pi * u), np.sin(np.pi * u)]),
    )
    truth = integrated(box, True, [(10, THETA), (25, -THETA)])
    truth += integrated(circle, True, [(7, -THETA), (8, THETA)])
    truth += integrated(POINTS[:1], True, [(6, THETA), (4, -THETA)])
    np.testing.assert_allclose(comparator(result), truth, rtol=1e-3)


def test_the_hindsight_regret_depends_neither_on_stepping_nor_on_later_events():
    first, events, *_ = generated_events(np.random.default_rng(1), (K, 2), some_points)
    env = bl.envs.Contextual(first, contexts=POINTS, available=0.6)
    whole = played(env, events).hindsight_regret["it"]
    sim = bl.Simulation(env, {"it": EpsilonGreedy(0.3)}, replicates=3, events=events, record=EVERY)
    for t in (1, 7, 8, 30, 12, T):
        sim.step(t - sim.t) if t > sim.t else sim.rewind(t)
        for result in (sim.result(points=1000), sim.result()):
            np.testing.assert_array_equal(result.hindsight_regret["it"], whole[:, :t])


def test_too_many_sets_of_arms_are_refused_once_theta_has_moved(tmp_path):
    env = bl.envs.MultiArmed(np.linspace(0, 1, 40), available=0.5)
    still = played(env, [])
    np.testing.assert_array_equal(still.hindsight_regret["it"], still.regret["it"])
    moved = played(env, [bl.Shift(10, -env.means)])
    moved.save(tmp_path / "run.npz")
    for result in (moved, bl.load(tmp_path / "run.npz")):
        assert not result.has("hindsight_regret")
        with pytest.raises(ValueError, match="too many to find the best arm"):
            result.summary("hindsight_regret")


class Turning(bl.Environment):
    theta: np.ndarray
    kind = "contexts"
    n_arms = K
    n_scenes = 1

    def start(self):
        return TurningState()


def angle(scene):
    return scene.t / 10


@bl.state
class TurningState(NamedTuple):
    def draw(self, scene):
        scene.context[0], scene.context[1] = np.cos(angle(scene)), np.sin(angle(scene))

    def means(self, scene, theta, out):
        out[:] = theta @ scene.context


@pytest.mark.long
def test_contexts_that_follow_the_round_have_a_best_map_only_while_theta_stays():
    still, moved = (played(Turning(THETA), x, delay=3) for x in ([], [bl.Shift(9, -THETA)]))
    lines = still.history("it")[0]
    np.testing.assert_allclose(lines.context[:, 0], np.cos(np.array(EVERY) / 10))
    assert_regrets(still, lambda lines: [lines.context @ THETA.T] * 2)
    assert not moved.has("hindsight_regret")
    with pytest.raises(ValueError, match=r"reads scene\.t"):
        moved.final("it", "hindsight_regret")


class Blind:
    def deal(self, view, theta):
        assert view.available.all()
        theta[:] = -theta


@pytest.mark.long
def test_a_reactive_attacker_leaves_only_the_dynamic_regret():
    env = bl.envs.Contextual(THETA, contexts=POINTS[:1], noise=0.0, available=0.6)
    result = played(env, [bl.ShiftContexts(20, POINTS), bl.Corrupt(0, np.inf, Blind())])
    for regret, lines in zip(result.regret["it"], result.history("it"), strict=True):
        rewards = -lines.context @ THETA.T
        np.testing.assert_allclose(regret, brute_force(lines, rewards, rewards)[0], atol=1e-10)
        np.testing.assert_allclose(lines.feedback, rewards[range(T), lines.arm], atol=1e-12)
    assert not result.has("hindsight_regret")


@pytest.mark.long
@pytest.mark.parametrize(
    ("env", "events", "cause"),
    [
        (bl.envs.Contextual(THETA, available=0.6), [], "arms may be missing. Use the dynamic"),
        (bl.envs.Contextual(THETA), [bl.ShiftContexts(20, POINTS)], "the contexts shift"),
        (bl.envs.Contextual(THETA), [], "continuous contexts. .* an array of"),
        (Turning(THETA), [], "reads scene.t"),
    ],
)
def test_the_refusal_after_a_reactive_attack_names_its_cause(env, events, cause):
    result = played(env, [*events, bl.Corrupt(0, np.inf, Blind())])
    with pytest.raises(ValueError, match=cause):
        result.summary("hindsight_regret")
