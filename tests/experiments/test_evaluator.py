import threading
from concurrent.futures import CancelledError

import numpy as np
import pytest

import banditlab as bl
from banditlab.experiments.batch import Batch
from banditlab.experiments.evaluator import Evaluator, derived_seed


def scenario(gap=0.2, horizon=300):
    env = bl.envs.MultiArmed([0.5, 0.5 - gap])
    return bl.Scenario(env, bl.policies.UCB(), horizon, events=[bl.Shift(100, [0.1, 0.9])])


@pytest.mark.parametrize("kind", ["regret", "hindsight_regret"])
def test_finals_are_those_of_each_scenarios_own_run(kind):
    scenarios = [scenario(gap) for gap in np.linspace(0.05, 0.4, 9)]
    finals = Evaluator().outcomes(scenarios, replicates=3, seed=5, kind=kind)
    for one, found in zip(scenarios, finals, strict=True):
        assert np.array_equal(found.finals[0], [one.run(replicates=3, seed=5).final("UCB", kind)])


def test_another_thread_can_stop_a_batch_and_its_work():
    stop, ended = threading.Event(), threading.Event()
    batch = Batch(lambda index, outcome: None, threads=1, stopped=stop.is_set)

    def work():
        stop.set()
        while not batch.has_ended():
            pass
        ended.set()

    with pytest.raises(CancelledError):
        batch.play([0], lambda index: batch.submit(index, work), ahead=1)
    assert ended.wait(60)


def test_derived_seeds_differ_by_seed_and_by_tag():
    seeds = [derived_seed(seed, tag) for seed in (0, 1) for tag in ("a", "b")]
    assert len({0, 1, *seeds}) == 6
