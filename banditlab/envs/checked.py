"""Checks on a user's own environment or noise: its form, and the numbers that it gives."""

import collections
from typing import Any, NamedTuple

import numpy as np

from banditlab.base.arrays import Array
from banditlab.base.checks import shown
from banditlab.compiler.arena import Arena, named_arrays, shared, walk
from banditlab.compiler.decorators import is_built_in, state, state_class
from banditlab.compiler.errors import (
    KernelError,
    check_signatures,
    definition,
    first_line,
    locate,
)
from banditlab.compiler.internals import Function
from banditlab.compiler.state_types import flattened
from banditlab.envs.environment import Environment
from banditlab.envs.noise import Noise, is_own
from banditlab.envs.scene_use import SceneUse, scene_use, with_unnamed_uses
from banditlab.kernels.random import Random
from banditlab.own_code.generators import OuterGenerators
from banditlab.own_code.seeded import seeded
from banditlab.own_code.unused_methods import check_methods
from banditlab.problem.description import holds_users_code
from banditlab.problem.turn import Scene

_SIGNATURES = {"draw": ("scene",), "means": ("scene", "theta", "out")}
_WRITES = r"\bout\b[^=]*=[^=]|\breturn\b"
_CHANGES = r"^\s*self(\.\w+)+(\[.*\])*\s*[-+*/%@&|^]*=[^=]"
_CALLED = (
    "a run calls only draw and means of an environment, which never sees the arms played. For "
    "feedback that depends on the play, write an attacker"
)
_CONSTANT = (
    "An environment's state must stay as it started, since rounds are drawn ahead, and again for "
    "the hindsight regret. Move θ with events such as bl.Follow, keep what is drawn in the scene, "
    "and make scratch arrays inside the method, as in x = np.zeros(n)."
)


@state
class Checked(NamedTuple):
    env: Any
    draws_actions: bool
    draws_context: bool
    shows_nothing: bool  # its one scene is stored once, and `draw` only says which arms it offers
    reads: SceneUse

    def draw(self, scene: Scene) -> None:
        # An entry left unwritten would keep an earlier round's number.
        actions = flattened(scene.actions)[: scene.actions.size * self.draws_actions]
        context = scene.context[: len(scene.context) * self.draws_context]
        for features in (actions, context):
            for k in range(len(features)):
                features[k] = np.nan
        self.env.draw(scene)
        unwritten = 0
        for features in (actions, context):
            for k in range(len(features)):
                unwritten += not abs(features[k]) < np.inf
        if unwritten:
            raise ValueError(
                "draw must write a finite number into every entry of the actions or the context, "
                "zeros included"
            )
        if self.shows_nothing and scene.context[0] != 1:
            raise ValueError('draw writes a context, so its class needs kind = "contexts"')

    def means(self, scene: Scene, theta: Array, out: Array) -> None:
        for arm in range(len(out)):
            out[arm] = np.nan  # so that a mean left unwritten shows
        drawn = scene.random.drawn.value
        self.env.means(scene, theta, out)
        if scene.random.drawn.value != drawn:
            raise ValueError("means must draw no random numbers: use draw, or the noise")
        for arm in range(len(out)):
            if not abs(out[arm]) < np.inf:
                raise ValueError("means must write a finite number into out[arm], for every arm")


@state
class CheckedNoise(NamedTuple):
    law: Any

    def draw(self, random: Random) -> float:
        noise = float(self.law.draw(random))
        if not abs(noise) < np.inf:
            raise ValueError("the noise's draw must return a finite number")
        return noise


class WithOwnNoise(NamedTuple):
    """An environment's state with that of the user's noise, so that a run keeps both."""

    env: Any
    noise: CheckedNoise


def first_state(env: Environment, seed: int = 0) -> Any:
    """The environment's state, which all replicates share; what is the user's own, under checks."""
    law = env.noise_law
    if holds_users_code(env):
        first, _ = seeded(("environment", seed), OuterGenerators(env), _scenes_and_means, env)
        check_methods(env, first, list(_SIGNATURES), _CALLED)
    else:
        first = _scenes_and_means(env)
    return WithOwnNoise(first, CheckedNoise(_noise_state(law))) if is_own(law) else first


def _noise_state(law: Noise) -> Any:
    """The law as a `@state`, with its fields and its `draw`."""
    check_signatures(law, {"draw": ("random",)})
    kind: Any = type(law)
    fields, module = law.arguments(), kind.draw.__module__
    compiled: Any = collections.namedtuple(kind.__name__, fields, module=module)  # type: ignore[misc]
    compiled.draw = kind.draw  # type: ignore[attr-defined]
    values = (shared(v) if isinstance(v, np.ndarray) else v for v in fields.values())
    return state(compiled)(*values)


def _scenes_and_means(env: Environment) -> Any:
    first, name = env.start(), type(env).__name__
    methods = getattr(state_class(type(first)), "methods", {})
    if "means" not in methods:
        unmarked = isinstance(first, tuple) and not state_class(type(first))
        fault = f"put @bl.state above {type(first).__name__}" if unmarked else f"not {shown(first)}"
        raise KernelError(
            f"{name}.start must return a @bl.state with means(scene, theta, out): {fault}."
            f"\nSee {definition(type(env).start)}"
        )
    if is_built_in(type(first)):
        return first
    check_signatures(first, _SIGNATURES)
    if env.kind != "arms" and "draw" not in methods:
        raise KernelError(f"{name} shows {env.kind}, so its state needs draw(self, scene)")
    reads, shows_nothing = scene_use(first), env.kind == "arms" and env.n_scenes == 1
    if shows_nothing and "draw" in methods and not reads.withholds:
        raise KernelError(
            f'{name} draws scenes, so its class needs kind = "actions" or kind = "contexts".'
            f"\nSee {definition(methods['draw'])}"
        )
    if where := next(filter(None, (first_line(m, _CHANGES) for m in _in_play(methods))), None):
        raise KernelError(f"{type(first).__name__} changes its own field. {_CONSTANT}\nSee {where}")
    reads = with_unnamed_uses(reads, env, first)
    return Checked(first, env.kind == "actions", env.kind == "contexts", shows_nothing, reads)


def _in_play(methods: dict[str, Function]) -> list[Function]:
    """Any other method may be for `start` alone, which can fill the fields as it likes."""
    return [methods[name] for name in _SIGNATURES if name in methods]


class EnvironmentWatch:
    """Notices a change to a user's environment that no line shows, as through a helper."""

    def __init__(self, arena: Arena, state: Any) -> None:
        own = [part.env for part in walk(state) if isinstance(part, Checked)]
        self._watched = [
            (f"{type(env).__name__}.{name}", arena.view(array), array.tobytes())
            for env in own
            for name, array in named_arrays(env)
        ]

    def check(self) -> None:
        for name, live, first in self._watched:
            if any(copy.tobytes() != first for copy in live):
                raise KernelError(f"The environment has changed its field {name}. {_CONSTANT}")


def blame(first: Any, methods: list[Function], scene: Scene, theta: Array, out: Array) -> str:
    """The user's line at which dealing fails. It is tried again on `first`, a Python copy."""
    own = first.env if isinstance(first, Checked) else first

    def deal() -> None:
        getattr(own, "draw", id)(scene)
        own.means(scene, theta, out)

    means = next((method for method in methods if method.__name__ == "means"), methods[0])
    return f"\nSee {locate(deal, methods) or first_line(means, _WRITES) or definition(means)}"
