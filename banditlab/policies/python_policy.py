"""A compiled state that hands every call on to a policy written in plain Python."""

import copy
import ctypes
import functools
import math
import numbers
import threading
from typing import Any, NamedTuple

import numpy as np

from banditlab.base.arrays import Array, Integers
from banditlab.compiler.arena import Arena, PythonObject, shared, walk
from banditlab.compiler.cells import Counter
from banditlab.compiler.decorators import state
from banditlab.compiler.state_types import call_c
from banditlab.kernels.random import Random
from banditlab.own_code.seeded import seeded
from banditlab.policies.own_draws import outer_generators, seed_held
from banditlab.problem.problem import Problem
from banditlab.problem.turn import Turn

_SELECT, _UPDATE, _SKIP, _SHIFTED, _PROPENSITY, _PROBABILITIES, _REPORT, _PUBLISH = range(8)
_raised = threading.local()
# How far the object has come. Until it plays, the round of a call depends on what is recorded, so
# that round must not seed its generators for good.
_NEW, _PLAYING, _ONLY_ASKED = range(3)


class PythonRaised(Exception):
    """Stands in for an exception of the user's, which can't cross compiled code."""

    @staticmethod
    def keep(error: BaseException) -> None:
        """Note the exception, without the library's frames that lead to the user's."""
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals.get("__name__", "").startswith("banditlab."):
            frames = frames.tb_next
        _raised.error = error.with_traceback(frames)

    @staticmethod
    def original() -> BaseException:
        # Only an interrupt can strike outside the callback's handler, and leave nothing here.
        error: BaseException = _raised.__dict__.pop("error", KeyboardInterrupt())
        return error


class BadChoice(Exception):
    """`select` returned no arm of this round."""

    def __init__(self, player: Any, arm: Any) -> None:
        self.player, self.arm = player, arm


@state
class Output(NamedTuple):
    values: Array


@state
class PythonPolicyState(NamedTuple):
    player: Any  # PythonObject
    callback: int
    shows_basis: int
    reply: Integers  # the arm, and how many random numbers have been drawn
    chance: Array
    python_chances: Array  # each arm's
    python_started: Counter  # a restart sets it back to 0, and the object is then copied anew
    outputs: list[Output]

    def call(self, method: int, turn: Turn, arm: int, reward: float, out: Array) -> None:
        # A callback that Ctrl-C cuts short returns anything, so the reply shows that it ended.
        self.reply[1] = ~turn.random.drawn.value
        stage = self.python_started.value
        if stage != _PLAYING:
            self.python_started.value = _PLAYING if method <= _SHIFTED else _ONLY_ASKED
        shapes = (turn.t, turn.n_arms, *turn.actions.shape, len(turn.context), len(out))
        arrays = (turn.actions.ctypes.data, turn.context.ctypes.data, out.ctypes.data)
        rest = (self.reply.ctypes.data, turn.random.key, self.player, method, arm)
        reals = (reward, turn.q, turn.propensity)
        call_c(self.callback, (self.shows_basis, stage, *shapes, *arrays, *rest, *reals))
        if self.reply[1] < 0:
            raise PythonRaised
        turn.random.drawn.value = self.reply[1]

    def select(self, turn: Turn) -> Any:
        self.call(_SELECT, turn, 0, 0.0, self.chance)
        return self.reply[0]

    def update(self, turn: Turn, arm: int, reward: float) -> None:
        self.call(_UPDATE, turn, arm, reward, self.chance)

    def skip(self, turn: Turn) -> None:
        self.call(_SKIP, turn, 0, 0.0, self.chance)

    def shifted(self, turn: Turn) -> None:
        self.call(_SHIFTED, turn, 0, 0.0, self.chance)

    def propensity(self, turn: Turn, arm: int) -> Any:
        self.call(_PROPENSITY, turn, arm, 0.0, self.chance)
        return self.chance[0]

    def probabilities(self, turn: Turn) -> Array:
        self.call(_PROBABILITIES, turn, 0, 0.0, self.python_chances)
        return self.python_chances

    def report(self, turn: Turn) -> None:
        self.call(_REPORT, turn, 0, 0.0, self.chance)
        for k in range(len(self.outputs) - 1):
            self.call(_PUBLISH, turn, k, 0.0, self.outputs[k].values)


def _published_names(player: Any) -> list[str]:
    names = getattr(player, "publishes", ())
    return [names] if isinstance(names, str) else list(names)


def published_values(player: Any) -> dict[str, Array]:
    """What a plain policy publishes: the attributes that its `publishes` names."""
    values = {}
    for name in _published_names(player):
        value = np.asarray(getattr(player, name, None))
        if value.dtype.kind not in "biuf":
            raise TypeError(
                f"{type(player).__name__} publishes {name!r}, which must then be a number or an "
                f"array from the start: set self.{name} in __init__"
            )
        values[name] = value.astype(np.float64)
    return values


@functools.lru_cache(maxsize=1024)
def numbers_at(address: int, length: int, kind: Any = ctypes.c_double) -> Any:
    return np.frombuffer((kind * length).from_address(address), kind) if length else np.zeros(0)


@functools.lru_cache(maxsize=2)
def _basis(n_arms: int) -> Array:
    """A K-armed bandit's actions, which at K² numbers are too many to copy every round."""
    return shared(np.eye(n_arms))


def copied_actions(address: int, rows: int, columns: int, shows_basis: int) -> Array:
    """The actions that compiled code holds, column by column, at this address."""
    if shows_basis and rows == columns:
        return _basis(rows)
    actions: Array = numbers_at(address, rows * columns).reshape(columns, rows).T.copy()
    return actions


def _dispatch(player: Any, method: int, turn: Turn, arm: int, reward: float, out: Array) -> int:
    if method == _SELECT:
        chosen = player.select(turn)
        if not (isinstance(chosen, numbers.Integral | np.bool_) and 0 <= int(chosen) < turn.n_arms):
            raise BadChoice(player, chosen)
        return int(chosen)
    if method == _UPDATE:
        player.update(turn, arm, reward)
    elif method == _PROPENSITY:
        out[0] = player.propensity(turn, arm) if hasattr(player, "propensity") else math.nan
    elif method == _PROBABILITIES:
        chances = player.probabilities(turn) if hasattr(player, "probabilities") else ()
        out[:] = chances if np.shape(chances) == out.shape else math.nan
    elif method == _PUBLISH:
        name = _published_names(player)[arm]
        if (size := np.size(getattr(player, name))) != len(out):
            raise ValueError(
                f"{name} is published, so it must keep its size {len(out)}, not {size}"
            )
        out[:] = np.ravel(getattr(player, name))
    else:
        name = {_SKIP: "skip", _SHIFTED: "shifted", _REPORT: "report"}[method]
        if callable(optional := getattr(player, name, None)):
            optional(turn)
    return 0


def _receive(shows_basis: int, stage: int, *message: Any) -> int:
    try:
        t, n_arms, rows, columns, dim, n_out, actions_at, context_at, out_at = message[:9]
        reply_at, key, handle, method, arm, reward, q, propensity = message[9:]
        reply = numbers_at(reply_at, 2, ctypes.c_int64)
        actions = copied_actions(actions_at, rows, columns, shows_basis)
        drawn = ~int(reply[1])
        random = Random(np.uint64(key), Counter(drawn))
        turn = Turn(t, n_arms, actions, numbers_at(context_at, dim).copy(), q, random, propensity)
        holder, tag = PythonObject.at(handle), ("policy", key, drawn, method)
        if stage == _NEW:
            holder.value = copy.deepcopy(holder.initial)
        holds = stage != _PLAYING and seed_held(holder, tag)
        call = holder.value, method, turn, arm, reward, numbers_at(out_at, n_out)
        with np.errstate(over="ignore"):  # the random numbers wrap around on purpose
            reply[0], drew = seeded(tag, outer_generators(holder), _dispatch, *call)
        # The tag counts as one of the turn's numbers, so that a wrapper's next policy gets another.
        reply[1] = random.drawn.value + ((drew or holds) and method <= _SHIFTED)
    except BaseException as error:
        PythonRaised.keep(error)
    return 0


_ARGUMENTS = [ctypes.c_int64] * 12 + [ctypes.c_uint64] + [ctypes.c_int64] * 3
_callback = ctypes.CFUNCTYPE(ctypes.c_int64, *_ARGUMENTS, *[ctypes.c_double] * 3)(_receive)


def seed_generators_again(arena: Arena) -> None:
    """Let those that plain policies hold take new seeds from their next turn."""
    for part in walk(arena.layout.states):
        if isinstance(part, PythonPolicyState):
            stage = arena.view(part.python_started)
            stage[stage == _PLAYING] = _ONLY_ASKED


def check_copyable(player: Any) -> None:
    try:
        copy.deepcopy(player)
    except Exception as error:
        raise TypeError(
            f"each replicate plays a deep copy of {type(player).__name__}, but copying fails "
            f"({error}): keep files, locks and iterators outside it, or define __deepcopy__"
        ) from None


def python_policy_state(player: Any, problem: Problem) -> PythonPolicyState:
    check_copyable(player)
    outputs = [Output(values.flatten()) for values in published_values(player).values()]
    outputs.append(Output(np.zeros(0)))  # a list of states can't be empty
    address = ctypes.cast(_callback, ctypes.c_void_p).value or 0
    reply, chance = np.zeros(2, np.int64), np.zeros(1)
    return PythonPolicyState(
        PythonObject(player),
        address,
        int(problem.kind == "arms"),
        reply,
        chance,
        np.zeros(problem.n_arms),
        Counter(),
        outputs,
    )
