from typing import NamedTuple

import pytest

import banditlab as bl

ARM = 0


def pick(t):
    return ARM


@bl.state
class Picking(NamedTuple):
    pick: object

    def select(self, turn):
        return self.pick(turn.t)

    def update(self, turn, arm, reward):
        pass


class Picker(bl.Policy):
    def start(self, problem):
        return Picking(pick)


def test_a_saved_state_does_not_resume_under_a_changed_function_field(tmp_path, monkeypatch):
    sim = bl.Simulation(bl.envs.MultiArmed([0, 1]), Picker())
    sim.step(10)
    monkeypatch.setitem(globals(), "ARM", 1)
    sim.save(tmp_path / "run.npz")
    with pytest.warns(UserWarning, match="played again"):
        loaded = bl.load(tmp_path / "run.npz", policies=[Picker()])
    assert loaded.result().final("Picker") == 10
    loaded.rewind(0), loaded.step(10)
    assert loaded.result().final("Picker") == 0
