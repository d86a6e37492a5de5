"""A regime's instances as a family of scenarios, with the policies and the attack to be played."""

import functools
import math
from typing import NamedTuple

import numpy as np

from banditlab.envs.attackers import Lure, TopN
from banditlab.envs.events import Corrupt, Event
from banditlab.experiments.attacks.families import FAMILIES, Family
from banditlab.experiments.attacks.window import Window
from banditlab.experiments.random_scenario import FixedFamily
from banditlab.experiments.scenario import Scenario
from banditlab.policies.policy import Policy
from banditlab.scorecard.suites import BUDGETS, HORIZON, SUITES, Instance

_KEPT = 4096  # instances, of a few kB each


class Outline(NamedTuple):
    """A corruption that suits any instance, since a search's point is relative to the true θ."""

    family: str
    point: tuple[float, ...]  # any further coordinates are ½, which is neutral


Attack = tuple[Event, ...] | Outline
# All arms look alike and poor for 85% of the budget, and then their order is mildly reversed.
_POISONS = [Outline("oblivious", (0, 0.85, 0.5, 1, 0, 1, 0.35, poor, 0.25)) for poor in (0.9, 0.5)]
_LURES = Lure(), Lure(share=0.95, memory=50)
_SHARES_HIDDEN = 0.25, 0.5, 0.65, 0.8  # of the arms, by `TopN`


@functools.cache
def standard_attacks(suite: str, regime: str) -> tuple[Attack, ...]:
    """The kinds that searches find most often. Tuning has no search, and meets these in turn."""
    if regime == "corrupted":
        return *_POISONS, *((Corrupt(0, BUDGETS[regime], lure),) for lure in _LURES)
    if regime == "attacked":
        K = SUITES[suite].K
        counts = (min(math.ceil(share * K), K - 1) for share in _SHARES_HIDDEN)
        return tuple((Corrupt(0, BUDGETS[regime], TopN(n)),) for n in counts)
    return ((),)


class Course(NamedTuple):
    """What some policies are put through."""

    regime: str
    attack: Attack | None = ()  # None stands for the standard attacks, in turn
    held_out: bool = False  # on instances that the card doesn't use; each seed has its own
    horizon: int = HORIZON


def family(suite: str, course: Course, policies: dict[str, Policy]) -> FixedFamily:
    return FixedFamily(functools.partial(_scenario, suite, course, policies))


def card_instance(suite: str, regime: str, number: int) -> Instance:
    return _instance(suite, regime, "card", number)


def window(instance: Instance) -> Window:
    return Window(instance.env, (), 0, HORIZON)


@functools.lru_cache(_KEPT)
def _instance(suite: str, regime: str, stream: str, number: int) -> Instance:
    return SUITES[suite].instance(regime, stream, number)


@functools.lru_cache(_KEPT // 4)
def _attacks(family: str, *place: str | int) -> Family:
    return FAMILIES[family](window(_instance(*place)))


def _scenario(
    suite: str, course: Course, policies: dict[str, Policy], number: int, seed: int
) -> Scenario:
    regime, attack = course.regime, course.attack
    place = suite, regime, f"held out {seed}" if course.held_out else "card", number
    env, events, delay = _instance(*place)
    if attack is None:
        standard = standard_attacks(suite, regime)
        attack = standard[number % len(standard)]
    if isinstance(attack, Outline):
        attacks = _attacks(attack.family, *place)
        point = np.append(attack.point, np.full(attacks.n_coordinates - len(attack.point), 0.5))
        attack = attacks.attack(point, BUDGETS[regime])
    return Scenario(env, policies, course.horizon, events=events + attack, delay=delay)
