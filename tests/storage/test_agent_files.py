import pickle
import zipfile
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import banditlab as bl
from banditlab.policies.policy import PlainPolicy
from banditlab.storage.archive import Writer
from banditlab.storage.codec import Encoder


@bl.state(publishes=["total"])
class Totals(NamedTuple):
    total: np.ndarray

    def select(self, turn):
        return 0

    def update(self, turn, arm, reward):
        self.total[0] += reward


class Summing(bl.Policy):
    step: int = 1
    size = 1

    def start(self, problem):
        return Totals(np.zeros(self.size))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "agent.npz"


def test_names_losses_and_a_waiting_select_are_saved_without_pickle(path, monkeypatch):
    agent = bl.policies.LinUCB().agent(dim=2, seed=5)
    first = agent.decide(pd.DataFrame({"a": [1.0], "b": [0.0]}))
    agent.select([[0, 1]] * 3)
    agent.update(loss=0.5, decision=first)
    agent.save(path)
    monkeypatch.delattr(pickle, "loads")
    loaded = bl.load(path)
    tied = pd.DataFrame({"b": [0.5] * 99, "a": 0.0})
    for one in (agent, loaded):
        one.update(loss=1.0)
        assert one.published()["theta"].tolist() == [0.25, 0.5]
    assert [agent.select(tied) for _ in range(5)] == [loaded.select(tied) for _ in range(5)]
    loaded.update(loss=0.0)
    assert loaded.published()["theta"][0] == 0.25


def test_your_own_policy_is_passed_again_and_must_still_fit(path, monkeypatch):
    agent = Summing().agent(n_arms=2)
    agent.select()
    agent.update(0.75)
    agent.save(path)
    assert bl.load(path, policies=Summing()).published()["total"] == 0.75
    with pytest.raises(ValueError, match=r"policies=Summing\(step=1\)"):
        bl.load(path)
    with pytest.raises(ValueError, match="was saved with Summing"):
        bl.load(path, policies=Summing(2))
    pickled = pickle.dumps(agent)
    monkeypatch.setattr(Summing, "size", 2)
    for attempt in (lambda: bl.load(path, policies=Summing()), lambda: pickle.loads(pickled)):
        with pytest.raises(ValueError, match=r"^this agent no longer fits.*total"):
            attempt()


def test_a_plain_python_policy_is_refused_and_the_old_file_kept(path):
    class Plain:
        def select(self, turn):
            return 0

        def update(self, turn, arm, reward):
            pass

    path.write_text("old")
    with pytest.raises(TypeError, match="pickle this agent"):
        PlainPolicy(Plain()).agent(n_arms=2).save(path)
    assert path.read_text() == "old"


@pytest.mark.parametrize(
    "option", [{"replay": True}, {"resume": False}, {"threads": 2}, {"max_rounds": 5}]
)
def test_an_option_that_cannot_take_effect_is_refused(path, option):
    bl.policies.UCB().agent(n_arms=2).save(path)
    with pytest.raises(ValueError, match=f"holds an agent.*{next(iter(option))}="):
        bl.load(path, **option)


@pytest.mark.parametrize("member", ["banditlab.json", "array_0.npy"])
def test_damaged_memory_is_refused(path, member):
    bl.policies.UCB().agent(n_arms=100).save(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member] = members[member].replace(b"[-1]", b"[99]").replace(b"\xf0\x7f", b"\xf0\x3f")
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    with pytest.raises(ValueError, match="checksum"):
        bl.load(path)


def test_a_decision_outside_the_arms_is_refused_whatever_the_checksums_say(path):
    agent = bl.policies.UCB().agent(n_arms=2)
    agent.decide()
    _, (policy, problem, seed, names, *_), (memory, _, rounds) = agent.__reduce__()
    rounds["pending"][0][0, 4] = 2
    parts = {**vars(problem), "policy": policy, "seed": seed, "names": names}
    parts |= {"memory": memory, "rounds": rounds}
    Writer().write(path, {"agent": {name: Encoder()(part) for name, part in parts.items()}})
    with pytest.raises(ValueError, match=r"damaged.*round 1"):
        bl.load(path)
