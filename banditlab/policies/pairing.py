"""Refusing a wrapper that gives its inner policy a reward with another round's action.

Most wrappers evidently pass on their own turn and arm, and a formula of their reward. Any other is
tried, as plain Python, on made-up rounds and with stand-ins for its inner policies. Changing one
round's input shows which updates depend on it, however the wrapper transforms it. An update is
mispaired if its action comes from one round, and its reward only from others. A reward that changes
with the action is a model's estimate for it, and may come from any rounds.
"""

import bisect
import contextlib
import copy
import inspect
from collections.abc import Callable, Container, Iterator
from typing import Any, NamedTuple

import numpy as np

from banditlab.compiler.arena import Initial, PythonObject, walk
from banditlab.compiler.cells import Counter
from banditlab.compiler.dataflow import passes_on
from banditlab.compiler.decorators import is_built_in
from banditlab.compiler.errors import KernelError, definition, first_line
from banditlab.compiler.methods import state_class
from banditlab.compiler.plain_python import JIT_DISABLED
from banditlab.compiler.reach import Reach
from banditlab.compiler.user_code import fingerprint
from banditlab.kernels.random import Random
from banditlab.own_code.generators import OuterGenerators
from banditlab.own_code.seeded import seeded
from banditlab.problem.problem import MOST_BASIS_ARMS, Problem
from banditlab.problem.turn import Turn, new_turn

_ROUNDS = 200, 1000, 5000  # of a trial: the first of these in which an update comes
_TOGETHER = 3  # so many updates in a row must be mispaired, as one alone may be made up on purpose
_LAG = 2
_sound: set[str] = set()  # the fingerprints of trials that found nothing

Place = tuple[int, int, int]  # of an update: its policy, its round, and its number in that round


class _Update(NamedTuple):
    arm: int
    features: int  # their hash
    reward: float


class _Change(NamedTuple):
    """The rounds in which a play differs from the first one."""

    choices: Container[int] = ()
    features: Container[int] = ()
    rewards: Container[int] = ()
    reward: float = 0.0  # what those become


class _Play:
    def __init__(self, change: _Change, n_arms: int) -> None:
        self.change, self.n_arms, self.t = change, n_arms, 0
        self.updates: dict[Place, _Update] = {}
        self.arms: dict[int, int] = {}
        self.asked: set[tuple[int, int]] = set()  # a policy and a round


class _StandIn:
    """Chooses without regard to its feedback, and writes that down."""

    def __init__(self, real: Any, number: int, play: _Play) -> None:
        self.__real, self.__number, self.__play = real, number, play
        self._n_arms = play.n_arms

    def select(self, turn: Turn) -> int:
        play = self.__play
        play.asked.add((self.__number, play.t))
        spread = (play.t * 2654435761 >> 7) + self.__number
        return (spread + (play.t in play.change.choices)) % turn.n_arms

    def update(self, turn: Turn, arm: int, reward: float) -> None:
        place = self.__number, self.__play.t, 0
        while place in self.__play.updates:
            place = *place[:2], place[2] + 1
        action = turn.actions[arm] if turn.actions.shape[1] else turn.context
        self.__play.updates[place] = _Update(int(arm), hash(action.tobytes()), float(reward))

    def score(self, turn: Turn) -> Any:
        return 1.0 * (np.arange(turn.n_arms) == self.select(turn))

    def probabilities(self, turn: Turn) -> Any:
        return np.full(turn.n_arms, 1 / turn.n_arms)

    def propensity(self, turn: Turn, arm: int) -> float:
        return 1 / turn.n_arms

    def _ignore(self, *_: Any) -> bool:
        return False

    skip = shifted = report = start_afresh = restore = is_outdated = _ignore

    def __getattr__(self, name: str) -> Any:
        if name in ("decide", "learn") and _is_agent(self.__real):
            raise NotImplementedError  # these name their own round, so the trial may end
        return getattr(self.__real, name)


class _AgentStandIn(_StandIn):
    """An agent pairs each reward with its latest `select`."""

    def select(self, features: Any = None, **named: Any) -> int:  # type: ignore[override]
        named.pop("available", None)
        given = np.asarray(next((x for x in (features, *named.values()) if x is not None), 1.0))
        actions = given if given.ndim == 2 else np.zeros((self._n_arms, 0))
        self.turn = new_turn(0, len(actions), actions, given, Random(np.uint64(0), Counter()))
        self.arm = super().select(self.turn)
        return self.arm

    def update(self, reward: float = 0.0, *, loss: float = 0.0) -> None:  # type: ignore[override]
        super().update(self.turn, self.arm, reward - loss)


def _is_agent(value: Any) -> bool:
    return is_built_in(type(value)) and hasattr(type(value), "decide")


class _Trial:
    def __init__(self, wrapper: Any, inner: list[Any], problem: Problem, lag: int) -> None:
        self._wrapper, self._inner = copy.deepcopy((wrapper, inner))
        self._problem, self._lag = problem, lag
        self._outer = OuterGenerators(wrapper, self._wrapper)
        basis = problem.kind == "arms" and problem.n_arms <= MOST_BASIS_ARMS
        self._fixed = np.eye(problem.n_arms) if basis else np.zeros((problem.n_arms, 0))
        self._dealt: dict[tuple[int, bool], tuple[Any, Any, float]] = {}
        for rounds in _ROUNDS:
            self.first = self._play(_Change(), min(rounds, problem.horizon or rounds))
            if self.first.updates:
                break

    def _deal(self, t: int, other: bool) -> tuple[Any, Any, float]:
        if (t, other) not in self._dealt:
            problem, rng = self._problem, np.random.default_rng([t, other])
            rows = problem.n_arms if problem.kind == "actions" else 1
            features = rng.uniform(-1, 1, (rows, problem.dim)) / np.sqrt(problem.dim)
            actions = features if problem.kind == "actions" else self._fixed
            context = features[0] if problem.kind == "contexts" else np.ones(1)
            self._dealt[t, other] = actions, context, rng.uniform(*problem.reward_bounds())
        return self._dealt[t, other]

    def _play(self, change: _Change, rounds: int) -> _Play:
        play = _Play(change, self._problem.n_arms)
        parts = [*self._inner, *(x for x in walk(self._wrapper) if isinstance(x, Initial))]
        stand_ins = {
            id(part): (_AgentStandIn if _is_agent(part) else _StandIn)(part, k, play)
            for k, part in enumerate(parts)
        }
        wrapper, waiting = copy.deepcopy(self._wrapper, stand_ins), []

        def play_round(t: int) -> None:
            actions, context, _ = self._deal(t, t in change.features)
            random = Random(np.uint64(t << 32), Counter())
            turn = new_turn(t, self._problem.n_arms, actions, context, random)
            play.t = t
            play.arms[t] = arm = int(wrapper.select(turn))
            reward = change.reward if t in change.rewards else self._deal(t, False)[2]
            waiting.append((turn.chosen_with(1 / turn.n_arms), arm, reward))
            if len(waiting) > self._lag:
                wrapper.update(*waiting.pop(0))

        for t in range(1, rounds + 1):
            seeded(("pairing", t), self._outer, play_round, t)
        return play

    def _moves(self, place: Place, part: str, **change: Any) -> bool:
        """Whether this part of an update depends on that input."""
        other = self._play(_Change(**change), place[1]).updates.get(place)
        return bool(getattr(other, part, None) != getattr(self.first.updates[place], part))

    def _pays_for(self, place: Place, rounds: Container[int]) -> bool:
        low, high = self._problem.reward_bounds()
        extremes = low, high, 100 * low - 99 * high, 100 * high - 99 * low
        return any(self._moves(place, "reward", rewards=rounds, reward=x) for x in extremes)

    def _source(self, place: Place, part: str, of: str) -> int:
        """The latest round whose input moves this part of an update; 0 if there is none."""

        def is_later(t: int) -> bool:
            return not self._moves(place, part, **{of: range(t, place[1] + 1)})

        if not is_later(place[1]):
            return place[1]
        return bisect.bisect_left(range(1, place[1]), True, key=is_later)

    def _is_mispaired(self, place: Place, with_features: bool) -> bool:
        policy, now, _ = place
        sources = []
        if with_features and (t := self._source(place, "features", "features")):
            if self._moves(place, "reward", features={t}):
                return False
            sources.append({t})
        if t := self._source(place, "arm", "choices"):
            if self._moves(place, "reward", choices={t}):
                return False
            # A choice holds until its policy is asked again, and wherever it moves the play.
            arms, later = self._play(_Change(choices={t}), now).arms, range(t, now + 1)
            end = next((s for s in later[1:] if (policy, s) in self.first.asked), now + 1)
            sources.append({s for s in later if s < end or arms[s] != self.first.arms[s]})
        unpaid = any(not self._pays_for(place, rounds) for rounds in sources)
        return unpaid and self._pays_for(place, range(now + 1))

    def mispaired_round(self, reads_features: Callable[[Any], bool]) -> int | None:
        by_policy: dict[int, list[Place]] = {}
        for place in self.first.updates:
            by_policy.setdefault(place[0], []).append(place)
        for policy, places in list(by_policy.items())[:_TOGETHER]:
            features = reads_features(self._inner[policy])
            for some in (places[:_TOGETHER], places[len(places) * 3 // 4 :][:_TOGETHER]):
                if all(self._is_mispaired(place, features) for place in some):
                    return some[0][1]
        return None


def _plays(value: Any) -> bool:
    if state_class(type(value)):
        return hasattr(value, "select") and hasattr(value, "update")
    methods = [inspect.getattr_static(type(value), name, None) for name in ("select", "update")]
    return all(map(inspect.isfunction, methods)) and (
        _is_agent(value) or not is_built_in(type(value))
    )


def _parts(wrapper: Any) -> list[Any]:
    if state_class(type(wrapper)):
        return list(walk(wrapper))
    return [part for _, part in Reach(wrapper, through_code=False)]


def _wrappers(first: Any, late: bool) -> Iterator[tuple[Any, list[Any], list[Any]]]:
    """Each kind of user's wrapper, the policies just inside it, and its doubtful functions."""
    roots = [first, *(part.value for part in walk(first) if isinstance(part, PythonObject))]
    own = [x for root in roots for x in _parts(root) if _plays(x) and not is_built_in(type(x))]
    for wrapper in {type(one): one for one in own}.values():
        if not (inner := [part for part in _parts(wrapper)[1:] if _plays(part)]):
            continue
        deeper = {id(part) for one in inner for part in _parts(one)[1:]}
        others = deeper | set(map(id, inner))
        classes = [type(part) for part in _parts(wrapper) if id(part) not in others]
        code = [x for _, x in Reach(classes) if inspect.isfunction(x) and not is_built_in(x)]
        updating = [function for function in code if "update" in function.__code__.co_names]
        size = 1 if any(map(_is_agent, inner)) else 3
        is_evident = size == 3 or not late  # an agent's `update` is for its latest `select`
        doubtful = [f for f in updating if not (is_evident and passes_on(f, "update", size))]
        yield wrapper, [one for one in inner if id(one) not in deeper], doubtful


def check_pairing(
    first: Any, problem: Problem, sees: str, *, one_scene: bool = False, late: bool = False
) -> None:
    """`sees` is the outermost policy's. With `one_scene`, every round shows the same features."""

    def reads_features(inner: Any) -> bool:
        known = getattr(inner, "reads_features", getattr(inner, "sees", sees) != "arms")
        return bool(known) and problem.kind != "arms" and not one_scene

    for wrapper, inner, doubtful in _wrappers(first, late):
        if not doubtful:
            continue
        key = t = None
        with contextlib.suppress(Exception):  # whatever pickling a user's object may raise
            facts = problem.kind, problem.n_arms, problem.horizon, sees, one_scene, late
            key = fingerprint((type(wrapper), _numbers(wrapper, inner), facts))
        if key in _sound or JIT_DISABLED:  # a debugger should stop in real rounds only
            continue
        # What fails in made-up rounds shows nothing. If it is a mistake, the run will report it.
        with contextlib.suppress(Exception), np.errstate(all="ignore"):
            if copy.deepcopy(wrapper) is not wrapper:
                t = _Trial(wrapper, inner, problem, _LAG * late).mispaired_round(reads_features)
        if t:
            where = first_line(doubtful[0], r"\.update\(") or definition(doubtful[0])
            raise KernelError(
                f"{type(wrapper).__name__} gives its inner policy a reward with another round's "
                f"action (in round {t} of a trial). update reads the action from its turn and "
                "arm: pass each reward on in its own round, or keep that round's arm and features "
                f"and pass turn.offering(actions). To delay all feedback, use delay=.\nSee {where}"
            )
        _sound.update([key] if key else [])


def _numbers(wrapper: Any, inner: list[Any]) -> list[Any]:
    """The wrapper's own settings, on which a trial's outcome may depend."""
    fields = wrapper if state_class(type(wrapper)) else vars(wrapper).values()
    return [[type(one) for one in inner], *(x for x in fields if not any(map(_plays, _parts(x))))]
