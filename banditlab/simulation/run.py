"""A whole experiment in one call."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from banditlab.base import checks
from banditlab.base.progress import ProgressBar, keeping
from banditlab.engine.playing import play_to
from banditlab.envs.environment import Environment
from banditlab.envs.events import Event
from banditlab.results.result import Result
from banditlab.simulation.simulation import Simulation


def run(
    env: Environment,
    policies: Any,
    horizon: int,
    *,
    replicates: int = 1,
    seed: int | None = 0,
    events: Iterable[Event] = (),
    delay: Any = 0,
    threads: int | None = None,
    record: Any = None,
    traces: Iterable[str] | None = None,
    history: bool = False,
    metrics: Mapping[str, Callable[[Any, Any], Any]] | None = None,
    first_replicate: int = 0,
    instance: int = 0,
    progress: bool = True,
) -> Result:
    """Play `horizon` rounds, with a progress bar if that takes long. Options are `Simulation`'s."""
    horizon = checks.count("horizon", horizon)
    bar = ProgressBar(horizon, "rounds", progress, often_short=True)
    sim = Simulation(
        env,
        policies,
        replicates=replicates,
        seed=seed,
        horizon=horizon,
        events=events,
        delay=delay,
        threads=threads,
        record=record,
        traces=traces,
        history=history,
        metrics=metrics,
        first_replicate=first_replicate,
        instance=instance,
    )
    sim.timeline.keeps_checkpoints = False
    with keeping(sim.result, after_error=lambda result: result.t), bar:
        play_to(sim.timeline, horizon, played=bar.add)
    return sim.result()
