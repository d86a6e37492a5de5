"""The best fixed map of a run with missing arms, shifted contexts or `scene.t`.

The map may look at all that a round shows, the arms on offer included (Neu and Valko 2014). Two
built-in continuous laws of contexts have no context in common, nor has one with a finite law, but
for a set of probability 0. So each has a best map of its own, and their regrets add up.
"""

import functools
import math
import threading
from collections.abc import Sequence

import numpy as np

from banditlab.base.arrays import Array, Integers
from banditlab.engine.hindsight.expected import ExpectedComparator, NotedParameter
from banditlab.engine.hindsight.redrawn import MOST_TOTALS, RedrawnComparator, cells_of
from banditlab.engine.settings import Settings
from banditlab.envs.events import Event, ShiftContexts
from banditlab.problem.contexts import Ball, Box, ContextLaw, Sphere
from banditlab.results.missing import UnknownHindsight

_MOST_REMEMBERED = 1 << 13


def is_irregular(settings: Settings, events: Sequence[Event], t: int) -> bool:
    """Whether the first t rounds need this comparator."""
    shifts = any(isinstance(event, ShiftContexts) and event.at < t for event in events)
    return shifts or not settings.variety.is_plain


class IrregularComparator:
    """`events` are those that have happened. With `goes_on` it keeps its work for later rounds."""

    def __init__(self, settings: Settings, events: tuple[Event, ...], *, goes_on: bool) -> None:
        self._settings, self.events, self._goes_on = settings, events, goes_on
        self._known: dict[int, tuple[Array, float]] = {}
        self._lock = threading.Lock()

    def regrets(self, rounds: Integers, played: NotedParameter, moved: bool) -> tuple[Array, Array]:
        """Replicates × rounds, and the standard error that all replicates share at each round.

        The last round was played last. `moved` tells whether the dealt parameter has changed.
        """
        if not (moved or self._settings.variety.timed_means):  # the best map plays the best arms
            return np.zeros((self._settings.replicates, len(rounds))), np.zeros(len(rounds))
        with self._lock:
            wanted = rounds.tolist()
            if len(self._known) > _MOST_REMEMBERED:
                self._known = {t: self._known[t] for t in wanted if t in self._known}
            if missing := [t for t in wanted if t not in self._known]:
                self._compute(sorted({*missing, wanted[-1]}), played)
            values, errors = zip(*(self._known[t] for t in wanted), strict=True)
            return np.array(values).T, np.array(errors)

    def _compute(self, rounds: list[int], played: NotedParameter) -> None:
        redrawn, expected = self._parts
        values, errors = np.zeros((len(rounds), self._settings.replicates)), np.zeros(len(rounds))
        if redrawn:
            pieces = ExpectedComparator(self._settings, self.events)
            values, path = redrawn.regrets(rounds, lambda path, t: pieces.piece(path, t, played))
            played.check_end(path)
        for part in expected:
            found = part.regrets(np.array(rounds), played)
            values, errors = values + found[:, :1], errors + found[:, 1]
        self._known |= zip(rounds, zip(values, errors.tolist(), strict=True), strict=True)

    @functools.cached_property
    def _parts(self) -> tuple[RedrawnComparator | None, list[ExpectedComparator]]:
        settings, env, variety = self._settings, self._settings.env, self._settings.variety
        if (variety.timed_draw and env.kind != "arms") or (variety.timed and not env.n_scenes):
            raise UnknownHindsight(
                "its environment reads scene.t, so what a scene is worth changes with the round, "
                "and no scene is known to come again"
            )
        expected = functools.partial(
            ExpectedComparator, settings, self.events, keeps_nodes=self._goes_on
        )
        laws = self._laws()
        if not laws and not env.n_scenes:
            return None, [expected()]
        continuous = [law for law in laws if law.support is None]
        if len(laws) > 1 and not all(map(_stands_apart, continuous)):
            raise UnknownHindsight("it is not known how far its laws of contexts overlap")
        parts = [expected(only=law) for law in continuous]
        if laws and laws == continuous:
            return None, parts
        cells = cells_of(settings, [law for law in laws if law.support is not None])
        if cells.size * env.n_arms > MOST_TOTALS:
            raise UnknownHindsight(
                f"its scenes and its sets of arms on offer combine in at least "
                f"10^{int(math.log10(cells.size))} ways, too many to find the best arm for each"
            )
        return RedrawnComparator(settings, cells, goes_on=self._goes_on), parts

    def _laws(self) -> list[ContextLaw]:
        """The distinct laws of contexts that have been in force; none if there was no shift."""
        by_round = {one.at: one.contexts for one in self.events if isinstance(one, ShiftContexts)}
        laws: list[ContextLaw] = []
        for law in ({0: self._settings.env.context_law} | by_round).values() if by_round else ():
            laws += [law] if law and law not in laws else []
        return laws


def _stands_apart(law: ContextLaw) -> bool:
    return type(law) in (Box, Sphere, Ball) and law.dim > 1
