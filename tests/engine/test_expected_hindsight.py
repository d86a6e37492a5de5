"""The regret in hindsight where scenes are not finitely many: its value and its timing."""

import dataclasses
import itertools
import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure

import banditlab as bl
from banditlab.engine.hindsight import expected, nodes
from banditlab.engine.hindsight.expected import ExpectedComparator, NotedParameter
from banditlab.engine.parameter_path import ParameterPath
from banditlab.policies import UCB
from tests.engine.worlds import WORLDS

pytestmark = pytest.mark.filterwarnings("ignore::banditlab.AssumptionWarning")
FRESH = WORLDS["fresh actions"]


class OwnLinear(bl.envs.Linear):
    """The engine knows nothing of a subclass's law, so it draws scenes."""


def comparator(env, events, T):
    return with_error(env, events, T)[0]


def with_error(env, events, T):
    """The best map's expected regret after T rounds and its error, with no rounds played."""
    path = ParameterPath(env.theta)
    for event, end in zip(events, [*(event.at for event in events[1:]), T], strict=True):
        while path.t < event.at:
            path = path.advance(env, event.at - path.t)[1]
        path = path.after(env, [event])
        while path.t < end:
            path = path.advance(env, end - path.t)[1]
    found = bl.Simulation(env, UCB(), events=events).timeline.comparator()
    return found.regrets(np.array([T]), NotedParameter(path.theta, path.variation))[0]


# The best of two points on the unit circle scores 4/π² on average against a unit θ; of two on the
# sphere in three dimensions, whose coordinates are uniform, 1/3.
CIRCLE = 4 / np.pi**2
TURNS = {
    "circle": (bl.envs.Linear([1, 0], n_arms=2, actions="sphere"), CIRCLE),
    "sphere": (bl.envs.Linear([1, 0, 0], n_arms=2, actions="sphere"), 1 / 3),
    "drawn": (OwnLinear([1, 0], n_arms=2, actions="sphere"), CIRCLE),
    "contexts": (bl.envs.Contextual([[1, 0, 0], [-1, 0, 0]], contexts=bl.contexts.Ball(3)), 3 / 8),
}


@pytest.mark.parametrize("T", [10**4, 10**6])
@pytest.mark.parametrize(("env", "best"), TURNS.values(), ids=TURNS)
def test_a_quarter_turn_costs_the_best_map_its_closed_form(env, best, T):
    found = comparator(env, [bl.Shift(T // 2, np.roll(env.theta, 1, axis=-1))], T)
    allowed = 300 if isinstance(env, OwnLinear) else 30
    assert found == pytest.approx(T * best * (1 - 0.5**0.5), abs=allowed)


def test_a_long_drift_costs_its_closed_form():
    env, T = TURNS["circle"][0], 200_000
    found = comparator(env, [bl.Drift(0, T, [0, 1], "arc")], T)
    assert found == pytest.approx(T * CIRCLE * (1 - 8**0.5 / np.pi), abs=1e-3)


def test_small_quick_switches_are_not_averaged_away():
    env, T = bl.envs.Contextual([[0.5, 0], [0.5, 0]]), 3000
    between = [[[0.501, 0], [0.5, 0]], [[0.5, 0], [0.501, 0]]]
    events = [bl.Follow(0, bl.adversaries.Periodic(1, between=between))]
    assert comparator(env, events, T) == pytest.approx(0.001 * T / 2)


def test_known_and_drawn_logistic_actions_agree():
    events, T = [bl.Shift(100_000, [-1, 3, 0])], 300_000
    known, drawn = (kind([2, 0, 1], link="logistic") for kind in (bl.envs.Linear, OwnLinear))
    assert comparator(known, events, T) == pytest.approx(comparator(drawn, events, T), abs=200)


@pytest.mark.parametrize("env", [TURNS["drawn"][0], WORLDS["continuous contexts"].env])
def test_blocks_of_nodes_add_up_to_the_whole(env, monkeypatch):
    events = [bl.Shift(40, -env.theta)]
    whole = with_error(env, events, 100)
    monkeypatch.setattr(nodes, "_BLOCK_WORDS", 2000)
    assert with_error(env, events, 100) == pytest.approx(whole, rel=1e-9)


def test_only_what_is_read_is_computed(monkeypatch):
    asked, regrets = [], ExpectedComparator.regrets

    def noted(self, rounds, played):
        asked.append(rounds.tolist())
        return regrets(self, rounds, played)

    monkeypatch.setattr(expected.ExpectedComparator, "regrets", noted)
    result = bl.run(FRESH.env, UCB(), 300, events=FRESH.events)
    result.summary(), repr(result), result.traces("UCB")
    assert asked == []
    final = result.final("UCB", "hindsight_regret")
    assert asked == [[300]]
    assert isinstance(result.hindsight_regret, dict)
    np.testing.assert_array_equal(final, result.hindsight_regret["UCB"][:, -1])


@pytest.mark.parametrize("copy", [dataclasses.replace, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_of_an_unread_result_is_whole(copy):
    world = WORLDS["continuous contexts"]
    first, second = (
        bl.run(world.env, UCB(), 200, events=world.events, traces=["best_loss"]) for _ in "ab"
    )
    twin = copy(first)
    np.testing.assert_array_equal(twin.hindsight_regret["UCB"], second.hindsight_regret["UCB"])
    np.testing.assert_array_equal(twin.trace("UCB", "best_loss"), second.trace("UCB", "best_loss"))


@pytest.mark.parametrize("name", ["fresh actions", "continuous contexts"])
def test_live_frames_equal_a_fresh_run_through_edits_and_rewinds(name):
    env, events = WORLDS[name].env, WORLDS[name].events
    sim, frames = bl.Simulation(env, UCB(), events=events), []
    for change in (
        lambda: sim.step(50),
        lambda: sim.step(57),
        lambda: sim.drift(900, -env.theta),
        lambda: sim.step(600),
        lambda: sim.add(bl.Shift(70, env.theta)),
        lambda: sim.rewind(170),
        lambda: sim.remove(events[7]),
        lambda: sim.step(100),
    ):
        change()
        frames.append(sim.result(points=40))
        frames.append(sim.result(points=30))
        frames[-1].final("UCB", "hindsight_regret")  # the other frame is read only at the end
    for frame in frames:
        fresh = bl.run(env, UCB(), frame.t, events=frame.events, record=frame.rounds)
        np.testing.assert_array_equal(frame.hindsight_regret["UCB"], fresh.hindsight_regret["UCB"])


def test_a_followed_function_counts_as_it_was_when_played():
    rows = np.random.default_rng(0).uniform(size=(300, 2))
    later = [bl.Corrupt(20, 9), bl.Shift(250, [0, 1])]
    expected = bl.run(FRESH.env, UCB(), 300, events=[bl.Follow(9, rows), *later])
    sim = bl.Simulation(FRESH.env, UCB(), events=[bl.Follow(9, lambda t: rows[t - 10]), *later])
    for _ in range(100):
        sim.step(3)
    rows[:] = 0
    np.testing.assert_array_equal(
        sim.result().hindsight_regret["UCB"], expected.hindsight_regret["UCB"]
    )


def best_coordinate(K, d):
    """E max of K first coordinates on the sphere, from their density."""
    x = np.linspace(-1, 1, 200_001)
    chances = (1 - x**2) ** ((d - 3) / 2)
    return np.diff((np.cumsum(chances) / chances.sum()) ** K) @ x[1:]


@pytest.mark.parametrize(("K", "d"), [(1, 4), (2, 3), (10, 10), (1000, 50), (3, 5000)])
def test_the_best_coordinate_on_a_sphere(K, d):
    assert nodes._best_coordinate(K, d) == pytest.approx(best_coordinate(K, d), abs=1e-5)


def walked(env, T):
    """The events of a random walk, and its parameters."""
    walk = bl.adversaries.RandomWalk(0.05)
    return [bl.Follow(0, walk)], walk.thetas(env, env.theta, np.arange(1, T + 1))


def detour(vectors):
    return np.linalg.norm(vectors, axis=1).sum() - np.linalg.norm(vectors.sum(axis=0))


def test_a_random_walk_on_the_sphere_is_exact():
    env = bl.envs.Linear(np.ones(10) / 10**0.5, actions="sphere")
    events, thetas = walked(env, 5000)
    found, error = with_error(env, events, 5000)
    assert found == pytest.approx(best_coordinate(10, 10) * detour(thetas), rel=2e-5)
    assert error == 0


class OwnContextual(bl.envs.Contextual):
    """It is integrated on evenly spread nodes."""


@pytest.mark.parametrize("law", [bl.contexts.Sphere(2), bl.contexts.Ball(3), bl.contexts.Ball(12)])
def test_nodes_meet_the_closed_form_for_two_arms_within_their_error(law):
    theta = np.eye(2, law.dim)
    known, own = (kind(theta, contexts=law) for kind in (bl.envs.Contextual, OwnContextual))
    events, _ = walked(known, 1000)
    (exact, _), (found, error) = (with_error(env, events, 1000) for env in (known, own))
    assert abs(found - exact) < 3 * error < 0.1 * exact


def test_the_nodes_error_is_no_larger_than_stated(monkeypatch):
    theta, law, deviations = np.eye(2, 4), bl.contexts.Sphere(4), []
    own, rng = OwnContextual(theta, contexts=law), np.random.default_rng(0)
    exact = nodes._closed_form(bl.envs.Contextual(theta, contexts=law))
    for scramble in range(200):
        monkeypatch.setattr(nodes, "_SCRAMBLE", scramble)
        (block,) = nodes.blocks(own, own.start(), 8192)[1]
        thetas = theta + 0.3 * rng.normal(size=(6, 2, 4)).cumsum(axis=0)
        found, truth = (one.least(sum(map(one.gaps, thetas))) for one in (block, exact))
        error = found[1:].std(ddof=1) / np.sqrt(nodes.GROUPS) / block.gain
        deviations.append((found[0] - truth[0]) / error)
    assert np.mean(np.abs(deviations) < 1.96) >= 0.93
    assert np.std(deviations) > 0.5


def test_nodes_for_the_cube_meet_drawn_scenes_within_their_errors():
    events, T = [bl.Shift(50_000, np.eye(6)[1])], 100_000
    (even, first), (drawn, second) = (
        with_error(kind(np.eye(6)[0]), events, T) for kind in (bl.envs.Linear, OwnLinear)
    )
    assert abs(even - drawn) < 3 * np.hypot(first, second) < 0.04 * drawn


def test_the_standard_error_holds_the_nodes_error_however_many_the_replicates(tmp_path):
    env, T, kind = OwnLinear([1, 0, 0], n_arms=2, actions="sphere"), 1000, "hindsight_regret"
    events, thetas = walked(env, T)
    scenario = bl.Scenario(env, UCB(), T, events=events)
    result = scenario.run(replicates=2000, record=[T // 2])
    # The best map earns ‖Σθ‖/3, and UCB nothing, as the arms' numbers tell nothing.
    exact, row = np.linalg.norm(thetas.sum(axis=0)) / 3, result.summary(kind).loc["UCB"]
    spread = result.final("UCB", kind).std(ddof=1) / 2000**0.5
    assert row["se"] == pytest.approx(np.hypot(spread, result.common_error(kind)))
    assert abs(row["mean"] - exact) < 3 * row["se"] and row["se"] > 5 * spread
    assert result.common_error("regret") == 0

    result.save(tmp_path / "run.npz")
    for copy in (bl.load(tmp_path / "run.npz"), pickle.loads(pickle.dumps(result))):
        assert copy.summary(kind).equals(result.summary(kind))
    band = result.plot(kind, band="se", ax=Figure().add_subplot()).collections[0].get_paths()[0]
    assert np.ptp(band.vertices[band.vertices[:, 0] == T, 1]) == pytest.approx(2 * row["se"])
    few = scenario.run(replicates=3).summary(kind)["se"].item()
    for _ in ("played", "stored"):
        swept = bl.sweep(lambda x: scenario, {"x": [0]}, replicates=3, store=tmp_path)
        assert swept.summary(kind)["se"].item() == pytest.approx(few)
    family = bl.RandomScenario(lambda rng: scenario).run(replicates=3)
    assert family.summary(kind)["se"].item() == pytest.approx(few)


@pytest.fixture
def unnoted(monkeypatch):
    """A run notes nothing of what it follows, as past its limit."""
    monkeypatch.setattr("banditlab.engine.timeline._FOLLOWED_BYTES", 0)


def test_a_function_that_has_changed_is_refused_but_the_run_is_kept(unnoted, tmp_path):
    calls, env = itertools.count(1), WORLDS["continuous contexts"].env
    events = [bl.Follow(0, lambda t: env.theta / next(calls))]
    result = bl.run(env, UCB(), 50, events=events, traces=["best_loss"])
    result.save(tmp_path / "run.npz")
    for one in (result, bl.load(tmp_path / "run.npz")):
        assert not one.has("hindsight_regret") and "hindsight_regret" not in one.to_frame()
        np.testing.assert_array_equal(one.regret["UCB"], result.regret["UCB"])
        with pytest.raises(ValueError, match="no longer returned"):
            one.summary("hindsight_regret")
        with pytest.raises(ValueError, match="no longer returned"):
            one.hindsight_regret["UCB"]
        with pytest.raises(ValueError, match="no longer returned"):
            one.trace("UCB", "best_loss")
    swept = bl.sweep(lambda T: bl.Scenario(env, UCB(), T, events=events), {"T": [50]})
    assert swept.summary()["mean"].item() > 0
    with pytest.raises(ValueError, match="no longer returned"):
        swept.summary("hindsight_regret")


def test_a_change_that_keeps_the_end_and_the_variation_is_refused_too(unnoted):
    rows = np.array([[1.0, 0], [0, 1], [1, 0]])
    result = bl.run(FRESH.env, UCB(), 3, events=[bl.Follow(0, lambda t: rows[t - 1].copy())])
    result.final("UCB", "hindsight_regret")
    rows[1] = 0, -1
    with pytest.raises(ValueError, match="no longer returned"):
        result.hindsight_regret["UCB"]
