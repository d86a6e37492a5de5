"""The run's state in a file. It only spares a replay, so a file opens without it.

Compiled code trusts its state, so only that of a file which this user signed is read. The tag
covers the run's description, the layout, and the code of both the library and the user; if
anything differs, the state is not used.
"""

import inspect
import json
import sys
from itertools import chain
from typing import Any

import numpy as np

from banditlab.compiler.arena import Layout, Snapshot, walk
from banditlab.compiler.user_code import fingerprint
from banditlab.engine.attacks.attack import AttackSnapshot
from banditlab.engine.parameter_path import ParameterPath
from banditlab.engine.timeline import Checkpoint, Progress, RecordedRound, RunTimeline
from banditlab.envs.events import Event, adaptive
from banditlab.results.files import Decoder
from banditlab.storage.codec import Encoder


def whole_layout(timeline: RunTimeline) -> Layout:
    """The run's states, and those of all its attackers."""
    attacks = [timeline.settings.attack_layout(one).states for one in adaptive(timeline.events)]
    return Layout([*timeline.compiled_run.arena.layout.states, *chain(*attacks)])


def _code_in(layout: Layout) -> list[Any]:
    """The classes and functions in play, which a cell may have defined anew since."""
    classes = dict.fromkeys(type(part) for part in walk(layout.states) if isinstance(part, tuple))
    return [*classes, *filter(inspect.isfunction, walk(layout.states))]


def fit(layout: Layout, *described: object) -> str | None:
    """Equal for two runs only if a snapshot of one serves the other; None if that is unknown.

    It covers the layout, the code of the library and the user, and what else is `described`.
    """
    try:
        return fingerprint((layout.fingerprint(), sys.byteorder, _code_in(layout), described))
    except Exception:  # whatever pickling a user's object may raise
        return None


def tag(timeline: RunTimeline, document: dict[str, Any]) -> str | None:
    """The `fit` of a file's snapshot. No file holds a state that has Python objects."""
    layout, settings = whole_layout(timeline), timeline.settings
    encode = Encoder(keep=lambda array: "")
    encode([settings.env, settings.policies, timeline.events])
    text = json.dumps([document[part] for part in ("run", "simulation", "state", "sha256")])
    metrics = settings.metric_code.items()
    return None if layout.python_objects else fit(layout, text, encode.own, *metrics)


def capture(timeline: RunTimeline, encode: Encoder) -> Any:
    if whole_layout(timeline).python_objects or not timeline.t:
        return None
    now, places = timeline.now, {id(event): k for k, event in enumerate(timeline.events)}
    path = vars(now.path)
    labels = now.history[0] if now.history else ()
    parts = {
        "memory": timeline.compiled_run.arena.memory.copy(),
        "path": {k: v for k, v in path.items() if not isinstance(v, Event)},
        "events": {k: places[id(v)] for k, v in path.items() if isinstance(v, Event)},
        "rows": [np.array(column) for column in zip(*timeline.rows(), strict=True)],
        "history": {k: np.concatenate([part[k] for part in now.history], axis=1) for k in labels},
    }
    if attack := timeline.compiled_run.attack:
        parts["attack"] = [places[id(attack.event)], attack.arena.memory.copy()]
    if ledger := timeline.compiled_run.ledger:
        parts["ledger"] = ledger.arena.memory.copy()
    return encode(parts)


def restore(timeline: RunTimeline, state: Any, decode: Decoder) -> None:
    parts = decode(state)
    events = {name: timeline.events[place] for name, place in parts["events"].items()}
    path = ParameterPath(**parts["path"], **events)
    path.theta.flags.writeable = False
    columns = (column.tolist() if column.ndim == 1 else column for column in parts["rows"])
    history = (parts["history"],) if parts["history"] else ()
    progress = Progress(path, tuple(map(RecordedRound, *columns)), history=history)
    attack = None
    if "attack" in parts:
        place, memory = parts["attack"]
        attack = AttackSnapshot(adaptive([timeline.events[place]])[0], Snapshot(memory, []))
    ledger = Snapshot(parts["ledger"], []) if "ledger" in parts else None
    timeline.restore(Checkpoint(progress, Snapshot(parts["memory"], []), attack, ledger))
    timeline.checkpoints = [*timeline.checkpoints, timeline.checkpoint()]
