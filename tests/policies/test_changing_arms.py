"""What an agent keeps when it is shown another number of actions."""

import pickle
from typing import NamedTuple

import numpy as np
import pytest

import banditlab as bl

STARTS = {
    "counts": np.zeros,
    "chances": lambda K: np.full(K, 1 / K),
    "padded": lambda K: np.zeros(K + 1),
}


@bl.state(publishes=["shown"])
class Counts(NamedTuple):
    shown: np.ndarray

    def select(self, turn):
        return np.argmin(self.shown[: turn.n_arms])

    def update(self, turn, arm, reward):
        self.shown[arm] += 1


class LeastShown(bl.Policy):
    form: str = "counts"
    sees = "actions"

    def start(self, problem):
        return Counts(STARTS[self.form](problem.n_arms))


def play(agent, n_arms, rounds):
    for _ in range(rounds):
        agent.select(np.ones((n_arms, 1)))
        agent.update(1.0)
    return agent.published()["shown"].tolist()


def test_each_row_keeps_its_numbers_also_while_it_is_hidden(tmp_path):
    agent = LeastShown().agent(dim=1)
    assert play(agent, 3, 30) == [10, 10, 10]
    assert play(agent, 4, 2) == [10, 10, 10, 2]
    assert play(agent, 2, 2) == [11, 11]
    agent.save(tmp_path / "agent.npz")
    loaded = bl.load(tmp_path / "agent.npz", policies=LeastShown())
    for one in (pickle.loads(pickle.dumps(agent)), loaded, agent):
        assert play(one, 3, 1) == [11, 11, 11]
        assert play(one, 5, 1) == [11, 11, 11, 2, 1]


def test_a_restart_forgets_hidden_rows_too():
    agent = bl.policies.Restart(LeastShown(), 10).agent(dim=1)
    assert play(agent, 3, 6) == [2, 2, 2]
    assert play(agent, 2, 6) == [1, 1]
    assert play(agent, 3, 1) == [1, 1, 1]


@pytest.mark.parametrize(
    ("form", "cause"), [("chances", "starts from other values"), ("padded", "has another size")]
)
def test_what_cannot_be_carried_over_is_refused_and_kept(form, cause):
    agent = LeastShown(form).agent(dim=1)
    before = play(agent, 3, 3)
    with pytest.raises(ValueError, match=f"from 3 actions to 4.*shown {cause}"):
        play(agent, 4, 1)
    assert play(agent, 3, 0) == before
