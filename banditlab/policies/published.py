"""Finding the quantities that a state and its inner states publish."""

import math
from typing import Any, NamedTuple

import numpy as np

from banditlab.base.arrays import Integers
from banditlab.compiler.arena import Arena, Layout
from banditlab.compiler.cells import Counter, Scalar
from banditlab.compiler.decorators import state_class
from banditlab.policies.python_policy import PythonPolicyState, published_values

# Policies see rewards. Under these names the sign is turned back where the feedback is a loss.
ESTIMATES = ("theta", "mean", "estimate")


class Publication(NamedTuple):
    """One published quantity: an array, or one array from each state of a list."""

    parts: list[Any]
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def positions(self, layout: Layout) -> Integers:
        """Where its numbers lie in a row of the arena, in words."""
        spans = [layout.offset(part) // 8 + np.arange(part.size) for part in self.parts]
        return np.concatenate(spans)

    def decode(self, name: str, words: Integers, losses: bool) -> Any:
        """Gathered words (… × size) as a new array, in the environment's convention."""
        values = words.view(self.parts[0].dtype).reshape(words.shape[:-1] + self.shape)
        return 0 - values if losses and name in ESTIMATES else values.copy()


def current_values(arena: Arena, published: dict[str, Publication], losses: bool) -> dict[str, Any]:
    """These quantities as they stand in the arena's first copy."""
    words = arena.memory[0].view(np.int64)
    return {
        name: item.decode(name, words[item.positions(arena.layout)], losses)[()]
        for name, item in published.items()
    }


def publications(state: Any) -> dict[str, Publication]:
    if isinstance(state, list):
        each = [publications(item) for item in state]
        return {
            name: Publication([p for one in each for p in one[name].parts], (len(each), *shape))
            for name, (_, shape) in (each[0] if each else {}).items()
            if all(name in one and one[name].shape == shape for one in each)
        }
    if isinstance(state, PythonPolicyState):
        named = zip(published_values(state.player.value).items(), state.outputs, strict=False)
        return {name: Publication([out.values], first.shape) for (name, first), out in named}
    found: dict[str, Publication] = {}
    known = state_class(type(state))
    for name in known.publishes if known else ():
        value = getattr(state, name)
        array = value.array if isinstance(value, Scalar | Counter) else value
        if (
            isinstance(value, list)
            or state_class(type(value))
            or (known and name == known.delegate)
        ):
            found = publications(value) | found
        elif isinstance(array, np.ndarray) and array.itemsize == 8 and array.flags.writeable:
            found[name] = Publication([array], array.shape)
        else:
            raise TypeError(
                f"{type(state).__name__} publishes {name!r}, which must then be a writable "
                "float64 or int64 array, a bl.Scalar or a bl.Counter"
            )
    return found
