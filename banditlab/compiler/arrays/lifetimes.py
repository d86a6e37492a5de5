"""Which arrays may lie on the stack: those that are gone before their memory is used again."""

from collections.abc import Iterator
from typing import Any

from numba import types
from numba.core import analysis, ir

# Values of these types neither point into an array nor can be made to.
_UNRELATED = (
    types.Number,
    types.Boolean,
    types.NoneType,
    types.SliceType,
    types.EllipsisType,
    types.Function,
    types.DTypeSpec,
    types.StringLiteral,
)


def _is_unrelated(kind: Any) -> bool:
    if isinstance(kind, types.BaseTuple):
        return all(map(_is_unrelated, kind))
    return isinstance(kind, _UNRELATED)


def _is_fixed(kind: Any) -> bool:
    """Whether a value of this type can't take in an array once it is made, as a list can."""
    if isinstance(kind, types.BaseTuple):
        return all(map(_is_fixed, kind))
    if isinstance(kind, types.BoundFunction):
        return _is_fixed(kind.this)
    return _is_unrelated(kind) or isinstance(kind, types.Array) or getattr(kind, "is_fixed", False)


class Lifetimes:
    """`fresh` holds the statements whose result shares no memory with their arguments."""

    def __init__(self, function: Any, kinds: Any, fresh: list[Any]) -> None:
        self._function, self._kinds, self._fresh = function, kinds, set(map(id, fresh))
        blocks = function.blocks
        self._statements = [
            (statement, {variable.name for variable in statement.list_vars()})
            for block in blocks.values()
            for statement in block.body
        ]
        uses = analysis.compute_use_defs(blocks)
        graph = analysis.compute_cfg_from_blocks(blocks)
        self._live = analysis.compute_live_map(graph, blocks, uses.usemap, uses.defmap)

    def _aliases(self, name: str) -> set[str] | None:
        """The variables that may point into this one's array; None if it may leave the function."""
        found, known = {name}, 0
        while known < len(found):
            known = len(found)
            for statement, names in self._statements:
                if not names & found or id(statement) in self._fresh:
                    continue
                if not isinstance(statement, ir.Assign | ir.SetItem | ir.StaticSetItem):
                    return None
                if not all(_is_fixed(self._kinds[other]) for other in names):
                    return None
                target = statement.target.name
                if isinstance(statement, ir.Assign) and not _is_unrelated(self._kinds[target]):
                    found.add(target)
        return found

    def on_stack(self) -> Iterator[Any]:
        """The fresh statements whose array may lie there."""
        for label, block in () if self._function.is_generator else self._function.blocks.items():
            for one in block.body:
                if id(one) in self._fresh and isinstance(self._kinds[one.target.name], types.Array):
                    aliases = self._aliases(one.target.name)
                    # One that is live as the block begins may hold the array of a loop's last pass.
                    if aliases is not None and not aliases & self._live[label]:
                        yield one
