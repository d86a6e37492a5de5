"""Opening one replicate of a result as a simulation of its own."""

from collections.abc import Callable
from typing import Any

import numpy as np

from banditlab.base.warn import warn
from banditlab.engine.arguments import checked_settings
from banditlab.engine.pipeline import PolicyPipeline, check_metrics_apply
from banditlab.engine.readout import regret_columns
from banditlab.engine.recorded_rounds import default_grid
from banditlab.engine.settings import Settings
from banditlab.engine.timeline import RunTimeline
from banditlab.results.result import Result
from banditlab.simulation import supplied_code
from banditlab.simulation.simulation import Simulation
from banditlab.storage.placeholders import placeholders_in

_CODE = ("env", "policies", "attackers", "functions")
_OPTIONS = ("record", "traces", "history", "metrics")


def replay(result: Result, replicate: int, given: dict[str, Any]) -> Simulation:
    """`result` has one environment. `given` holds the keywords of `Result.replay`."""
    if unknown := [name for name in given if name not in _CODE + _OPTIONS]:
        known = ", ".join(_OPTIONS + _CODE)
        raise TypeError(f"replay has no argument {unknown[0]!r}: it takes {known}")
    code = {name: given[name] for name in _CODE if given.get(name) is not None}
    if code or any(placeholders_in([result.env, result.policies, result.events])):
        result = supplied_code.with_code(result, **code)[0]
    if needs := supplied_code.what_to_pass(result.env, result.policies, result.events):
        raise ValueError(
            "this run uses your own code, which no file holds. Pass it again, here or to bl.load: "
            f"result.replay(r, {needs})"
        )
    options = {name: given[name] for name in _OPTIONS if name in given}
    sim = Simulation.of(_settings(result, replicate, options), result.events)
    sim.subscribe(_comparison(sim, result, replicate))
    return sim


def _settings(result: Result, replicate: int, options: dict[str, Any]) -> Settings:
    metrics = dict(result.played_with.metrics) if result.played_with else None
    usual = {"record": _record(result), "traces": None, "metrics": metrics}
    settings = checked_settings(
        result.env,
        result.policies,
        replicates=1,
        seed=result.seed,
        horizon=result.horizon,
        delay=result.delay,
        threads=None,
        first_replicate=result.first_replicate + replicate,
        instance=result.instance,
        **usual | {"history": result.has_history(result.labels[0])} | options,
    )
    if result.played_with is not None:
        settings.start_as(result.played_with, replicate)
    if "metrics" in options:
        check_metrics_apply(settings)
    if "traces" in options:
        return settings
    # One replicate has room for the default traces, which the result may have gone without.
    bare = settings.varied(metrics=())
    default = [name for k in result.labels for name in PolicyPipeline(bare, k).traces]
    recorded = (name for k in result.labels for name in result.traces(k))
    further = [name for name in recorded if name not in (*default, *result.metrics)]
    return settings.varied(traces=tuple(dict.fromkeys(default + further))) if further else settings


def _record(result: Result) -> Any:
    """The `record=` that gives the result's rounds."""
    if result.played_with is not None:
        return result.played_with.record
    default = default_grid(result.t, [event.at for event in result.events])
    return None if not result.t or np.array_equal(default, result.rounds) else result.rounds


def _comparison(sim: Simulation, result: Result, replicate: int) -> Callable[[], None]:
    """A listener that warns, once, if the unchanged replay leaves the result's regrets."""
    first: RunTimeline | None = sim.timeline
    events, rounds = sim.events, {t: k for k, t in enumerate(result.rounds.tolist())}
    expected = {label: result.regret[label][replicate].copy() for label in result.labels}

    def compare() -> None:
        nonlocal first
        if first is None or sim.timeline is not first or sim.events is not events:
            return
        row = next((row for row in reversed(first.now.rows) if row.t in rounds), None)
        for label, column in regret_columns(first).items() if row else ():
            assert row
            now, then = row.words[0].view(np.float64)[column], expected[label][rounds[row.t]]
            if not np.isclose(now, then, rtol=1e-9, atol=1e-9):
                first = None
                warn(
                    f"this is not the replicate that the result holds: in round {row.t:,} {label} "
                    f"has a regret of {now:.6g}, and had {then:.6g}. Its code, something that it "
                    "reads, or the platform has changed since"
                )
                return

    return compare
