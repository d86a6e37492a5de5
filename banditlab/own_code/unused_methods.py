"""Refusing a user's method that nothing will call, such as a misspelt hook.

Only code can call a compiled state's method, so one that no code names is refused. Descriptions and
plain objects are in the user's hands, and a later cell may call anything. Of their methods, only
those are refused that are plainly meant as hooks.
"""

import difflib
import functools
import inspect
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NoReturn

from banditlab.compiler.arena import PythonObject, walk
from banditlab.compiler.errors import KernelError, definition
from banditlab.compiler.methods import state_class
from banditlab.compiler.reach import Reach, attributes_in, is_users
from banditlab.problem.description import Description

# Those of any role's state, with the number of their parameters, `self` included.
_STATE_HOOKS = {"select": 2, "update": 4, "skip": 2, "shifted": 2, "report": 2, "propensity": 3}
_STATE_HOOKS |= {"probabilities": 2, "score": 2, "draw": 2, "means": 4, "corrupt": 4, "deal": 3}
_DESCRIPTION_HOOKS = """validate caveats takes_late_feedback sees losses bounds has_parameter
    context_law n_scenes flipped tied bound sub_gaussian""".split()  # noqa: SIM905
_LIKENESS = 0.72


def _methods(cls: type) -> dict[str, Any]:
    own = (vars(base) for base in reversed(cls.__mro__) if is_users(base))
    members = {k: getattr(v, "fget", v) for one in own for k, v in one.items() if k[0] != "_"}
    return {name: member for name, member in members.items() if inspect.isfunction(member)}


def _names(roots: Iterable[Any]) -> set[str]:
    code = (x.__code__ for _, x in Reach(list(roots)) if inspect.isfunction(x))
    return {name for one in code for name in attributes_in(one)}


def _names_elsewhere(method: Any) -> set[str]:
    """Those in the method's notebook or module, and in the user's code that is now running."""
    scopes, names, frame = [method.__globals__], set[str](), inspect.currentframe()
    while frame := frame and frame.f_back:
        if (module := sys.modules.get(frame.f_globals.get("__name__", ""))) and is_users(module):
            scopes.append(frame.f_globals)
            names |= attributes_in(frame.f_code)
    values = [value for scope in scopes for value in list(scope.values())]
    return names | _names(x for x in values if issubclass(type(x), type) or inspect.isfunction(x))


def _was_sent(method: Any) -> bool:
    """Whether it came to a worker by value, and so without the rest of its notebook."""
    return "__spec__" not in method.__globals__ and "__package__" in method.__globals__


def _meant_as(name: str, missing: Iterable[str]) -> str | None:
    name = name.lower().removeprefix("on_").removeprefix("get_") or name
    alike = [hook for hook in missing if hook[0] == name[0]]
    return next(iter(difflib.get_close_matches(name, alike, 1, _LIKENESS)), None)


def _is_hook(name: str, method: Any) -> bool:
    return name == "update" or method.__code__.co_argcount == _STATE_HOOKS.get(name)


def _refuse(owner: type, name: str, method: Any, advice: str) -> NoReturn:
    raise KernelError(
        f"Nothing will call {owner.__name__}.{name}: {advice}{'.' * (advice[-1] != '?')} If it is "
        f"for your own use, begin its name with an underscore.\nSee {definition(method)}"
    )


def _descriptions(value: Any) -> Iterator[Description]:
    if isinstance(value, Description):
        yield value
        value = list(value.arguments().values())
    for item in value if isinstance(value, tuple | list) else ():
        yield from _descriptions(item)


def check_methods(description: Any, first: Any, hooks: Collection[str], role: str) -> None:
    """`first` is the description's state. A run calls its `hooks`, as `role` says in words."""
    states = dict.fromkeys(type(part) for part in walk(first) if state_class(type(part)))
    plain = [part.value for part in walk(first) if isinstance(part, PythonObject)]
    players = dict.fromkeys([*states, *map(type, plain)])
    own_code = [x for cls in players for x in vars(cls).values() if inspect.isfunction(x)]
    named = functools.cache(lambda: _names([description, *plain, *players, *own_code]))

    for cls in players:
        methods = _methods(cls)
        for name, method in methods.items():
            if name in hooks or name in named():
                continue
            if _is_hook(name, method) and (cls in states or name == "update"):
                _refuse(cls, name, method, role)
            hook = _meant_as(name, (hook for hook in hooks if hook not in methods))
            suspect = hook or (cls in states and not _was_sent(method))
            if suspect and name not in _names_elsewhere(method):
                _refuse(cls, name, method, f"did you mean {hook}?" if hook else role)

    for cls in dict.fromkeys(map(type, _descriptions(description))):
        _check_description(cls, () if cls in players else hooks, named)


def _check_description(cls: type, hooks: Collection[str], named: Callable[[], set[str]]) -> None:
    methods = _methods(cls)
    bases = [base for base in cls.__mro__ if not is_users(base)]
    known = {name for base in bases for name in dir(base)} | {"theta", "n_arms", "noise"}
    written = {name for base in cls.__mro__ if is_users(base) for name in vars(base)}
    for name, method in methods.items():
        if name in known:
            continue
        if hooks and "start" in known and _is_hook(name, method):
            callers = set().union(*(attributes_in(other.__code__) for other in methods.values()))
            # Nearly every notebook has these two somewhere.
            callers |= _names_elsewhere(method) - {"select", "update"}
            if name not in callers:
                belongs = "it belongs to the state that start returns"
                stray = f"a run calls only {', '.join(hooks)}, of the state that start returns"
                _refuse(cls, name, method, belongs if name in hooks else stray)
            continue
        hook = _meant_as(name, known.intersection(_DESCRIPTION_HOOKS) - written)
        if hook and name not in named() and name not in _names_elsewhere(method):
            _refuse(cls, name, method, f"did you mean {hook}?")
