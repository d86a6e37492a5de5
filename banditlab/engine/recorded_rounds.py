"""Which rounds are recorded.

The grid at round t depends only on t and on the events before it, and as t grows it only ever drops
earlier rounds. So a run may forget as it goes, and ends the same however it was stepped.
"""

from collections.abc import Sequence

import numpy as np

from banditlab.base.arrays import Integers

_MOST_EVEN = 500
MOST_ROUNDS = 4000  # in any default grid
TYPICAL_ROUNDS = 1000


def _offsets(*leading: int) -> Integers:
    values = {step * 10**power // 10 for step in leading for power in range(18)}
    return np.array(sorted({0, *values}))


# After the start and the latest events the rounds lie close; after older events, less so.
_FINE = _offsets(10, 12, 15, 20, 25, 30, 40, 50, 60, 80)
_BY_AGE = [_FINE] * 4 + [_offsets(10, 20, 30, 50)] * 12 + [_offsets(10, 30)] * 32
LATEST_EVENTS = len(_BY_AGE)  # only these and the first one shape the grid


def _stride(t: int) -> int:
    """1, 2, 10, 20, 100, …: each divides the next."""
    stride = 1
    while t > _MOST_EVEN * stride:
        stride *= 2 if str(stride)[0] == "1" else 5
    return stride


def default_grid(t: int, event_rounds: Sequence[int]) -> Integers:
    anchors = sorted({0, *(at for at in event_rounds if at < t)})
    ends = [*anchors[1:], t]
    parts = [np.arange(0, t, _stride(t)), _FINE[: _FINE.searchsorted(ends[0])], np.array([t])]
    for offsets, anchor, end in zip(_BY_AGE, anchors[:0:-1], ends[::-1], strict=False):
        parts.append(anchor + offsets[: offsets.searchsorted(end - anchor)])
    rounds = np.sort(np.concatenate(parts))
    return rounds[1:][rounds[1:] > rounds[:-1]]


def default_marks(start: int, stop: int, latest_event: int) -> Integers:
    """The rounds after `start` in the grid at `stop`, given that no event lies between."""
    stride = _stride(stop)
    close = _FINE[slice(*_FINE.searchsorted([start + 1 - latest_event, stop - latest_event]))]
    even = range(start + stride - start % stride, stop, stride)
    return np.array(sorted({*even, *(latest_event + close).tolist(), stop}))


def named_marks(start: int, stop: int, record: Integers) -> Integers:
    """The named rounds after `start` and before `stop`, and `stop` itself."""
    return np.append(record[slice(*record.searchsorted([start + 1, stop]))], stop)


def thinned(rounds: Integers, points: int, event_rounds: Sequence[int]) -> Integers:
    """The positions of about `points` rounds that draw well, on linear and on log axes."""
    if len(rounds) <= points:
        return np.arange(len(rounds))
    by_round = rounds.searchsorted(np.linspace(0, rounds[-1], points // 2 + 1))
    by_density = np.linspace(0, len(rounds) - 1, points // 3 + 2).astype(np.int64)
    corners = np.array(event_rounds[-(points // 8 + 1) :], np.int64)
    wanted = [by_round, by_density, *rounds.searchsorted([corners, corners + 1])]
    return np.unique(np.minimum(np.concatenate(wanted), len(rounds) - 1))
