import _thread
import os
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import banditlab as bl

GRID = {"alpha": [0.5, 2.0], "gap": np.array([0.1, 0.2, 0.4])}


def build(alpha=2.0, gap=0.2, horizon=200):
    env = bl.envs.MultiArmed([0.5, 0.5 + gap], noise=bl.noise.Bernoulli())
    policies = {"tuned": bl.policies.UCB(alpha=alpha), "plain": bl.policies.UCB()}
    return bl.Scenario(env, policies, horizon, events=[bl.Shift(at=100, theta=[0.5 + gap, 0.5])])


class Counting(ThreadPoolExecutor):
    submitted = 0

    def submit(self, *arguments):
        self.submitted += 1
        return super().submit(*arguments)


def points_run(store, build=build, grid=GRID, **options):
    with Counting(1) as executor:
        bl.sweep(build, grid, store=store, executor=executor, **options)
    return executor.submitted


@pytest.mark.parametrize("kind", ["regret", "hindsight_regret"])
def test_each_point_has_the_bits_of_its_own_run(kind):
    found = bl.sweep(build, GRID, replicates=3, seed=5)
    expected = [
        [alpha, gap, label, replicate, regret]
        for alpha in GRID["alpha"]
        for gap in GRID["gap"]
        for label, curves in getattr(build(alpha, gap).run(replicates=3, seed=5), kind).items()
        for replicate, regret in enumerate(curves[:, -1])
    ]
    frame = found.to_frame(kind)
    assert list(frame) == ["alpha", "gap", "policy", "replicate", "regret"]
    assert frame.to_numpy().tolist() == expected
    groups = frame.groupby(["alpha", "gap", "policy"], sort=False)["regret"]
    assert_frame_equal(
        found.summary(kind).rename_axis(columns=None),
        groups.agg(mean="mean", se="sem").reset_index(),
    )


def test_a_drawn_seed_serves_all_points_and_is_kept():
    found = bl.sweep(build, GRID, seed=None)
    assert_frame_equal(found.to_frame(), bl.sweep(build, GRID, seed=found.seed).to_frame())


def test_progress_is_shown_unless_declined(capsys, monkeypatch):
    monkeypatch.delenv("BANDITLAB_QUIET", raising=False)
    bl.sweep(build, GRID)
    assert "/6" in capsys.readouterr().err
    bl.sweep(build, GRID, progress=False)
    assert capsys.readouterr().err == ""


def test_failing_points_are_reported_and_the_rest_kept(tmp_path):
    def faulty(alpha):
        events = [bl.Follow(at=0, sequence=lambda t: [0.5, 0.5 / (alpha - 1)])]
        return build(alpha).replace(events=events)

    with pytest.warns(RuntimeWarning, match=r"2 of 4 points failed.*\nalpha=-1: ValueError"):
        found = bl.sweep(faulty, {"alpha": [-1, 1, 2, 3]}, store=tmp_path)
    assert found.to_frame()["alpha"].unique().tolist() == [2, 3]
    assert [failure.point for failure in found.failures] == [{"alpha": -1}, {"alpha": 1}]
    assert isinstance(found.failures[1].error, ZeroDivisionError)
    assert repr(found) == "<SweepResult over alpha: 2 of 4 points, 2 failed>"
    assert len(list(tmp_path.iterdir())) == 2


def test_a_broken_assumption_warns_once_at_the_callers_line():
    def noisy(noise):
        env = bl.envs.MultiArmed([0, 1], noise=noise)
        return bl.Scenario(env, bl.policies.LinUCB(sigma=1), 10)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        bl.sweep(noisy, {"noise": [5, 6, 7]})
    assert [(w.category, w.filename) for w in caught] == [(bl.AssumptionWarning, __file__)]


def test_an_interrupt_stops_the_threads_and_keeps_what_is_finished(tmp_path):
    def interrupt_after_the_first_point():
        deadline = time.monotonic() + 100
        while not list(tmp_path.glob("*.point")) and time.monotonic() < deadline:
            time.sleep(0.02)
        _thread.interrupt_main()

    threading.Thread(target=interrupt_after_the_first_point).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        bl.sweep(build, {"horizon": [200, 10**13, 10**14, 10**15]}, store=tmp_path)
    assert caught.value.result.to_frame()["horizon"].unique().tolist() == [200]
    for thread in threading.enumerate():
        if thread.name.startswith("sweep"):
            thread.join(30)
            assert not thread.is_alive()
    assert points_run(tmp_path, grid={"horizon": [200]}) == 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"grid": [1, 2]}, "grid must map"),
        ({"grid": {}}, "grid must map"),
        ({"grid": {"alpha": 2}}, r"grid\['alpha'\] must be a list"),
        ({"grid": {"alpha": "12"}}, r"grid\['alpha'\] must be a list"),
        ({"grid": {"alpha": []}}, "is empty"),
        ({"grid": {"policy": [1]}}, "taken by a column"),
        ({"grid": {"beta": [1]}}, "build must take grid's names"),
        ({"grid": {"alpha": [-1, -2]}}, "alpha must be"),
        ({"build": build()}, "build must be a function"),
        ({"build": lambda alpha, gap: None}, "build must return a bl.Scenario"),
        ({"replicates": 0}, "replicates must be"),
        ({"seed": -1}, "seed must be"),
        ({"executor": 4}, "executor must be"),
        ({"executor": ThreadPoolExecutor}, "executor must be"),
        ({"store": 3}, "store must be"),
        ({"store": __file__}, "store must be a folder"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bl.sweep(**{"build": build, "grid": GRID, **changes})


class TestStore:
    def test_only_new_points_are_run(self, tmp_path):
        store = tmp_path / "new" / "folder"
        assert points_run(store) == 6
        assert points_run(store) == 0
        assert points_run(store, grid=GRID | {"alpha": [2.0, 4.0, 0.5]}) == 3
        stored, fresh = bl.sweep(build, GRID, store=store), bl.sweep(build, GRID)
        for kind in ("regret", "hindsight_regret"):
            assert_frame_equal(stored.to_frame(kind), fresh.to_frame(kind), check_exact=True)

    def test_other_settings_are_never_mistaken(self, tmp_path):
        means = np.full(3000, 0.5)
        large = bl.Scenario(bl.envs.MultiArmed(means, noise=0), bl.policies.UCB(), 10)
        means[1500] = 0.6
        base = build()
        tuned, plain = build(alpha=1).policies.values()
        scenarios = [
            base,
            base.replace(horizon=201),
            base.replace(events=()),
            base.replace(env=base.env.replace(noise=0)),
            base.replace(policies={"tuned": tuned, "plain": plain}),
            base.replace(policies={"plain": plain, "tuned": tuned}),
            base.replace(events=[bl.Follow(at=0, sequence=lambda t: [0.1, 0.2])]),
            base.replace(events=[bl.Follow(at=0, sequence=lambda t: [0.1, 0.3])]),
            large,
            large.replace(env=bl.envs.MultiArmed(means, noise=0)),
        ]
        for scenario in scenarios:
            for options in ({}, {"seed": 1}, {"replicates": 2}):
                settings = tmp_path, lambda x, scenario=scenario: scenario, {"x": [0]}
                assert [points_run(*settings, **options) for _ in range(2)] == [1, 0]

    def test_damaged_and_misplaced_files_are_run_again(self, tmp_path):
        expected = bl.sweep(build, GRID, store=tmp_path).to_frame()
        cut, flipped, replaced, foreign, whole, _ = sorted(tmp_path.iterdir())
        cut.write_bytes(cut.read_bytes()[:100])
        content = bytearray(flipped.read_bytes())
        content[content.index(b"array_0.npy") + 60] ^= 1
        flipped.write_bytes(content)
        replaced.write_bytes(whole.read_bytes())
        foreign.write_text("notes")
        assert points_run(tmp_path) == 4
        assert_frame_equal(bl.sweep(build, GRID, store=tmp_path).to_frame(), expected)

    def test_a_full_disk_loses_no_result_and_leaves_no_partial_file(self, tmp_path, monkeypatch):
        def full(*_):
            raise OSError(28, "No space left on device")

        monkeypatch.setattr(os, "replace", full)
        with pytest.warns(RuntimeWarning, match="6 of the points will be run again.*No space"):
            found = bl.sweep(build, GRID, store=tmp_path)
        assert len(found.summary()) == 12
        assert list(tmp_path.iterdir()) == []

    def test_what_has_no_fingerprint_runs_but_is_not_stored(self, tmp_path):
        lock = threading.Lock()
        event = bl.Follow(at=0, sequence=lambda t: [0.5, lock.locked()])
        with pytest.warns(RuntimeWarning, match="no fingerprint"):
            found = bl.sweep(lambda x: build().replace(events=[event]), {"x": [0]}, store=tmp_path)
        assert len(found.summary()) == 2
        assert list(tmp_path.iterdir()) == []


def test_build_may_change_one_object_from_point_to_point():
    class Stubborn:
        def select(self, turn):
            return self.arm

        def update(self, turn, arm, reward):
            pass

    player = Stubborn()

    def build(arm):
        player.arm = arm
        return bl.Scenario(bl.envs.MultiArmed([0, 1]), player, 10)

    assert bl.sweep(build, {"arm": [0, 1]}).to_frame().regret.tolist() == [10, 0]


def test_plain_python_plays_with_whatever_build_set_and_is_stored_so(tmp_path):
    settings = {}

    class Obedient:
        def select(self, turn):
            return settings["arm"]

        def update(self, turn, arm, reward):
            pass

    def with_policy(x):
        settings["arm"] = x
        return bl.Scenario(bl.envs.MultiArmed([0, 1, 2, 3]), Obedient(), 100)

    def with_path(x):
        settings["arm"] = x
        events = [bl.Follow(0, lambda t: [0, settings["arm"] / 10])]
        return bl.Scenario(bl.envs.MultiArmed([0, 0]), bl.policies.UCB(), 100, events=events)

    for build in (with_policy, with_path):
        direct = [next(iter(build(x).run().regret.values()))[0, -1] for x in range(4)]
        assert len(set(direct)) == 4
        for _ in ("played", "stored"):
            found = bl.sweep(build, {"x": range(4)}, store=tmp_path)
            assert found.to_frame().regret.tolist() == direct
