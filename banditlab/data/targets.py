"""Matching a user's numbers, one for each arm or for each row and arm, to a log."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from banditlab.base.arrays import Array
from banditlab.base.checks import shown
from banditlab.data.log import Log
from banditlab.data.messages import listing


def by_arm(log: Log, given: Any, argument: str) -> Array:
    """`given` as an n × K array. What has labels is matched to the arms and rows by them."""
    n, k = len(log), len(log.arms)
    if isinstance(given, Mapping):
        keys, by_row = pd.Index(list(given), dtype=object), any(map(np.ndim, given.values()))
        given = pd.DataFrame(given) if by_row else pd.Series(list(given.values()))
        given = given.set_axis(keys, axis=given.ndim - 1)
    if isinstance(given, pd.Series | pd.DataFrame):
        values = given.to_numpy()[..., _arm_order(log, given.axes[-1], argument)]
        by_row = given.ndim == 2 and len(given) == n
        given = values[_row_order(log, given.index, argument)] if by_row else values
    try:
        array = np.array(given, dtype=np.float64, order="C", copy=None)
    except (TypeError, ValueError):
        raise TypeError(
            f"{argument} must hold numbers, {k} or {n} × {k} of them, not {shown(given)}."
            + (" For a policy that learns, use replay." if argument == "target" else "")
        ) from None
    if array.shape not in ((k,), (n, k)):
        raise ValueError(
            f"{argument} must have shape ({k},) or ({n}, {k}), not {array.shape}: one number for "
            f"each of the arms {listing(log.arms)}. If the log lacks an arm, give read_log arms=."
        )
    array = np.broadcast_to(array, (n, k))
    _refuse(log, array, ~np.isfinite(array), f"{argument} must be finite")
    return array


def _refuse(log: Log, array: Array, wrong: Any, rule: str) -> None:
    if wrong.any():
        row, arm = divmod(int(np.argmax(wrong)), len(log.arms))
        raise ValueError(
            f"{rule}, but row {row} has {array[row, arm]} for arm {shown(log.arms[arm])}."
        )


def target_probabilities(log: Log, target: Any) -> Array:
    policy = by_arm(log, target, "target")
    _refuse(log, policy, policy < 0, "target's probabilities can't be negative")
    totals = policy.sum(axis=1)
    if (wrong := np.abs(totals - 1) > 1e-5).any():
        row = int(np.argmax(wrong))
        raise ValueError(
            f"target's probabilities must sum to 1, but those of row {row} sum to "
            f"{totals[row]:.6g}. Divide them by their sum."
        )
    if log.available is None:
        return policy
    policy = policy * log.available  # as `turn.sample` would draw from it
    if not (totals := policy.sum(axis=1)).all():
        raise ValueError(
            f"target plays only arms that were missing in row {np.argmin(totals)}. Give it "
            "probabilities for each row, among the arms in log.available."
        )
    among_offered: Array = policy / totals[:, None]
    return among_offered


def _is_unlabelled(labels: "pd.Index[Any]") -> bool:
    return isinstance(labels, pd.RangeIndex) and labels.equals(pd.RangeIndex(len(labels)))


def _arm_order(log: Log, labels: "pd.Index[Any]", argument: str) -> list[int]:
    names = labels.tolist()
    if len(names) == len(log.arms) and set(names) == set(log.arms):
        return [names.index(arm) for arm in log.arms]
    texts, arm_texts = [str(name) for name in names], [str(arm) for arm in log.arms]
    if sorted(texts) == sorted(set(arm_texts)):  # a file's header spells arm 1 as "1"
        return [texts.index(text) for text in arm_texts]
    if _is_unlabelled(labels) and not {*names, *texts} & set(log.arms):
        return names
    raise ValueError(
        f"{argument} is labelled {listing(names)}, but the arms are {listing(log.arms)}. "
        "Name each arm once, or pass a plain array in that order."
    )


def _row_order(log: Log, labels: "pd.Index[Any]", argument: str) -> Any:
    """A row is known by its label in the log's source, or else by its position."""
    positions = pd.RangeIndex(len(log))
    own = positions if log.index is None else log.index
    if labels.equals(own):
        return slice(None)
    for known in (own, positions):
        if not (labels.is_unique and known.is_unique and labels.nlevels == known.nlevels):
            continue
        if ((order := labels.get_indexer(known)) >= 0).all():
            if known is own and labels.equals(positions):
                raise ValueError(
                    f"{argument}'s rows are numbered in order, but the log's were reordered, so "
                    "the numbers could be labels or positions. Give it the index of the log's "
                    "table, in that order, or pass a plain array."
                )
            return order
    raise ValueError(
        f"{argument}'s rows are labelled {listing(labels[:4])}, …, but the log's "
        f"{listing(own[:4])}, …. Label each row once, or pass a plain array in the log's order."
    )
