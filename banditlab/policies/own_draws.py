"""Seeding what a user's policy or attacker draws without its turn: in `start`, and in play."""

from collections.abc import Callable
from typing import Any

from banditlab.compiler.arena import Layout, PythonObject, walk
from banditlab.compiler.reach import Reach
from banditlab.own_code.generators import OuterGenerators, Tag, bits_of, generators_in, reseed
from banditlab.own_code.kept_code import KeptCode
from banditlab.own_code.seeded import seeded
from banditlab.problem.description import holds_users_code


class Starts(list[Any]):
    """First states: one for all replicates; or one each, if they are `drawn` at random."""

    drawn = False
    code: KeptCode | None = None  # of the user's, to start from again

    def of(self, replicate: int) -> "Starts":
        """Those of a run of this replicate alone."""
        alone = Starts([self[replicate if len(self) > 1 else 0]])
        alone.drawn, alone.code = self.drawn, self.code
        return alone


def started(owner: Any, start: Callable[[], Any], tag: Tag, replicates: range) -> Starts:
    """What `start()` gives. `owner` is the description whose code it runs."""
    if not holds_users_code(owner):
        return Starts([start()])
    outer = OuterGenerators(owner)
    starts = Starts()
    for replicate in replicates:
        first, drew = seeded(("start", *tag, replicate), outer, start)
        starts.append(first)
        starts.drawn |= drew
        if not starts.drawn:
            break
    return starts


def keeping_code(owner: Any, start: Callable[[Any], Starts], earlier: Starts | None) -> Starts:
    """What `start(owner)` gives, on the code of `earlier`, or else on the code as it now stands.

    Either way their plain Python keeps that code.
    """
    if not holds_users_code(owner):
        return start(owner)
    if code := earlier.code if earlier else None:
        code.look_at_compiled_code()
    code = code or KeptCode(owner)
    starts = start(code.in_force(owner))
    starts.code = code
    for part in walk([first.states if isinstance(first, Layout) else first for first in starts]):
        if isinstance(part, PythonObject):
            part.code = code
    return starts


def outer_generators(holder: PythonObject) -> OuterGenerators:
    outer: OuterGenerators | None = holder.notes.get("outer")
    if outer is None or not outer.is_current():
        outer = holder.notes["outer"] = OuterGenerators(holder.initial, holder.value)
    return outer


def seed_held(holder: PythonObject, tag: Tag) -> bool:
    """Seed the generators and agents that this copy holds, which then go on from call to call.

    Returns whether it has any.
    """
    outer = set(map(id, outer_generators(holder).by_name.values()))
    parts = list(Reach(holder.value, through_code=False))
    found = generators_in(parts).values()
    held = [generator for generator in found if id(generator) not in outer]
    for k, generator in enumerate(held):
        reseed(generator, ("held", *tag, k))
    agents = [part for _, part in parts if hasattr(type(part), "_take_seed")]
    for k, agent in enumerate(agents):
        agent._take_seed(int.from_bytes(bits_of(("agent", *tag, k))[:8]))  # noqa: SLF001, RUF100
    return bool(held or agents)
