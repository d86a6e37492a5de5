"""The families of attacks. Each turns a point of the unit cube into events within a budget."""

import contextlib
import copy
import decimal
import itertools
import math
from typing import Any, ClassVar

import numpy as np

from banditlab.base.arrays import Array
from banditlab.engine.attacks.start import attack_problem
from banditlab.envs.attackers import FlipReward, Lure, Oracle, Punish, Target, TopN
from banditlab.envs.events import Corrupt, Drift, Event, Shift
from banditlab.experiments.attacks.parameters import AllowedParameters, Coordinates
from banditlab.experiments.attacks.window import Events, Spans, Window, first_free
from banditlab.results.result import arms_last

Pair = tuple[float, float]
_ALL_ARMS = (0.25, 0.5)
# Contrast and poorness as coordinates, for the searches' starting points.
_TIE, _POOR_TIE, _RICH_TIE = (0.5, 0.5), (0.5, 1.0), (0.5, 0.0)
_FLIP, _MILD_FLIP, _POOR_FLIP, _SHARPENED = (0.0, 0.5), (0.35, 0.5), (0.35, 0.9), (1.0, 0.5)
_PAIRS = (
    (_POOR_TIE, _POOR_FLIP),
    (_POOR_TIE, _MILD_FLIP),
    (_TIE, _FLIP),
    (_RICH_TIE, _MILD_FLIP),
    (_FLIP, _SHARPENED),
    (_MILD_FLIP, _POOR_TIE),
)


class Family:
    """The first `n_main` coordinates give an attack's outline; ½ is neutral for the others."""

    name: ClassVar[str]
    budget_name: ClassVar[str]  # for figures
    n_main: int
    n_coordinates: int
    names_theta: ClassVar[bool] = True  # and so suits one instance only

    def __init__(self, window: Window) -> None:
        self.window, self.env = window, window.env
        self.allowed = AllowedParameters(window.env, window.own)

    def after(self, found: Events) -> "Family":
        """The family to search once this attack has been found in the one before."""
        return self

    def named(self, budget: float) -> list[Events]:
        """The attacks that anyone would try first. What is found must be no weaker."""
        raise NotImplementedError

    def starting_points(self) -> Array:
        """Promising outlines, a row each."""
        raise NotImplementedError

    def attack(self, point: Array, budget: float) -> Events:
        raise NotImplementedError

    def _first_round(self, earliest: int, taken: Spans, what: str) -> int:
        first = first_free(earliest, taken)
        if first >= self.window.end:
            raise ValueError(
                f"no round from {self.window.start:,} to {self.window.end:,} is left for the "
                f"attack: it would have to end {what}. Remove that event, or look further ahead"
            )
        return first

    def _wait(self, u: float) -> int:
        """Rounds: none for the lowest third of u, and short waits more finely than long ones."""
        return int((self.window.end - self.window.start) * max(0.0, 1.5 * u - 0.5) ** 2.5)


class Phased(Family):
    """Two phases, each with a parameter.

    The main coordinates are four for each phase (two of the subclass's, contrast and poorness),
    the arm singled out, what the others keep, and any more of the subclass's. Offsets follow.
    """

    PHASES = 2

    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self.n_coordinates = self.n_main + self.PHASES * np.size(self.env.theta)

    def _theta(self, point: Array, phase: int, true: Array) -> Array:
        contrast, poorness = 2 * point[4 * phase + 2 : 4 * phase + 4] - 1
        offsets = 2 * point[self.n_main :].reshape(self.PHASES, -1)[phase] - 1
        which, others_keep = point[4 * self.PHASES : 4 * self.PHASES + 2]
        arm = None if which < 0.5 else _index(2 * which - 1, self.env.n_arms)
        return self.allowed.at(true, Coordinates(contrast, poorness, offsets, arm, others_keep))

    def _single_arms(self) -> list[tuple[float, float]]:
        """Starting coordinates that single out one arm."""
        return [(0.5 + u / 2, keep) for keep in (0.7, 0.3) for u in _middles(self.env.n_arms)]


class Oblivious(Phased):
    """Phases of `Corrupt`. Each has a wait, a share of the budget left, and a parameter."""

    name, budget_name = "oblivious", "Corruption budget $C$"
    n_main = 4 * Phased.PHASES + 2

    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._first = self._first_round(window.start, window.corrupted, "a corruption in progress")

    def named(self, budget: float) -> list[Events]:
        attacks: list[Events] = []
        for event in (Corrupt(self._first, budget, "flip"), Corrupt(self._first, budget, "tie")):
            with contextlib.suppress(ValueError):  # some Bernoulli means can't be flipped
                if self.allowed.holds(event.dealt(self.env, self.window.theta(event.at)[None])[0]):
                    attacks.append((event,))
        return attacks

    def starting_points(self) -> Array:
        def pairs(share: float) -> list[tuple[float, ...]]:
            return [(0, share, *a, 0, 1, *b, *_ALL_ARMS) for a, b in _PAIRS]

        def single(wait: float, dealt: Pair, arms: Pair) -> tuple[float, ...]:
            return wait, 1, *dealt, 0, 1, *dealt, *arms

        one_arm = [single(0, _FLIP, arms) for arms in self._single_arms()]
        flips = [single(w, a, _ALL_ARMS) for a in (_FLIP, _MILD_FLIP) for w in (0, 0.6, 0.9)]
        return np.array(pairs(0.85) + one_arm + pairs(0.6) + flips + pairs(0.3))

    def attack(self, point: Array, budget: float) -> Events:
        events: list[Event] = []
        at, left = self._first, budget
        for phase in range(self.PHASES):
            wait, share = point[4 * phase : 4 * phase + 2]
            at = first_free(at + self._wait(wait), self.window.corrupted)
            if at >= self.window.end:
                break
            true = self.window.theta(at)
            theta = self._theta(point, phase, true)
            cost = self.allowed.length(theta - true)
            last = phase == self.PHASES - 1  # which mostly takes all that is left
            spent = _rounded_down(left * (min(1.0, 3 * share) if last else share))
            if spent > 0 and cost > 0:
                events.append(Corrupt(at, spent, theta=theta))
                at += math.ceil(min(spent / cost, self.window.end))
                left = _less(left, spent, budget)
        return tuple(events)


class Reactive(Family):
    """`Punish` or `Lure`, perhaps after an opening that makes the policy sure of something wrong.

    The coordinates are the wait; the opening's share of the budget, and which it is; which attacker
    follows, its memory and its strength; and a lure's bait, its two thresholds and its lift.
    """

    name, budget_name = "reactive", Oblivious.budget_name
    n_main = n_coordinates = 10
    names_theta = False
    PUNISHING = 0.25  # of the coordinate that picks the attacker

    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._first = self._first_round(window.start, window.corrupted, "a corruption in progress")
        Punish().start(attack_problem(self.env, window.end))  # which refuses a table
        self._has_arms = arms_last(self.env)
        self.openings: list[Array] = []

    def after(self, found: Events) -> "Reactive":
        """It may open as that oblivious attack does, or by making all arms alike and poor."""
        twin, true = copy.copy(self), self.window.theta(self._first)
        poor = self.allowed.at(true, Coordinates(0, 1, np.zeros(true.size), None, 0))
        own = [one.theta for one in found if isinstance(one, Corrupt) and one.theta is not None]
        twin.openings = [*own[:1], poor]
        return twin

    def named(self, budget: float) -> list[Events]:
        return [(Corrupt(self._first, budget, one),) for one in (Punish(), Lure())]

    def starting_points(self) -> Array:
        openings = [(0, 0.25), (0.8, 0.25), (0.6, 0.25), (0.85, 0.75)][: 1 + 3 * len(self.openings)]
        baits = [0.25, *(0.5 + u / 2 for u in _middles(self.env.n_arms) if self._has_arms)]
        lures = itertools.product(baits, (1, 0), (0.75, 0.35), (0.4, 0.7), (1, 0.6), openings)
        points: list[tuple[float, ...]] = [
            (0, *opening, 0.6, memory, strength, bait, share, 0.7, lift)
            for bait, lift, share, memory, strength, opening in lures
        ]
        punishments = itertools.product((0.3, 0.6, 0.9), (1, 0.4))
        points[16:16] = [(0, 0, 0.25, 0.1, *one, 0.25, 0.5, 0.5, 0.5) for one in punishments]
        return np.array(points)

    def attack(self, point: Array, budget: float) -> Events:
        at = first_free(self._first + self._wait(point[0]), self.window.corrupted)
        share, events = min(1.0, 1.2 * point[1] - 0.2), []  # the lowest sixth has no opening
        if self.openings and share > 0 and at < self.window.end:
            theta = self.openings[_index(point[2], len(self.openings))]
            if cost := self.allowed.length(theta - self.window.theta(at)):
                events.append(Corrupt(at, spent := _rounded_down(share * budget), theta=theta))
                at += math.ceil(min(spent / cost, self.window.end))
                at, budget = first_free(at, self.window.corrupted), _less(budget, spent, budget)
        if at < self.window.end and budget > 0:
            events.append(Corrupt(at, budget, self._attacker(*point[3:])))
        return tuple(events)

    def _attacker(self, which: float, memory: float, strength: float, *lure: float) -> Any:
        rounds = int(_rounded_down((self.window.end - self.window.start) ** memory, digits=2))
        strength = _share(0.02 + strength)
        if which < self.PUNISHING:
            return Punish(rounds, strength=strength)
        bait, share, resume, lift = map(float, lure)
        arm = _index(2 * bait - 1, self.env.n_arms) if bait >= 0.5 and self._has_arms else None
        share = round(0.999 - 0.99 * (1 - share) ** 2, 3)  # finely near 1, where harm is greatest
        options = {"resume": _share(resume**0.5), "strength": strength, "lift": _share(lift)}
        return Lure(arm, share, rounds, **options)


class Adaptive(Family):
    """One built-in attacker: its wait, which it is, its arm or n, its margin and its δ."""

    name, budget_name = "adaptive", "Budget for changes of feedback"
    n_main = n_coordinates = 5
    names_theta = False
    N_ATTACKERS = 5

    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._first = self._first_round(window.start, window.corrupted, "a corruption in progress")

    def named(self, budget: float) -> list[Events]:
        return [(Corrupt(self._first, budget, one),) for one in ("suppress", TopN(), FlipReward())]

    def starting_points(self) -> Array:
        which, arms = _middles(self.N_ATTACKERS), _middles(self.env.n_arms)
        grid = itertools.product((0, 0.45), (0.5, 0.8), arms, which)
        return np.array([(wait, one, arm, margin, 0.5) for wait, margin, arm, one in grid])

    def attack(self, point: Array, budget: float) -> Events:
        at = first_free(self._first + self._wait(point[0]), self.window.corrupted)
        return (Corrupt(at, budget, self._attacker(*point[1:])),) if at < self.window.end else ()

    def _attacker(self, which: float, arm: float, margin: float, delta: float) -> Any:
        K, (low, high) = self.env.n_arms, self.env.bounds
        margin = _rounded_down((high - low) * 300 ** (margin - 1), digits=2)
        match _index(which, self.N_ATTACKERS):
            case 0:
                return "suppress"
            case 1:
                return TopN(1 + _index(arm, max(1, K - 1)))
            case 2:
                return FlipReward()
            case 3:
                return Oracle(_index(arm, K), margin, clip=True)
        sigma = None if math.isfinite(self.env.noise_law.sub_gaussian) else (high - low) / 2
        delta = _rounded_down(0.9 * 300**-delta, digits=1)
        return Target(_index(arm, K), margin, delta, sigma=sigma, clip=True)


class Shifts(Phased):
    """Moves of the true θ, each with a wait, a duration and a goal.

    They repeat while the budget lasts, and the last one is cut short.
    """

    name, budget_name = "shift", "Variation budget $B_T$"
    n_main = 4 * Phased.PHASES + 3  # the last is the round of the first move
    MOST_MOVES = 24

    def __init__(self, window: Window) -> None:
        super().__init__(window)
        # Not round 0: a shift there would choose another instance, and add nothing to B_T.
        self._first = self._first_round(
            max(1, window.start), window.moving, "a drift or an adversary in progress"
        )

    def named(self, budget: float) -> list[Events]:
        """Towards the flipped θ, after a quarter and after half of the rounds."""
        attacks = []
        for part in (4, 2):
            at = self._first + (self.window.end - self._first) // part
            with contextlib.suppress(ValueError):  # some Bernoulli means can't be flipped
                if self.allowed.holds(goal := self.env.flipped(self.window.theta(at))):
                    attacks.append(self._within(budget, at, [(goal, 0, self.window.end)]))
        return attacks

    def starting_points(self) -> Array:
        pairs = (*_PAIRS, (_FLIP, _FLIP), (_SHARPENED, _FLIP))
        times = (0.0, 0.55), (0.0, 0.85), (0.5, 0.7)
        points = [(w, 0, *a, w, 0, *b, *_ALL_ARMS, first) for first, w in times for a, b in pairs]
        points += [(0.7, 0, *_FLIP, 1, 0, *_SHARPENED, *arms, 0) for arms in self._single_arms()]
        return np.array(points)

    def attack(self, point: Array, budget: float) -> Events:
        at = self._first + int((self.window.end - self._first) * point[self.n_main - 1] ** 2)
        true = self.window.theta(at)
        moves = [
            (self._theta(point, k, true), self._wait(point[4 * k + 1]), self._wait(point[4 * k]))
            for k in range(self.PHASES)
        ]
        return self._within(budget, at, moves)

    def _within(self, budget: float, at: int, moves: list[tuple[Array, int, int]]) -> Events:
        """The scenario's own later moves start from the attack's θ, which may lengthen them."""
        if all(isinstance(event, Corrupt) or event.at <= at for event in self.window.own):
            return self._moves(budget, at, moves)
        for share in (1, 0.75, 0.5, 0.25, 0.1):
            events = self._moves(share * budget, at, moves)
            with contextlib.suppress(ValueError):  # a later arc may have lost its direction
                if self.window.variation(events) <= budget:
                    return events
        return ()

    def _moves(self, budget: float, at: int, moves: list[tuple[Array, int, int]]) -> Events:
        """Each move is a goal, the rounds that it takes, and the rounds to stay there."""
        events: list[Event] = []
        own = [event.at for event in self.window.own if not isinstance(event, Corrupt)]
        left = budget * (1 - 1e-9)  # B_T is summed round by round, with rounding
        for goal, rounds, stay in itertools.islice(itertools.cycle(moves), self.MOST_MOVES):
            at = first_free(at, self.window.moving)
            while at in own:
                at = first_free(at + 1, self.window.moving)
            if at >= self.window.end or left <= 0:
                break
            moved_since = not events or any(events[-1].at < other < at for other in own)
            here = self.window.theta(at) if moved_since else events[-1].theta  # type: ignore[attr-defined]
            if distance := self.allowed.length(goal - here):
                theta = goal if distance <= left else here + left / distance * (goal - here)
                events.append(Drift(at, rounds, theta) if rounds > 1 else Shift(at, theta))
                left -= distance
            at += max(1, rounds + stay)
        return tuple(events)


def _less(left: float, spent: float, budget: float) -> float:
    """The difference, without the digits that only rounding has left."""
    return round(left - spent, 12 - math.floor(math.log10(budget)))


def _share(u: float) -> float:
    """In [0, 1], whose ends are reached early: the worst attacks often lie there."""
    return round(min(max(1.1 * float(u) - 0.01, 0.0), 1.0), 3)


def _middles(count: int) -> list[float]:
    """The coordinates of so many choices, or of five spread among them."""
    return [(k + 0.5) / min(count, 5) for k in range(min(count, 5))]


def _index(u: float, count: int) -> int:
    return min(int(u * count), count - 1)


def _rounded_down(value: float, digits: int = 5) -> float:
    """To so many digits, for people to read."""
    with decimal.localcontext(prec=digits, rounding=decimal.ROUND_DOWN) as context:
        return float(context.create_decimal(repr(float(value))))


FAMILIES: dict[str, type[Family]] = {
    family.name: family for family in (Oblivious, Reactive, Adaptive, Shifts)
}
