"""A policy's state and its last rounds, as HTML tables."""

import html
import math
import reprlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from banditlab.engine.last_rounds import PlayedRound
from banditlab.engine.observers.state_fields import Fields, leaves
from banditlab.widgets.text import shorten, span

_MOST_FIELDS, _MOST_ROWS, _MOST_COLUMNS, _MOST_NAMED = 200, 6, 8, 2


def _table(heads: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    """`heads` are text, and the cells of `rows` are HTML."""
    head = "".join(f"<th>{html.escape(text)}</th>" for text in heads)
    body = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    return f"<table><tr>{head}</tr>{body}</table>"


def _text(value: Any) -> str:
    if isinstance(value, bool | np.bool_ | int | np.integer):
        return str(value)
    return f"{value + 0.0:.5g}"


def _numbers(value: Any) -> Any:
    """It as an array, or None if it is no number or array of numbers."""
    if isinstance(value, list | tuple) and not all(
        isinstance(x, int | float | np.number) for x in value
    ):
        return None
    if isinstance(value, list | tuple | int | float | np.generic | np.ndarray):
        return array if (array := np.asarray(value)).dtype.kind in "biuf" else None
    return None


def _entry(value: Any, changed: bool) -> str:
    kinds = ["bl-changed"] * bool(changed) + ["bl-error"] * (not math.isfinite(value))
    return span(_text(value), " ".join(kinds))


def _grid(array: Any, changed: Any) -> str:
    """The first rows and columns, with the changed entries marked."""
    if not array.size:
        return span("empty", "bl-quiet")
    width = array.shape[-1] if array.ndim else 1
    rows, marks = (x.reshape(-1, width)[:_MOST_ROWS, :_MOST_COLUMNS] for x in (array, changed))
    entries = "".join(map(_entry, rows.flat, marks.flat))
    grid = f'<div class="bl-grid" style="--bl-columns: {rows.shape[1]}">{entries}</div>'
    if rows.size == array.size and array.ndim <= 2:
        return grid
    shape = " × ".join(map(str, array.shape))
    return grid + span(f"of {shape}, from {_text(array.min())} to {_text(array.max())}", "bl-quiet")


def _change(now: Any, before: Any, changed: Any) -> str:
    places = [tuple(place) for place in np.argwhere(changed)[: _MOST_NAMED + 1].tolist()]
    if len(places) > _MOST_NAMED:
        largest = np.abs(now[changed].astype(float) - before[changed]).max()
        return f"{changed.sum():,} entries, by up to {_text(largest)}"
    changes = []
    for at in places:
        old, new = _text(before[at]), _text(now[at])
        words = f"{old} → {new}" if old != new else f"{float(now[at] - before[at]):+.2g}"
        changes.append(f"{list(at)} {words}" if at else words)
    return ", ".join(changes)


def _row(path: str, value: Any, earlier: Any) -> tuple[str, str, str]:
    now, before = _numbers(value), _numbers(earlier)
    if now is None:
        text, old = (shorten(reprlib.repr(x), 120) for x in (value, earlier))
        return span(path), span(text), span("" if text == old else f"was {old}")
    if before is None or before.shape != now.shape:
        old = reprlib.repr(earlier) if before is None else f"of shape {before.shape}"
        return span(path), _grid(now, np.zeros(now.shape, bool)), span(f"was {old}")
    changed = np.asarray((now != before) & ((now == now) | (before == before)))
    with np.errstate(all="ignore"):
        return span(path), _grid(now, changed), span(_change(now, before, changed))


def state_table(title: str, state: Fields, before: Fields | None, step: str) -> str:
    """A row for each field. `before` is the state before the rounds named by `step`, if known."""
    fields = list(leaves(state))
    earlier = dict(fields if before is None else leaves(before))
    rows = [_row(path, value, earlier.get(path)) for path, value in fields[:_MOST_FIELDS]]
    if (more := len(fields) - _MOST_FIELDS) > 0:
        rows.append((span(f"and {more:,} more: see sim.state", "bl-quiet"), "", ""))
    heads = "field", "value" + f", and what {step} changed" * (before is not None)
    cells = ((path, f'{value}<div class="bl-quiet">{change}</div>') for path, value, change in rows)
    return span(title, "bl-title") + _table(heads, cells)


def rounds_table(rounds: Iterable[PlayedRound], losses: bool, delay: object) -> str:
    """The latest round first."""
    rows = [
        (
            f"{t:,}",
            str(arm),
            f"{seen:.4g}",
            span(f"{lie:+.4g}" * bool(lie), "bl-error"),
            f"{gap:.3g}",
        )
        for t, arm, seen, lie, gap in reversed(list(rounds))
    ]
    heads = "round", "arm", "loss" if losses else "reward", "lie in it", "dynamic regret"
    late = span("The policy gets each after its delay.", "bl-quiet") if delay else ""
    return span("The last rounds", "bl-title") + _table(heads, rows) + late
