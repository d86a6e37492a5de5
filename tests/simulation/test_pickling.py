"""A pickled simulation is one run of one code, whatever has changed meanwhile."""

import pickle
from typing import NamedTuple

import pytest

import banditlab as bl
from banditlab.simulation.pickling import origin

ENV = bl.envs.MultiArmed([0.0, 1.0])
LIE = 1.0


class Fixed:
    arm = 0

    def select(self, turn):
        return self.arm

    def update(self, turn, arm, reward):
        pass


class Lowers:
    by = 1.0

    def corrupt(self, view, arm, reward):
        return reward - self.by


@bl.state
class LowersByGlobal(NamedTuple):
    def corrupt(self, view, arm, reward):
        return reward - LIE


def spent(sim):
    return sim.result().corruption["Fixed"][0, -1]


def test_plain_objects_are_pickled_as_the_run_took_them():
    policy, attacker = Fixed(), Lowers()
    sim = bl.Simulation(ENV, policy, events=[bl.Corrupt(0, 99, attacker)])
    sim.step(4)
    policy.arm, attacker.by = 1, 5.0
    twin = pickle.loads(pickle.dumps(sim))
    twin.rewind(2)
    twin.step(6)
    assert (twin.result().final("Fixed")[0], spent(twin)) == pytest.approx((8, 8))


def test_a_run_whose_compiled_code_has_changed_keeps_its_result_and_does_not_go_on(monkeypatch):
    sim = bl.Simulation(ENV, Fixed(), events=[bl.Corrupt(0, 99, LowersByGlobal())])
    sim.step(4)
    data = pickle.dumps(sim)
    assert spent(pickle.loads(data)) == pytest.approx(4)
    monkeypatch.setitem(globals(), "LIE", 3.0)
    with pytest.warns(UserWarning, match="played again"):
        twin = pickle.loads(data)
    with pytest.raises(ValueError, match="rewind"):
        twin.step(1)
    assert (twin.t, spent(twin)) == pytest.approx((4, 4))
    twin.rewind(0), twin.step(5)
    assert spent(twin) == pytest.approx(15)


@pytest.mark.filterwarnings("error")
def test_a_change_that_alters_no_round_lets_the_run_go_on(monkeypatch):
    sim = bl.Simulation(ENV, Fixed(), events=[bl.Corrupt(4, 99, LowersByGlobal())])
    sim.step(4)
    data = pickle.dumps(sim)
    monkeypatch.setitem(globals(), "LIE", 3.0)
    twin = pickle.loads(data)
    twin.step(2)
    assert (twin.t, spent(twin)) == pytest.approx((6, 6))


@pytest.mark.parametrize("earlier", [{}, {"record": None, "version": "0.2.0"}])
def test_a_record_that_can_no_longer_be_read_is_not_replaced(monkeypatch, earlier):
    monkeypatch.setattr(
        "banditlab.simulation.simulation.origin", lambda run: origin(run)._replace(**earlier)
    )
    sim = bl.Simulation(ENV, Fixed())
    sim.step(4)
    data = pickle.dumps(sim)
    monkeypatch.setattr(Fixed, "publishes", ["arm"], raising=False)
    with pytest.raises(ValueError, match="now publish other numbers"):
        pickle.loads(data)
