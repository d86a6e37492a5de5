"""Tuning a card's policy over all regimes, on instances that the card doesn't use."""

import numpy as np

from banditlab.experiments.search_space import Choices
from banditlab.experiments.tuned import AS_DRAWN, Trial, best_of
from banditlab.experiments.tuner import Tuner
from banditlab.scorecard.entrants import Configuration, Entrant
from banditlab.scorecard.families import Course, family
from banditlab.scorecard.referee import Referee

_PROBES = 7  # of one parameter's range, while the others stay


def note_refusals(referee: Referee, entrant: Entrant) -> None:
    """The regimes whose very description the policy refuses."""
    for regime in referee.suite.regimes:
        try:
            family(referee.suite.name, Course(regime), {entrant.label: entrant.policy}).instance(0)
        except (TypeError, ValueError) as error:
            entrant.refusals[regime] = error


def try_out(referee: Referee, entrant: Entrant) -> None:
    """A policy that fails everywhere, as by not compiling, is not tried a thousand times more."""
    errors = {}
    for regime in referee.suite.regimes:
        if regime not in entrant.refusals:
            run = Course(regime, held_out=True), Configuration(entrant, 0)
            outcome = referee.play([run], 1, referee.held_out_seed("tuning"))[run]
            if not isinstance(outcome, Exception):
                return
            errors[regime] = outcome
    entrant.refusals |= errors


def tune(referee: Referee, entrant: Entrant, parts: float, *, probing: bool = True) -> None:
    """Give it its configurations; and, if `probing`, its sensitivity to each parameter."""
    effort, label = referee.effort, entrant.label
    regimes = [regime for regime in referee.suite.regimes if regime not in entrant.refusals]
    step = referee.stage(parts, effort.trials * len(regimes))
    if not (entrant.ranges and regimes):
        return
    options = {label: entrant.policy}, effort.tuning_instances, referee.held_out_seed("tuning")
    jobs = {name: referee.job(Course(name, None, held_out=True), *options) for name in regimes}
    tuner = Tuner(jobs, {label: entrant.ranges}, referee.evaluator, by_score=True)
    tuner.search(effort.trials, step, must_finish=False)
    trials = tuner.trials()[label]
    entrant.adopt(trials)
    entrant.ends = list(tuner.spaces[label].ends(best_of(trials).values))
    if probing:
        entrant.sensitivity = {name: _probed(tuner, entrant, name) for name in entrant.ranges}


def _probed(tuner: Tuner, entrant: Entrant, name: str) -> list[Trial]:
    trials = tuner.trials()[entrant.label]
    if len(entrant.ranges) == 1:
        return [
            one for one in trials if not (one.values[name] is None or one.values[name] is AS_DRAWN)
        ]
    dimension = tuner.spaces[entrant.label].dimensions[name]
    count = min(len(dimension.options), 2 * _PROBES) if isinstance(dimension, Choices) else _PROBES
    others = entrant.values[0]
    probes = [others | {name: dimension.value(x)} for x in np.linspace(0, 1, count).tolist()]
    chosen = [best_of(trials)] if others else []
    return [*tuner.probe(entrant.label, probes), *chosen]
