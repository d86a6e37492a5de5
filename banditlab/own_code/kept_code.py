"""Users' plain Python as it stood when a run took it, whatever a cell has defined since.

Python looks a global up at each call, so an edited helper would change a run half-way. A run notes
what its code's globals are bound to. Only once one of them is bound anew does it turn to twins: the
same functions on globals of their own, in subclasses of the user's classes. `frozen` does the like
for compiled code.
"""

import abc
import contextlib
import copy
import copyreg
import dis
import functools
import threading
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from banditlab.compiler.methods import state_class
from banditlab.compiler.reach import Reach, is_users, names_in
from banditlab.compiler.user_code import frozen

Scope = dict[str, Any]
_CachedFunction = type(functools.cache(len))  # which has no public name
_lock = threading.RLock()


class _TwinClass(abc.ABCMeta):
    """The class of twins, by which a pickle names the user's own class in their place."""


def _itself(value: Any) -> Any:
    return value


copyreg.pickle(_TwinClass, lambda twin: (_itself, (twin.__bases__[0],)))


@functools.lru_cache(maxsize=4096)
def _globals_named(code: CodeType, operation: str) -> frozenset[str]:
    own = (step.argval for step in dis.get_instructions(code) if operation in step.opname)
    inner = (_globals_named(one, operation) for one in code.co_consts if isinstance(one, CodeType))
    return frozenset(own).union(*inner)


def _is_own_function(value: Any) -> bool:
    return type(value) is FunctionType and is_users(value)


class KeptCode:
    """All of the user's code that `owner` reaches. Data that is changed in place is not kept."""

    def __init__(self, owner: Any) -> None:
        self._owner = owner  # so that its id stays its own
        reach = Reach(owner)
        functions = [part for _, part in reach if _is_own_function(part)]
        self._codes = {function: function.__code__ for function in functions}  # for %autoreload
        read, written = (
            frozenset[str]().union(*(_globals_named(f.__code__, step) for f in functions))
            for step in ("LOAD_GLOBAL", "STORE_GLOBAL")
        )
        found = {
            (id(scope), name): (scope, name, scope[name])
            for scope, name in reach.bindings
            # A module's names are also read as attributes. What the code assigns is its memory.
            if name in scope and name not in written
            if name in read or scope.get("__name__") != "__main__"
        }
        self.bindings: list[tuple[Scope, str, Any]] = list(found.values())
        self._values = {key: value for key, (_, _, value) in found.items()}
        self._modules: dict[int, ModuleType] = {}  # by the id of the scope that each stands for
        self._compiled = {
            value: frozen(value)
            for value in self._values.values()
            if isinstance(value, type) and state_class(value)
        }
        # By id, each with its original, which keeps that id its own.
        self._twins: dict[int, tuple[Any, Any]] = {id(p[0]): p for p in self._compiled.items()}
        self._changed_in_place = False

    def look_at_compiled_code(self) -> None:
        """Before a new start: it may read an array that has been written to since."""
        self._changed_in_place |= any(frozen(k) is not v for k, v in self._compiled.items())

    def is_current(self) -> bool:
        for scope, name, value in self.bindings:
            if scope.get(name) is not value:
                return False
        for function, code in self._codes.items():
            if function.__code__ is not code:
                return False
        return not self._changed_in_place

    def in_force(self, value: Any) -> Any:
        """`value`; or if the code has changed, a deep copy of it that runs the kept code."""
        if self.is_current():
            return value
        with _lock:
            shared = {id(part): part for _, part in Reach(value, through_code=False)}
            whole = [copy.deepcopy(value)]
            for _, part in list(Reach(whole, through_code=False)):
                if id(part) not in shared:
                    self._give_twins(part)
            return whole[0]

    def _give_twins(self, part: Any) -> None:
        if type(part) in (dict, list):
            for key, item in list(part.items() if type(part) is dict else enumerate(part)):
                part[key] = self._twin(item, containers=(tuple,))
        elif (kind := self._twin(type(part))) is not type(part):
            with contextlib.suppress(TypeError):  # Python doesn't let every object change its class
                object.__setattr__(part, "__class__", kind)

    def _twin(self, value: Any, containers: tuple[type, ...] = (tuple, list, dict)) -> Any:
        kind = type(value)
        if id(value) in self._twins:
            return self._twins[id(value)][1]
        if _is_own_function(value):
            return self._twin_function(value)
        if kind in (type, abc.ABCMeta) and is_users(value) and not state_class(value):
            return value if issubclass(value, BaseException) else self._twin_class(value)
        if kind in containers:
            items = list(value.values() if kind is dict else value)
            twins = [self._twin(item, (tuple,)) for item in items]
            if all(twin is item for twin, item in zip(twins, items, strict=True)):
                return value
            return dict(zip(value, twins, strict=True)) if kind is dict else kind(twins)
        return self._twin_wrapper(value)

    def _twin_wrapper(self, value: Any) -> Any:
        kind, twin = type(value), self._twin
        if kind in (staticmethod, classmethod):
            return kind(twin(value.__func__))
        if kind is MethodType:
            return MethodType(twin(value.__func__), value.__self__)
        if kind is property:
            return property(twin(value.fget), twin(value.fset), twin(value.fdel))
        if kind is functools.cached_property:
            return kind(twin(value.func))
        if kind is functools.partial:
            return kind(twin(value.func), *twin(value.args), **twin(value.keywords))
        if kind is _CachedFunction and _is_own_function(value.__wrapped__):
            return functools.lru_cache(**value.cache_parameters())(twin(value.__wrapped__))
        return value

    def _note(self, original: Any, twin: Any) -> None:
        """Before the twin is filled in, since code may refer to itself."""
        self._twins |= {id(original): (original, twin), id(twin): (twin, twin)}

    def _twin_class(self, kind: Any) -> Any:
        # With its bases' twins behind it, `super()` finds those before the bases themselves.
        bases = [twin for base in kind.__bases__ if (twin := self._twin(base)) is not base]
        if id(kind) in self._twins:  # a base's methods have named it
            return self._twins[id(kind)][1]
        names = {"__module__": kind.__module__, "__qualname__": kind.__qualname__, "__slots__": ()}
        self._note(kind, twin := _TwinClass(kind.__name__, (kind, *bases), names))
        for name, member in vars(kind).items():
            if name != "__orig_bases__" and (own := self._twin(member)) is not member:
                setattr(twin, name, own)
                if isinstance(own, functools.cached_property):
                    own.__set_name__(twin, name)
        return twin

    def _twin_function(self, function: FunctionType) -> FunctionType:
        code, scope = self._codes.get(function, function.__code__), function.__globals__
        own = [name != "__class__" and _holds_code(cell) for name, cell in _cells(function)]
        pairs = list(zip(own, function.__closure__ or (), strict=True))
        cells = tuple(CellType() if is_own else cell for is_own, cell in pairs)
        twin = FunctionType(code, vars(self._module(scope)), function.__name__, None, cells)
        self._note(function, twin)
        twin.__module__, twin.__qualname__ = function.__module__, function.__qualname__
        vars(twin).update(vars(function))
        twin.__defaults__ = self._twin(function.__defaults__)
        twin.__kwdefaults__ = self._twin(function.__kwdefaults__)
        for new, (is_own, old) in zip(cells, pairs, strict=True):
            if is_own:
                new.cell_contents = self._twin(old.cell_contents)
        self._bind(scope, names_in(code), set())
        return twin

    def _module(self, scope: Scope) -> ModuleType:
        if id(scope) not in self._modules:
            vars(self._modules.setdefault(id(scope), ModuleType("twin"))).update(scope)
        return self._modules[id(scope)]

    def _bind(self, scope: Scope, names: tuple[str, ...], seen: set[int]) -> None:
        """Give these names their kept values, here and in the user's modules that they lead to."""
        seen.add(id(scope))
        private = vars(self._module(scope))
        for name in (name for name in names if (id(scope), name) in self._values):
            value = self._values[id(scope), name]
            if isinstance(value, ModuleType) and is_users(value):
                private[name] = self._module(vars(value))
                if id(vars(value)) not in seen:
                    self._bind(vars(value), names, seen)
            else:
                private[name] = self._twin(value)


def _cells(function: FunctionType) -> list[tuple[str, CellType]]:
    return list(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def _holds_code(cell: CellType) -> bool:
    try:
        return isinstance(cell.cell_contents, FunctionType | type)
    except ValueError:  # not assigned yet
        return False
