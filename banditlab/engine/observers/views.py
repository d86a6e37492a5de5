"""A policy's state as a compiled function sees it: the live numbers, which it can't write to."""

import collections
import functools
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from banditlab.compiler.arena import Borrowed
from banditlab.compiler.cells import Counter, Scalar
from banditlab.compiler.decorators import state
from banditlab.engine.observers.names_read import NamesRead
from banditlab.engine.observers.state_fields import PolicyFields, array_of, is_state
from banditlab.policies.published import Publication


@functools.cache
def _view_class(title: str, names: tuple[str, ...]) -> Any:
    return state(collections.namedtuple(title, names, module=__name__))


def view_of(title: str, values: dict[str, Any]) -> Any:
    """A state with these fields and no methods."""
    return _view_class(title, tuple(values))(**values)


def state_view(
    fields: PolicyFields,
    names: NamesRead,
    live: Callable[[Any], Any],
    copied: Callable[[Publication], Any],
) -> Any:
    """The fields that a function reads. Policies with like fields get one type, and share its code.

    `live` gives an array's values in all replicates, and `copied` those of what must be copied.
    """

    def value(part: Any, name: str) -> Any:
        if isinstance(array := array_of(part), np.ndarray) and array.flags.writeable:
            part = Publication([array], array.shape)
        if isinstance(part, Publication):
            first = part.parts[0]
            if len(part.parts) > 1 or id(first) in fields.negated:
                seen = Borrowed(copied(part))
            else:
                seen = Borrowed((values := live(first)).reshape(len(values), *part.shape))
            as_cell = not part.shape and name in names.as_cells
            return view_of("Cell", {"value": seen}) if as_cell else seen
        if is_state(part):
            return view(part, names.anywhere)
        if isinstance(part, list):
            return [value(item, "") for item in part if is_state(item)] or ()
        if isinstance(part, tuple):
            return tuple(_in_tuple(item, value(item, "")) for item in part)
        return part if isinstance(part, np.ndarray | np.generic | int | float) else 0

    def view(part: Any, wanted: Collection[str]) -> Any:
        _, own, inner = fields.members(part)
        found = inner | own
        return view_of("State", {k: value(found[k], k) for k in sorted(found) if k in wanted})

    return view(fields.state, names.of_state)


def _in_tuple(original: Any, seen: Any) -> Any:
    return view_of("Cell", {"value": seen}) if isinstance(original, Scalar | Counter) else seen
