"""Which function a state's method is: its own, its delegate's, or a default of its role."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from banditlab.compiler.dataflow import only_returns_call
from banditlab.compiler.internals import Function


@dataclass(frozen=True)
class StateClass:
    methods: dict[str, Function]
    publishes: tuple[str, ...]
    delegate: str | None = None  # the field that has the members which the class lacks


# Each role as a method that its members have, and the defaults that they get.
_roles: dict[str, dict[str, Function]] = {}
# By class: what a delegated method, given its name, does to its first argument.
_converters: dict[type, Callable[[str], Function]] = {}
# The methods that describe what another method returns.
_describing: dict[str, str] = {}


def state_class(cls: type) -> StateClass | None:
    return getattr(cls, "_banditlab_state", None)


def define_role(required: str, defaults: dict[str, Function]) -> None:
    """Give these kernels, as methods, to each state that defines `required` but lacks them."""
    _roles[required] = defaults


def convert_delegated(cls: type, converter: Callable[[str], Function]) -> None:
    """Pass the first argument of each delegated call through `converter(name)(self, argument)`."""
    _converters[cls] = converter


def define_descriptions(described: str, names: tuple[str, ...]) -> None:
    """A state inherits these methods only if its `described` gives its delegate's answer."""
    _describing.update(dict.fromkeys(names, described))


def inherits(known: StateClass, name: str) -> bool:
    """Whether a member that a state lacks is looked for in its delegate."""
    own = known.methods.get(described := _describing.get(name, ""))
    if not known.delegate or own is None or (own.__module__ or "").startswith("banditlab."):
        return bool(known.delegate)
    return only_returns_call(own, known.delegate, described)


def default_method(known: StateClass, name: str) -> Function | None:
    roles = (defaults for required, defaults in _roles.items() if required in known.methods)
    return next((defaults[name] for defaults in roles if name in defaults), None)


def has_method(state: Any, name: str) -> bool:
    """Whether a compiled state, or one that it delegates to, defines this method."""
    known = state_class(type(state))
    if known is None or name in known.methods:
        return known is not None
    return bool(known.delegate) and has_method(getattr(state, str(known.delegate)), name)


def check_delegate(state: Any) -> None:
    known = state_class(type(state))
    if known and known.delegate and not state_class(type(getattr(state, known.delegate))):
        raise TypeError(
            f"{type(state).__name__} delegates to {known.delegate}, which must then hold a "
            "@bl.state: make it with bl.restartable(policy, problem)"
        )


def inherited_member(state: Any, name: str) -> Any:
    """Every state's `__getattr__`, so that plain Python finds what compiled code finds."""
    known = state_class(type(state))
    if known and not name.startswith("_"):
        if inherits(known, name) and hasattr(inner := getattr(state, str(known.delegate)), name):
            member, converter = getattr(inner, name), _converters.get(type(state))
            if not (converter and callable(member)):
                return member
            convert = functools.partial(converter(name), state)
            return lambda *args: member(*map(convert, args[:1]), *args[1:])
        if default := default_method(known, name):
            return functools.partial(default, state)
    raise AttributeError(f"{type(state).__name__} has no field or method {name!r}")


def keep_field(state: Any, name: str, value: Any) -> None:
    """Every state's `__setattr__`. After `self.V += x`, Python assigns the array to its field."""
    if not (hasattr(state, name) and getattr(state, name) is value):
        raise AttributeError(
            f"the fields of {type(state).__name__} can't be rebound: write self.{name}[:] = … "
            f"for an array, or self.{name}.value = … for a bl.Scalar or bl.Counter"
        )


def forwarder(cls: type, field: str, name: str, inner: Function) -> Function:
    """A method that calls `self.field.name`, whose function is `inner`."""
    parameters = list(inspect.signature(inner).parameters)[1:]
    convert = _converters[cls](name) if cls in _converters and parameters else None
    return _forwarder(field, name, tuple(parameters), inner.__defaults__, convert)


@functools.cache
def _forwarder(
    field: str, name: str, parameters: tuple[str, ...], defaults: Any, convert: Function | None
) -> Function:
    # Numba needs the parameters spelled out, so the function is made from text.
    passed = [f"_convert(self, {parameters[0]})", *parameters[1:]] if convert else parameters
    title = f"{field}_{name}" + (f"_{convert.__name__}" if convert else "")
    scope: dict[str, Any] = {"__name__": __name__, "_convert": convert}
    body = f"return self.{field}.{name}({', '.join(passed)})"
    exec(f"def {title}(self, {', '.join(parameters)}): {body}", scope)
    function: Function = scope[title]
    function.__defaults__ = defaults
    return function
