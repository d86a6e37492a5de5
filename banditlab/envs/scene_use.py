"""Which members of a scene the code of a user's environment uses.

It errs on the safe side: `x.t` counts as the scene's unless x is `self` or a field of it. Code that
hands the scene on may reach the round in other ways, so it is also tried without one. A write to
`scene.available` that goes unnoticed fails, as the array is then read-only.
"""

import copy
import dis
import inspect
import itertools
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any, NamedTuple, NoReturn

import numpy as np

from banditlab.compiler.arena import walk
from banditlab.compiler.cells import Counter
from banditlab.compiler.decorators import is_built_in, state_class
from banditlab.compiler.reach import Reach, names_in
from banditlab.envs.environment import Environment
from banditlab.kernels.random import Random, seed_key, split
from banditlab.problem.turn import Scene

_TRIALS = 16
_BY_POSITION = "[4]"  # among the names of members: the code may take the round from its place
_POSITIONAL_STEPS = [
    ("UNPACK_SEQUENCE", 6),
    ("LOAD_CONST", 4),
    ("LOAD_SMALL_INT", 4),
    ("LOAD_CONST", -2),
]
_STREAM_TAG = int.from_bytes(b"ruler")


class SceneUse(NamedTuple):
    withholds: bool  # `draw` names `scene.available`
    timed_draw: bool  # `draw` names `scene.t`
    timed_means: bool


def scene_use(state: Any) -> SceneUse:
    in_draw, in_means = (_members_named(state, method) for method in ("draw", "means"))
    return SceneUse("available" in in_draw, "t" in in_draw, "t" in in_means)


def sample_random(index: int) -> Random:
    return Random(split(split(seed_key(0), _STREAM_TAG), index), Counter())


def sample_scene(env: Environment, i: int, n: int, t: Any) -> Scene:
    """Scene i of a fixed sample of n, for the user's `draw` to fill in Python."""
    K, d = env.n_arms, env.dim
    actions = np.zeros((K, d if env.kind == "actions" else 0), order="F")
    context = np.ones(d if env.kind == "contexts" else 1)
    number = i * (env.n_scenes or 0) // n
    return Scene(number, actions, context, sample_random(i), t, np.ones(K, bool))


class _NoRound:
    """Any use of it as a number fails."""

    def __bool__(self, *_: object) -> NoReturn:
        raise TypeError

    __eq__ = __ne__ = __bool__


def with_unnamed_uses(use: SceneUse, env: Environment, state: Any) -> SceneUse:
    """Adds the uses of the round that don't name it, such as `scene[4]` or `getattr`."""
    known = state_class(type(state))
    methods = known.methods if known else {}
    in_draw, in_means = (
        not named and name in methods and _hands_scene_on(methods[name].__code__)
        for name, named in (("draw", use.timed_draw), ("means", use.timed_means))
    )
    if not (in_draw or in_means):
        return use
    own = copy.deepcopy(state)

    def draw(i: int, t: Any) -> Scene:
        getattr(own, "draw", id)(scene := sample_scene(env, i, _TRIALS, t))
        return scene

    def means(i: int, t: Any) -> None:
        own.means(draw(i, 1)._replace(t=t), env.parameter(env.theta).copy(), np.zeros(env.n_arms))

    return use._replace(
        timed_draw=use.timed_draw or (in_draw and _needs_round(draw, state)),
        timed_means=use.timed_means or (in_means and _needs_round(means, state)),
    )


def _needs_round(call: Callable[[int, Any], object], state: Any) -> bool:
    """`call` is named like the method that it tries."""

    def works(i: int, t: Any) -> bool:
        try:
            with np.errstate(all="ignore"):
                call(i, t)
        except Exception:
            return False
        return True

    failing = next((i for i in range(_TRIALS) if not works(i, _NoRound())), None)
    if failing is None:
        return False
    # Python can't pass a scene to an `njit` function, so such code can only be read.
    return works(failing, 1) or _BY_POSITION in _members_named(state, call.__name__)


def _hands_scene_on(code: CodeType) -> bool:
    """Whether a method does more with its scene than to read members by name."""
    if code.co_argcount < 2 or (scene := code.co_varnames[1]) in code.co_cellvars:
        return True
    for step, after in itertools.pairwise(dis.get_instructions(code)):
        names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
        by_name = after.opname == "LOAD_ATTR" and after.argval in Scene._fields
        if "LOAD_FAST" in step.opname and scene in (names[:-1] if by_name else names):
            return True
    return False


def _members_named(state: Any, method: str) -> set[str]:
    """By this method, and by all that it may call."""
    callable_as: dict[str, list[Any]] = {}
    for part in walk(state):
        known = state_class(type(part))
        fields = part._asdict() if hasattr(part, "_asdict") else {}
        for name, member in (fields | (known.methods if known else {})).items():
            if not hasattr(member, "_fields"):  # an inner state has its own turn
                callable_as.setdefault(name, []).append(member)
    found: set[str] = set()
    waiting, seen = [method], {method}
    while waiting:
        for _, value in Reach(callable_as.get(waiting.pop(), [])):
            if inspect.isfunction(code := getattr(value, "py_func", value)):
                if code is not value:  # Numba's wrapper, which `Reach` doesn't enter
                    callable_as[key := f"#{id(code)}"] = [code]
                    names = {key}
                elif is_built_in(code):
                    continue
                else:
                    found.update(_foreign_attributes(code.__code__))
                    names = set(names_in(code.__code__))
                waiting += names - seen
                seen |= names
    return found


def _foreign_attributes(code: CodeType) -> Iterator[str]:
    """The attributes that it reads, but for those of `self` and of its fields."""
    if "getattr" in code.co_names:
        yield from (text for text in code.co_consts if isinstance(text, str))
    of_self = False
    for step in dis.get_instructions(code):
        if (step.opname, step.argval) in _POSITIONAL_STEPS:
            yield _BY_POSITION
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            of_self = of_self and not step.is_jump_target
            if not of_self:
                yield step.argval
        elif step.opname != "EXTENDED_ARG":
            loaded = step.argval[-1:] if isinstance(step.argval, tuple) else (step.argval,)
            of_self = "LOAD" in step.opname and loaded == ("self",)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _foreign_attributes(inner)
