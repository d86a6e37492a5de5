"""A compiled state that hands every call on to a policy written in plain Python."""

import copy
import math
import numbers
from typing import Any, NamedTuple

import numpy as np

from banditlab.base.arrays import Array, Integers
from banditlab.compiler.arena import Arena, walk
from banditlab.compiler.cells import Counter
from banditlab.compiler.decorators import state
from banditlab.own_code.seeded import seeded
from banditlab.policies.own_draws import outer_generators, seed_held
from banditlab.policies.python_bridge import Call, bridge_to, call_python
from banditlab.problem.problem import Problem
from banditlab.problem.turn import Turn

_SELECT, _UPDATE, _SKIP, _SHIFTED, _PROPENSITY, _PROBABILITIES, _REPORT, _PUBLISH = range(8)
# How far the object has come. Until it plays, the round of a call depends on what is recorded, so
# that round must not seed its generators for good.
_NEW, _PLAYING, _ONLY_ASKED = range(3)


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
    reply: Integers
    chance: Array
    python_chances: Array  # each arm's
    python_started: Counter  # a restart sets it back to 0, and the object is then copied anew
    outputs: list[Output]

    def call(self, method: int, turn: Turn, arm: int, reward: float, out: Array) -> Any:
        stage = self.python_started.value
        if stage != _PLAYING:
            self.python_started.value = _PLAYING if method <= _SHIFTED else _ONLY_ASKED
        return call_python(self, method, stage, turn, arm, reward, out)

    def select(self, turn: Turn) -> Any:
        return self.call(_SELECT, turn, 0, 0.0, self.chance)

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


def _answer(call: Call) -> int:
    holder, method, stage, turn, *rest = call
    tag = "policy", int(turn.random.key), int(turn.random.drawn.value), method
    if stage == _NEW:
        holder.value = copy.deepcopy(holder.initial)
    holds = stage != _PLAYING and seed_held(holder, tag)
    arm, drew = seeded(tag, outer_generators(holder), _dispatch, holder.value, method, turn, *rest)
    # The tag counts as one of the turn's numbers, so that a wrapper's next policy gets another.
    turn.random.drawn.value += (drew or holds) and method <= _SHIFTED
    return arm


def seed_generators_again(arena: Arena) -> None:
    """Let those that plain policies hold take new seeds from their next turn."""
    for part in walk(arena.layout.states):
        if isinstance(part, PythonPolicyState):
            stage = arena.view(part.python_started)
            stage[stage == _PLAYING] = _ONLY_ASKED


def python_policy_state(player: Any, problem: Problem) -> PythonPolicyState:
    bridge = bridge_to(player, _answer, problem.kind)
    outputs = [Output(values.flatten()) for values in published_values(player).values()]
    return PythonPolicyState(
        **bridge,
        chance=np.zeros(1),
        python_chances=np.zeros(problem.n_arms),
        python_started=Counter(),
        outputs=[*outputs, Output(np.zeros(0))],  # a list of states can't be empty
    )
