"""Which agents share their random numbers."""

import copy
import os
import pickle
from typing import NamedTuple

import numpy as np
import pytest

import banditlab as bl

UNIFORM = bl.policies.EpsilonGreedy(1.0)


def arms(agent):
    return tuple(agent.decide().arm for _ in range(12))


def through_a_file(agent, path):
    agent.save(path)
    return bl.load(path)


WAYS = {
    "file": through_a_file,
    "pickle": lambda agent, _: pickle.loads(pickle.dumps(agent)),
    "copy": lambda agent, _: copy.copy(agent),
    "deepcopy": lambda agent, _: copy.deepcopy(agent),
}


def test_agents_without_a_seed_differ():
    assert len({arms(UNIFORM.agent(n_arms=100)) for _ in range(10)}) == 10


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("seed", "futures"), [(None, 4), (0, 1)])
def test_only_a_seed_makes_copies_go_on_alike(way, seed, futures, tmp_path):
    agent = UNIFORM.agent(n_arms=100, seed=seed)
    late, arm = agent.decide(), agent.select()
    once = WAYS[way](agent, tmp_path / "agent.npz")
    copies = [agent, once, *(WAYS[way](once, tmp_path / "agent.npz") for _ in range(2))]
    for one in copies:
        assert one.propensity == pytest.approx(0.01)
        one.update(0.5)
        one.update(0.5, decision=late)
        assert one.published()["mean"][[arm, late.arm]].tolist() == [0.5, 0.5]
    assert len({arms(one) for one in copies}) == futures


@bl.state
class Favourite(NamedTuple):
    arm: int

    def select(self, turn):
        return self.arm

    def update(self, turn, arm, reward):
        pass


class DrawsAtTheStart(bl.Policy):
    def start(self, problem):
        return Favourite(np.random.randint(problem.n_arms))


def test_what_start_drew_stays_in_every_copy(tmp_path):
    agent = DrawsAtTheStart().agent(n_arms=10_000)
    agent.save(tmp_path / "agent.npz")
    loaded = bl.load(tmp_path / "agent.npz", policies=DrawsAtTheStart())
    assert loaded.select() == copy.copy(agent).select() == agent.select()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows has no fork")
@pytest.mark.parametrize(("seed", "futures"), [(None, 3), (0, 1)])
def test_only_a_seed_makes_forked_processes_go_on_alike(seed, futures):
    agent, seen = UNIFORM.agent(n_arms=100, seed=seed), set()
    for _ in range(2):
        out, into = os.pipe()
        if not (child := os.fork()):
            try:
                os.write(into, bytes(arms(agent)))
            finally:
                os._exit(0)
        os.close(into)
        with open(out, "rb") as pipe:
            seen.add(tuple(pipe.read()))
        os.waitpid(child, 0)
    assert len(seen | {arms(agent)}) == futures
