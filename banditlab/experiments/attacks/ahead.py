"""The worst attack on the rounds ahead of a running simulation, for the lab."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError

import numpy as np

from banditlab.base import checks
from banditlab.base.arrays import Array
from banditlab.base.warn import warn
from banditlab.compiler.errors import KernelError
from banditlab.engine.playing import play_to
from banditlab.engine.readout import read_out
from banditlab.engine.settings import Settings
from banditlab.engine.timeline import RunTimeline
from banditlab.experiments.attacks.search import Search, families_in_turn
from banditlab.experiments.attacks.window import Events, Window
from banditlab.results.kinds import RegretKind, checked_kind
from banditlab.simulation.simulation import Simulation

_EVALUATIONS = 300  # someone is waiting


def worst_ahead(
    sim: Simulation,
    label: str,
    budget: float,
    rounds: int,
    *,
    kind: RegretKind = "regret",
    family: str = "oblivious",
    evaluations: int = _EVALUATIONS,
    progress: Callable[[int, int], object] = lambda done, total: None,
    stop: threading.Event | None = None,
) -> Events:
    """The events, from round `sim.t` on, that most raise a policy's regret `rounds` rounds later.

    It works on a fork, so any thread may call it while `sim` plays on. The search plays the run's
    own code and events on other replicates: it never sees the draws that `sim` will meet.
    Once `stop` is set it returns the best so far. No events means that nothing did harm.
    """
    sim = sim.fork()
    checks.choice("policy", label, sim.policies)
    checked_kind(kind)
    budget, evaluations = (
        checks.positive("budget", budget),
        checks.count("evaluations", evaluations),
    )
    end = sim.t + checks.count("rounds", rounds)
    if sim.finished:
        raise ValueError(
            f"the simulation has reached its horizon, round {sim.t:,}: rewind it first"
        )
    end = min(end, sim.horizon or end)
    window = Window(sim.env, sim.events, sim.t, end, sim.seed, _spent_against(sim, label))
    families = families_in_turn(family, window, kind)
    settings = sim.settings.varied(
        metrics=(),
        policies={label: sim.policies[label]},
        record=np.array([window.end]),
        traces=(),
        history=False,
    )
    done = 0

    def tried(count: int) -> None:
        nonlocal done
        done += count
        progress(done, len(families) * evaluations)

    play = _Continuations(settings, window, kind, stop or threading.Event())
    search = Search(families[0], budget, play, sim.seed, tried)
    with contextlib.suppress(CancelledError):
        search.run(evaluations)
        for attacks in families[1:]:
            search = Search(attacks, budget, play, sim.seed, tried, search.best.events)
            search.run(evaluations)
    if errors := play.errors:
        warn(
            f"{len(errors)} of the attacks were passed over, as the run failed: {errors[0]}",
            RuntimeWarning,
        )
    return search.best.events


def _spent_against(sim: Simulation, label: str) -> Events:
    """The attack under way, if it has used its budget against this policy in every replicate."""
    run = sim.timeline.compiled_run
    if run.attack is None:
        return ()
    spent, budget = run.arena.view(run.pipelines[label].attack.spent), run.attack.event.budget
    return (run.attack.event,) if np.allclose(spent, budget, rtol=1e-9, atol=0) else ()


class _Continuations:
    """Plays attacks from the window's start. The rounds before it are played once for each seed."""

    def __init__(
        self, settings: Settings, window: Window, kind: RegretKind, stop: threading.Event
    ) -> None:
        self._settings, self._window, self._kind, self._stop = settings, window, kind, stop
        self._timeline: RunTimeline | None = None
        self.errors: list[str] = []

    def __call__(self, attacks: Sequence[Events], replicates: int, seed: int) -> Array:
        timeline = self._timeline
        if timeline is None or timeline.settings.seed != seed:
            settings = self._settings.varied(replicates=replicates, seed=seed)
            timeline = self._timeline = RunTimeline(settings, self._window.own)
            timeline.keeps_checkpoints = False
            play_to(timeline, self._window.start, stopped=self._stop.is_set)
            timeline.checkpoints = [*timeline.checkpoints, timeline.checkpoint()]
        return np.array([self._final(timeline, attack) for attack in attacks])

    def _final(self, timeline: RunTimeline, attack: Events) -> Array:
        for event in attack:
            timeline.add(event, lambda visited: None)
        (label,) = self._settings.policies
        try:
            play_to(timeline, self._window.end, stopped=self._stop.is_set)
            regrets = read_out(timeline).final(label, self._kind)
        except KernelError as error:
            if not attack:
                raise
            self.errors.append(str(error))
            regrets = np.full(timeline.settings.replicates, np.nan)
        timeline.seek(self._window.start)
        for event in attack:
            timeline.remove(event, lambda visited: None)
        return regrets
