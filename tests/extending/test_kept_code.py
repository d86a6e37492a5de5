"""A run's plain Python and its `start` keep their code, whatever a later cell defines."""

import pickle
import types

import pytest

import banditlab as bl
from banditlab.engine.timeline import RunTimeline
from banditlab.own_code.edited_code import is_edited, remade
from banditlab.own_code.kept_code import KeptCode

ARMS = bl.envs.MultiArmed([0, 1, 2, 3], noise=0)
PLAIN = """
import functools
import banditlab as bl

ARM = 0

def helper():
    return ARM

def logged(function):
    return lambda *arguments: function(*arguments)

class Part:
    def arm(self):
        return helper()

class Base:
    def update(self, turn, arm, reward):
        pass

    def inherited(self):
        return helper()

RULES, cached, later = {"a": helper}, functools.lru_cache(0)(helper), functools.partial(helper)

class Mine(Base):
    def __init__(self, n_arms=4):
        self.part, self.held, self.parts = Part(), helper, []

    def select(self, turn):
        self.parts.append(Part())
        assert isinstance(self.parts[0], Part)
        return CHOICE

    def inherited(self):
        return super().inherited()

    @property
    def computed(self):
        return helper()

    @staticmethod
    def static():
        return helper()

    @logged
    def decorated(self):
        return helper()
"""
CHOICES = """ARM helper() self.part.arm() self.parts[0].arm() self.held() self.inherited()
    self.computed self.static() self.decorated() RULES['a']() cached() later() own.arm()"""


def regret(sim):
    (label,) = sim.policies
    return sim.result().final(label)[0]


@pytest.mark.parametrize("choice", CHOICES.split())
def test_plain_python_keeps_all_that_it_calls(cell, choice):
    source = PLAIN.replace("CHOICE", choice)
    main = cell(source)
    main.own = types.ModuleType("own")
    exec("ARM = 0\ndef arm(): return ARM", vars(main.own))
    sim = bl.Simulation(ARMS, main.Mine())
    sim.step(5)
    cell(source.replace("ARM = 0", "ARM = 2"))
    main.own.ARM = 2
    sim.step(5)
    assert regret(sim) == 30
    (twin := sim.fork()).rewind(0)
    twin.step(20)
    assert regret(twin) == 60
    assert bl.run(ARMS, main.Mine(), 10).final("Mine") == [10]


def test_a_run_on_kept_code_is_pickled_under_the_users_own_classes(cell):
    main = cell(PLAIN.replace("CHOICE", "helper()").replace("self.held", "_"))
    sim = bl.Simulation(ARMS, main.Mine())
    cell("ARM = 2")
    sim.step(5)
    cell("ARM = 0")
    (again := pickle.loads(pickle.dumps(sim))).step(5)
    assert regret(again) == 30


def test_code_that_is_swapped_in_place_as_by_autoreload_is_kept(cell):
    main = cell(PLAIN.replace("CHOICE", "helper()"))
    sim = bl.Simulation(ARMS, main.Mine())
    main.helper.__code__ = (lambda: 3).__code__
    sim.step(10)
    assert regret(sim) == 30


def test_a_global_that_the_code_assigns_is_no_edit(cell):
    counting = "def helper():\n    global calls\n    calls += 1\n    return 0\ncalls = 0"
    main = cell(PLAIN.replace("CHOICE", "helper()") + counting)
    bl.run(ARMS, main.Mine(), 10)
    assert main.calls == 10


STARTS = """
from typing import NamedTuple
import numpy as np, banditlab as bl

TABLE = np.zeros(1, int)

class Fixed(bl.Policy):
    arm: int = 0

    def start(self, problem):
        return State(self.arm + int(np.random.randint(1)) + 0 * int(np.random.rand()))

@bl.state
class State(NamedTuple):
    arm: int

    def select(self, turn):
        return self.arm + TABLE[0]

    def update(self, turn, arm, reward):
        pass

class Liar(bl.Attacker):
    def start(self, problem):
        return Lie(1.0)

@bl.state
class Lie(NamedTuple):
    size: float

    def corrupt(self, view, arm, reward):
        return reward + self.size + TABLE[0]
"""
NEW_FIELDS = STARTS.replace("    arm: int\n", "    arm: int\n    more: int\n").replace(
    "    size: float\n", "    size: float\n    more: int\n"
)


@pytest.mark.parametrize("edit", ["TABLE[0] = 1", "TABLE = TABLE + 1", NEW_FIELDS], ids=len)
def test_what_starts_again_does_so_on_the_kept_code(cell, edit):
    main = cell(STARTS)
    sim = bl.Simulation(ARMS, main.Fixed())
    lie = sim.corrupt(100, main.Liar())
    cell(edit)
    tuned = sim.policies["Fixed"].replace(arm=1)
    settings = sim.settings.with_policy("Fixed", tuned, code_of="Fixed").varied(seed=1)
    sim.timeline = RunTimeline(settings, (lie.replace(at=4),))
    sim.step(10)
    assert (regret(sim), sim.result().corruption["Fixed"][0, -1]) == (20, 6)


def test_an_edit_is_told_from_a_cell_that_is_run_again(cell):
    policy = cell(STARTS).Fixed(arm=1)
    code = KeptCode(policy)
    cell(STARTS)
    assert not is_edited(policy, code)
    main = cell(STARTS.replace("arm: int = 0", "arm: int = 0\n    rate: float = 0.5"))
    assert is_edited(policy, code)
    assert remade(bl.policies.Restart(policy, 5), code, {}) == bl.policies.Restart(main.Fixed(1), 5)


def test_a_plain_object_is_made_again_with_its_arguments_or_refused(cell):
    source = """
class Mine:
    def __init__(self, n_arms, rate=0.1, prior=1):
        self.wins, self.rate = [prior] * n_arms, rate
"""
    usual, special = cell(source).Mine(3, 0.2), cell("").Mine(3, prior=5)
    code = KeptCode([usual, special])
    main = cell(source + "    def select(self): pass")
    again = remade(special, code, {"n_arms": 3})
    assert (type(again), again.wins) == (main.Mine, [5, 5, 5])
    cell(source + "        self.new = 7")
    assert vars(remade(usual, code, {"n_arms": 3})) == {"wins": [1] * 3, "rate": 0.2, "new": 7}
    with pytest.raises(TypeError, match="arguments aren't known"):
        remade(special, code, {"n_arms": 3})
