"""Tuning policies with equal effort on the same draws, and reporting them on fresh ones."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from banditlab.base import checks
from banditlab.base.arrays import Array
from banditlab.base.checks import shown
from banditlab.base.progress import ProgressBar, keeping
from banditlab.experiments.evaluator import Evaluator, derived_seed
from banditlab.experiments.failures import warn_of_failures
from banditlab.experiments.job import Played, Request
from banditlab.experiments.random_scenario import (
    AnyScenario,
    RandomScenario,
    changed,
    checked_scenario,
    example,
)
from banditlab.experiments.scenario import Scenario, values_played
from banditlab.experiments.search_space import SearchSpace, stages
from banditlab.experiments.tuned import AS_DRAWN, Trial, Tuned, best_of
from banditlab.results.kinds import RegretKind, checked_kind

_TRIALS_TOGETHER = 8  # in one run, where they share the work of drawing each round


def tune(
    scenario: AnyScenario,
    parameters: Mapping[str, Mapping[str, Any]],
    *,
    trials: int = 40,
    replicates: int = 20,
    fresh_replicates: int = 100,
    kind: RegretKind = "regret",
    seed: int | None = 0,
    executor: Any = None,
    progress: bool = True,
) -> Tuned:
    """Find, for each label in `parameters`, the values with the least mean final regret.

    A parameter's name, such as "gamma" or "policy.gamma", maps to a range (a tuple) or to choices
    (a list). Each policy gets `trials` trials on the same `replicates`, and the first is the policy
    as given. The tuned policies then play `fresh_replicates` others, for the `.result`.
    A trial that fails, there or before, is reported in a warning and in `.failures`, and the best
    of the others is chosen.
    """
    scenario, seed = checked_scenario("scenario", scenario), checks.seed(seed)
    trials, shows = checks.count("trials", trials), checks.flag("progress", progress)
    kinds = (checked_kind(kind),)
    request = Request(checks.count("replicates", replicates), derived_seed(seed, "tuning"), kinds)
    report = {
        "replicates": checks.count("fresh_replicates", fresh_replicates),
        "seed": derived_seed(seed, "tuned policies"),
        "progress": shows,
    }
    tuner = _Tuner(scenario, parameters, request, _TRIALS_TOGETHER if executor is None else 1)
    evaluator = Evaluator(executor)
    with keeping(lambda: tuner.outcome(report), after_error=lambda tuned: tuned.best):
        with ProgressBar(trials * len(parameters), "trials", shows) as bar:
            tuner.search(trials, evaluator, bar)
        evaluator.warn("trials", assumptions=False)
        tuned = tuner.reported(report, evaluator)
    warn_of_failures(tuned.failures, f"{len(tuned.to_frame())} trials")
    return tuned


class _Tuning(NamedTuple):
    label: str
    values: dict[str, Any]
    point: Array | None  # None for the policy as given


def _failed(values: dict[str, Any], point: Array | None, error: Exception) -> Trial:
    return Trial(values, np.full(1, np.nan), point, error=error)


def _with_candidates(candidates: list[_Tuning], scenario: Scenario) -> Scenario:
    """The scenario with these policies alone, labelled so that an error names the trial."""
    policies = {}
    for label, values, point in candidates:
        policy, name = scenario.policies[label], f"{label} with {values}"
        while name in policies:  # large arrays may read alike
            name += "′"
        policies[name] = policy if point is None else policy.replace(values)
    return scenario.replace(policies=policies)


class _Tuner:
    def __init__(
        self, scenario: AnyScenario, parameters: Any, request: Request, together: int
    ) -> None:
        if not isinstance(parameters, Mapping) or not parameters:
            raise TypeError(
                "parameters must map labels to what is to be tuned, as in "
                f"{{'D-LinUCB': {{'gamma': (0.9, 0.999)}}}}, not {shown(parameters)}"
            )
        self._scenario, self._request, self._together = scenario, request, together
        policies, seed = (
            example(scenario, request.seed).policies,
            derived_seed(request.seed, "values"),
        )
        self._spaces = {
            label: SearchSpace(
                label, policies[checks.choice("each label", label, policies)], own, seed
            )
            for label, own in parameters.items()
        }
        self._trials: dict[str, list[Trial]] = {label: [] for label in parameters}

    def search(self, trials: int, evaluator: Evaluator, bar: ProgressBar) -> None:
        """Half of the trials cover each space evenly, and the rest close in on its best."""
        candidates = self._as_given()
        for count, reach in stages(trials):
            for label, space in self._spaces.items():
                placed = [
                    trial
                    for trial in self._trials[label]
                    if trial.point is not None and not trial.error
                ]
                centre = best_of(placed).point if placed else None
                if reach is None or centre is None:
                    points = space.spread(count)
                else:
                    points = space.near(centre, reach, count)
                candidates += [_Tuning(label, space.values(point), point) for point in points]
            self._play(candidates, evaluator, bar)
            self._check_some_finished()
            candidates = []

    def _check_some_finished(self) -> None:
        for label, trials in self._trials.items():
            if error := best_of(trials).error:
                error.add_note(f"Every trial of {label!r} failed. This is the first one's error.")
                raise error

    def _as_given(self) -> list[_Tuning]:
        scenario, request = self._scenario, self._request
        if isinstance(scenario, RandomScenario):
            drawn = (scenario.instance(r, seed=request.seed) for r in range(request.replicates))
            each = list(drawn)
        else:
            each = [scenario]
        candidates = []
        for label, space in self._spaces.items():
            values, given = {}, [values_played(one, label, space.dimensions) for one in each]
            for name in space.dimensions:
                first, *others = (one[name] for one in given)
                values[name] = first if all(np.array_equal(first, x) for x in others) else AS_DRAWN
            space.is_new(values)
            candidates.append(_Tuning(label, values, None))
        return candidates

    def _play(self, candidates: list[_Tuning], evaluator: Evaluator, bar: ProgressBar) -> None:
        trials: dict[int, Trial] = {}
        suspects: list[range] = []

        def build(index: int) -> tuple[AnyScenario, Request]:
            change = functools.partial(_with_candidates, [candidates[k] for k in groups[index]])
            return changed(self._scenario, change), self._request

        def take(index: int, played: Played | Exception) -> None:
            group = groups[index]
            if isinstance(played, Exception) and len(group) > 1:  # each is played again, alone
                suspects.extend(range(k, k + 1) for k in group)
                return
            for row, k in enumerate(group):
                _, values, point = candidates[k]
                if isinstance(played, Exception):
                    trials[k] = _failed(values, point, played)
                else:
                    trials[k] = Trial(values, played.finals[0, row], point, played.common_error)
            bar.add(len(group))

        numbers = range(len(candidates))
        groups = [numbers[k : k + self._together] for k in numbers[:: self._together]]
        try:
            evaluator.play(len(groups), build, take)
            groups = suspects
            evaluator.play(len(groups), build, take)
        finally:  # in the candidates' order, whichever finished first
            for k in sorted(trials):
                own = self._trials[candidates[k].label]
                if own or trials[k].point is None:  # the first must be the policy as given
                    own.append(trials[k])

    def reported(self, report: dict[str, Any], evaluator: Evaluator) -> Tuned:
        """The outcome, with its result. A winner that fails on the fresh replicates gives way."""
        while True:
            tuned = self.outcome(report)
            try:
                _ = tuned.result
                return tuned
            except Exception:
                if not self._drop_failing_winners(report, evaluator):
                    raise
            self._check_some_finished()

    def _drop_failing_winners(self, report: dict[str, Any], evaluator: Evaluator) -> bool:
        winners = {label: best_of(trials) for label, trials in self._trials.items()}
        alone = [[_Tuning(label, best.values, best.point)] for label, best in winners.items()]
        scenarios = [changed(self._scenario, functools.partial(_with_candidates, x)) for x in alone]
        outcomes = evaluator.outcomes(
            scenarios, replicates=report["replicates"], seed=report["seed"], kind="regret"
        )
        for (label, best), outcome in zip(winners.items(), outcomes, strict=True):
            if isinstance(outcome, Exception):
                failed = _failed(best.values, best.point, outcome)
                self._trials[label] = [failed if x is best else x for x in self._trials[label]]
        return any(isinstance(outcome, Exception) for outcome in outcomes)

    def outcome(self, report: dict[str, Any]) -> Tuned:
        searched = {
            label: {name: str(one) for name, one in space.dimensions.items()}
            for label, space in self._spaces.items()
        }
        return Tuned(self._scenario, searched, self._trials, report, self._request.kinds[0])
