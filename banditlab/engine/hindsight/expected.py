"""The expected regret of the best fixed map, where the scenes are not finitely many.

It is E_x[min_a Σ_s gap_s(x, a)], in closed form or on nodes, with its standard error. A run does
nothing for it: when it is asked for, the dealt parameters are worked out again from the events.
They are cut into pieces that depend on the events alone, so the value at a round depends neither on
the stepping nor on the other rounds.
"""

import bisect
import dataclasses
import functools
import itertools
import math
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from banditlab.base.arrays import Array, Integers
from banditlab.engine.hindsight.nodes import GROUPS, Block, blocks, node_count
from banditlab.engine.parameter_path import ParameterPath, Segment
from banditlab.engine.settings import Settings
from banditlab.envs.events import Event, Follow
from banditlab.problem.contexts import ContextLaw
from banditlab.results.missing import UnknownHindsight
from banditlab.results.uncertainty import mean_and_error

_MOVING_WORDS = 1 << 17
_STEADY_SHARE = 1 / 32  # of θ's length: a steady move this short counts as two parameters
_MOST_REMEMBERED = 1 << 13


@dataclasses.dataclass(frozen=True)
class NotedParameter:
    """What a run noted of its true parameter."""

    theta: Array  # in its last round
    variation: float
    followed: tuple[dict[str, Array], ...] = ()  # as in `Progress`
    recorded: Mapping[int, Array] = dataclasses.field(default_factory=dict)  # θ at some rounds

    @functools.cached_property
    def _columns(self) -> list[Array]:
        return [np.concatenate([part[k][0] for part in self.followed]) for k in ("round", "theta")]

    def thetas(self, t: int, n: int) -> Array | None:
        """What the user's code gave for the n rounds after t, if all were noted."""
        if not self.followed:
            return None
        first, stop = self._columns[0].searchsorted([t, t + n], side="right")
        return self._columns[1][first:stop] if stop - first == n else None

    def check(self, t: int, thetas: Array) -> None:
        """Refuse what the user's code now gives for the rounds after t, if the run met other θ."""
        for round_, theta in enumerate(thetas, t + 1):
            if round_ in self.recorded and not _same(theta, self.recorded[round_]):
                raise UnknownHindsight

    def check_end(self, path: ParameterPath) -> None:
        """Refuse a path, worked out again to the last round, that is not the one played."""
        if not (_same(path.theta, self.theta) and _same(path.variation, self.variation)):
            raise UnknownHindsight


def _same(found: Any, noted: Any) -> bool:
    """Equal but for another platform's rounding."""
    return bool(np.abs(found - noted).max() <= 1e-9 * np.abs(noted).max() + 1e-12)


class _Sum(NamedTuple):
    """A sum over the rounds up to the end of a piece."""

    path: ParameterPath
    total: Any = 0
    further: tuple[tuple[float, bytes], ...] = ()  # some phases of the next piece
    further_total: Any = 0  # with those


def _phases(segment: Segment, rounds: int) -> Iterator[tuple[float, bytes]]:
    """The dealt parameters that stand for a segment's first rounds, and how many each serves."""
    dealt = segment.dealt[:rounds] + 0.0  # never −0, whose bytes differ
    if len(dealt) == 1:
        yield rounds, dealt.tobytes()
        return
    steps = np.linalg.norm(np.diff(dealt.reshape(len(dealt), -1), axis=0), axis=1)
    moved, size = np.linalg.norm(dealt[-1] - dealt[0]), np.linalg.norm(dealt[0])
    if 0 < steps.max() * len(steps) <= min(1.1 * moved, len(steps) * _STEADY_SHARE * size):
        for part in np.array_split(dealt, min(len(dealt), math.ceil(moved / size / _STEADY_SHARE))):
            # Gauss's rule: two points with the part's mean and spread.
            n, mean = len(part), part.mean(axis=0)
            spread = (part[-1] - part[0]) * math.sqrt((n + 1) / (12 * max(n - 1, 1)))
            yield n / 2, (mean - spread).tobytes()
            yield n / 2, (mean + spread).tobytes()
        return
    for start, stop in itertools.pairwise([0, *(np.flatnonzero(steps) + 1).tolist(), rounds]):
        yield stop - start, dealt[start].tobytes()


class ExpectedComparator:
    """With `keeps_nodes`, later rounds cost only the work since the last round asked for.

    Where the contexts shift, it counts `only` the rounds under one law.
    """

    def __init__(
        self,
        settings: Settings,
        events: tuple[Event, ...],
        *,
        keeps_nodes: bool = False,
        only: ContextLaw | None = None,
    ) -> None:
        self._settings, self._env, self._only = settings, settings.env, only
        self.events, self._keeps_nodes = events, keeps_nodes
        first = self._env.parameter(self._env.theta)
        self._start = _Sum(ParameterPath(first, seed=settings.path_seed))
        self._regrets: dict[int, Any] = {}
        self._sums: dict[int, _Sum] = {}  # of the gaps by the number of nodes; at 0, of the phases
        self._nodes: dict[int, Block] = {}
        self._lock = threading.RLock()

    def with_events(self, events: tuple[Event, ...]) -> "ExpectedComparator":
        """One for other events, which keeps what was found for the rounds before they differ."""
        pairs = itertools.zip_longest(self.events, events)
        differing = next((pair for pair in pairs if pair[0] is not pair[1]), ())
        since = min((event.at for event in differing if event), default=math.inf)
        twin = ExpectedComparator(self._settings, events, keeps_nodes=self._keeps_nodes)
        with self._lock:
            twin._regrets = {t: value for t, value in self._regrets.items() if t <= since}
            twin._sums = {n: kept for n, kept in self._sums.items() if kept.path.t < since}
            twin._nodes, twin._lock = self._nodes, self._lock
        return twin

    def regrets(self, rounds: Integers, played: NotedParameter) -> Array:
        """Rounds × 2: the regret after each, and its standard error. The last was played last."""
        with self._lock:
            wanted = rounds.tolist()
            if len(self._regrets) > _MOST_REMEMBERED:
                self._regrets = {t: self._regrets[t] for t in wanted if t in self._regrets}
            if missing := [t for t in wanted if t not in self._regrets]:
                self._regrets |= self._compute(missing, wanted[-1], played)
            return np.array([self._regrets[t] for t in wanted])

    def _compute(self, rounds: list[int], last: int, played: NotedParameter) -> dict[int, Any]:
        _, first = next(_phases(self.piece(self._start.path, 1, played)[0], 1))
        # On to the last round, where alone the whole path can be checked.
        through = rounds if rounds[-1] == last else [*rounds, last]
        counts = list(self._totals(0, through, played, lambda n, theta: n and theta != first))
        try:
            played.check_end(counts[-1][2])
        except UnknownHindsight:
            self._sums = {}
            raise
        env, drawn = self._env.with_contexts(self._only), self._settings.variety.missing_arms
        env_state = env.start() if self._only else self._settings.env_state
        by_nodes: dict[int, list[int]] = {}
        for t, changed, _ in counts[: len(rounds)]:
            if changed:  # until then, the best map has no regret
                by_nodes.setdefault(node_count(env, t, changed, drawn=drawn), []).append(t)
        # The regret, and then how far each group of nodes is from it.
        regrets = {t: np.zeros(1 + GROUPS) for t in rounds}
        for n, chosen in by_nodes.items():
            if n in self._nodes:
                count, each = 1, iter([self._nodes[n]])
            else:
                count, each = blocks(env, env_state, n, drawn=drawn)
            key = n if self._keeps_nodes and count == 1 else None
            self._sums = {k: kept for k, kept in self._sums.items() if k in (0, key)}
            for block in each:
                self._nodes = {n: block} if key else {}
                for t, sums, _ in self._totals(key, chosen, played, self._weighted_gaps(block)):
                    least = block.least(sums)
                    regrets[t] += np.append(least[0], (least[1:] - least[0]) / block.gain)
        return {t: (found[0], mean_and_error(found[1:])[1]) for t, found in regrets.items()}

    def _counted(self, segment: Segment, rounds: int) -> Iterable[tuple[float, bytes]]:
        if self._only and self._only != (segment.contexts or self._env.context_law):
            return [(0, segment.dealt[0].tobytes())]
        return _phases(segment, rounds)

    def _weighted_gaps(self, block: Block) -> Callable[[float, bytes], Array]:
        @functools.lru_cache(maxsize=2)  # adversaries often switch between two parameters
        def gaps(theta: bytes) -> Array:
            return block.gaps(np.frombuffer(theta).reshape(np.shape(self._env.theta)))

        return lambda rounds, theta: rounds * gaps(theta)

    def _totals(
        self,
        key: int | None,
        rounds: list[int],
        played: NotedParameter,
        term: Callable[[float, bytes], Any],
    ) -> Iterator[tuple[int, Any, ParameterPath]]:
        """For each round t: t, Σ term(rounds, θ) over the phases up to t, and its piece's end.

        With a `key` it goes on from the last call that had that key.
        """
        done = self._start if key is None else self._sums.get(key, self._start)
        done = done if done.path.t < rounds[0] else self._start
        segment, path = self.piece(done.path, rounds[-1], played)
        for t in rounds:
            while True:
                *phases, last = self._counted(segment, min(t, path.t) - done.path.t)
                skipped = len(done.further)
                if not skipped or tuple(phases[:skipped]) != done.further:
                    skipped, done = 0, done._replace(further_total=done.total)
                total = sum(itertools.starmap(term, phases[skipped:]), done.further_total)
                if t <= path.t:  # a later round takes this piece up again
                    done = _Sum(done.path, done.total, tuple(phases), total)
                    break
                done = _Sum(path, total + term(*last))
                segment, path = self.piece(path, rounds[-1], played)
            yield t, total + term(*last), path
        if key is not None:
            self._sums[key] = done

    def piece(
        self, path: ParameterPath, t: int, played: NotedParameter
    ) -> tuple[Segment, ParameterPath]:
        """The rounds up to the next event, or about 2√t of a motion; but none after round t."""
        first = bisect.bisect_left(self.events, path.t, key=lambda event: event.at)
        stop = bisect.bisect_right(self.events, path.t, key=lambda event: event.at)
        path = path.after(self._env, self.events[first:stop])
        most = min(t, self.events[stop].at if stop < len(self.events) else t) - path.t
        if path.motion is not None:
            most = min(most, 1 + min(2 * math.isqrt(path.t), _MOVING_WORDS // path.theta.size))
        if not path.follows_users_code:
            return path.advance(self._env, most)
        if (thetas := played.thetas(path.t, most)) is None:
            segment, after = path.advance(self._env, most)
            played.check(path.t, segment.true)
            return segment, after
        noted = dataclasses.replace(path, motion=Follow(path.t, thetas))
        segment, after = noted.advance(self._env, most)
        return segment, dataclasses.replace(after, motion=path.motion)
