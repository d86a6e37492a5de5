"""The search behind `bl.tune` and the scorecard: which values to try, and how each trial did."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from banditlab.base import checks
from banditlab.base.arrays import Array
from banditlab.base.checks import shown
from banditlab.experiments.evaluator import Evaluator, derived_seed
from banditlab.experiments.job import Played, Request
from banditlab.experiments.random_scenario import AnyScenario, RandomScenario, changed, example
from banditlab.experiments.scenario import Scenario, values_played
from banditlab.experiments.search_space import SearchSpace, stages
from banditlab.experiments.tuned import AS_DRAWN, Trial, best_of
from banditlab.policies.multi_armed.uniform import Uniform
from banditlab.results.kinds import NAMES

_TRIALS_TOGETHER = 12  # in one run, where they share the work of drawing each round


class _Candidate(NamedTuple):
    label: str
    values: dict[str, Any]
    point: Array | None  # None for the policy as given
    outcomes: dict[Any, Played | Exception]  # by scenario


_Entry = tuple[Any, _Candidate]  # a scenario's name, and who plays it


def _with_candidates(
    candidates: list[tuple[str, dict[str, Any], bool]], scenario: Scenario
) -> Scenario:
    """The scenario with these policies alone, labelled so that an error names the trial."""
    policies = {}
    for label, values, as_given in candidates:
        policy, name = scenario.policies[label], f"{label} with {values}"
        while name in policies:  # large arrays may read alike
            name += "′"
        policies[name] = policy if as_given else policy.replace(values)
    return scenario.replace(policies=policies)


def _played_uniformly(scenario: Scenario) -> Scenario:
    return scenario.replace(policies=Uniform())


class Tuner:
    """`scenarios` has each scenario by name, with the request on which trials play it.

    `by_score` weighs them by the regret of uniform play. Without it there must be just one.
    """

    def __init__(
        self,
        scenarios: Mapping[Any, tuple[AnyScenario, Request]],
        parameters: Any,
        evaluator: Evaluator,
        *,
        by_score: bool,
    ) -> None:
        if not isinstance(parameters, Mapping) or not parameters:
            raise TypeError(
                "parameters must map labels to what is to be tuned, as in "
                f"{{'D-LinUCB': {{'gamma': (0.9, 0.999)}}}}, not {shown(parameters)}"
            )
        self._scenarios, self._evaluator, self._by_score = scenarios, evaluator, by_score
        for scenario, request in scenarios.values():
            policies, seed = example(scenario, request.seed).policies, request.seed
            self.spaces = {
                label: SearchSpace(
                    label,
                    policies[checks.choice("each label", label, policies)],
                    own,
                    derived_seed(seed, "values"),
                )
                for label, own in parameters.items()
            }
        self._units = dict.fromkeys(scenarios, 1.0)  # what each scenario's regrets are divided by
        self._candidates: list[_Candidate] = []

    def search(
        self, trials: int, played: Callable[[], object], *, must_finish: bool = True
    ) -> None:
        """Half of the trials cover each space evenly, and the rest close in on its best.

        `played()` is called for each trial in each scenario. If a label's trials all fail,
        `must_finish` raises the first error.
        """
        if self._by_score:
            self._measure_uniform_play()
        new = self._as_given()
        for count, reach in stages(trials):
            for label, so_far in self.trials().items():
                space = self.spaces[label]
                placed = [one for one in so_far if one.point is not None and not one.error]
                centre = best_of(placed).point if placed else None
                if reach is None or centre is None:
                    points = space.spread(count)
                else:
                    points = space.near(centre, reach, count)
                new += [_Candidate(label, space.values(point), point, {}) for point in points]
            self._candidates += new
            self._play(new, played)
            if must_finish:
                self.check_some_finished()
            new = []

    def trials(self) -> dict[str, list[Trial]]:
        """Each label's finished trials, in order. The first is the policy as given."""
        return {label: self._as_trials(label, self._finished(label)) for label in self.spaces}

    def probe(self, label: str, each: list[dict[str, Any]]) -> list[Trial]:
        """How other values would have done. They don't count among the trials."""
        candidates = [_Candidate(label, values, np.zeros(0), {}) for values in each]
        self._play(candidates, lambda: None)
        return self._as_trials(label, candidates)

    def check_some_finished(self) -> None:
        for label, trials in self.trials().items():
            if error := best_of(trials).error:
                error.add_note(f"Every trial of {label!r} failed. This is the first one's error.")
                raise error

    def drop_failing_winners(self, request: Request) -> bool:
        """Count as failed the best trials that fail on this request. Returns whether any did."""
        entries: list[_Entry] = []
        for label, trials in self.trials().items():
            best = best_of(trials)
            winner = next(one for one in self._finished(label) if one.values is best.values)
            entries += [(k, winner) for k, x in winner.outcomes.items() if isinstance(x, Played)]
        failed = []

        def take(entry: _Entry, outcome: Played | Exception) -> None:
            if isinstance(outcome, Exception):
                entry[1].outcomes[entry[0]] = outcome
                failed.append(entry)

        alone = [[entry] for entry in entries]
        self._evaluator.play_together(alone, lambda one: (self._build(one)[0], request), take)
        return bool(failed)

    def _finished(self, label: str) -> list[_Candidate]:
        own = [one for one in self._candidates if one.label == label]
        finished = [one for one in own if len(one.outcomes) == len(self._scenarios)]
        return finished if finished and finished[0].point is None else []

    def _as_trials(self, label: str, candidates: list[_Candidate]) -> list[Trial]:
        """A scenario in which no values work says nothing about them, and is left out."""
        own = self._finished(label)
        names = [k for k in self._scenarios if any(isinstance(x.outcomes[k], Played) for x in own)]
        return [self._trial(one, names or list(self._scenarios)) for one in candidates]

    def _trial(self, candidate: _Candidate, names: list[Any]) -> Trial:
        _, values, point, outcomes = candidate
        played = {k: one for k in names if isinstance(one := outcomes[k], Played)}
        shares = {name: one.finals[0, 0] / self._units[name] for name, one in played.items()}
        scores = {name: float(x.mean()) for name, x in shares.items()} if self._by_score else None
        for name in names:
            if isinstance(error := outcomes[name], Exception):
                return Trial(values, np.full(1, np.nan), point, error=error, scores=scores)
        common = np.mean([one.common_error / self._units[name] for name, one in played.items()])
        regrets = np.mean(list(shares.values()), axis=0)
        return Trial(values, regrets, point, float(common), scores=scores)

    def _measure_uniform_play(self) -> None:
        def build(names: Sequence[Any]) -> tuple[AnyScenario, Request]:
            scenario, request = self._scenarios[names[0]]
            return changed(scenario, _played_uniformly), request

        outcomes: dict[Any, Played | Exception] = {}
        self._evaluator.play_together([[k] for k in self._scenarios], build, outcomes.__setitem__)
        for name, (_, request) in self._scenarios.items():
            if isinstance(outcome := outcomes[name], Exception):
                outcome.add_note(f"This is uniform play in scenario {name!r}.")
                raise outcome
            self._units[name] = unit = float(outcome.finals.mean())
            if not unit > 0:
                raise ValueError(
                    f"scenario {name!r} has no scores, since uniform play's mean "
                    f"{NAMES[request.kinds[0]]} is {unit:.3g} there: leave it out"
                )

    def _as_given(self) -> list[_Candidate]:
        each: list[Scenario] = []
        for scenario, request in self._scenarios.values():
            if isinstance(scenario, RandomScenario):
                each += (scenario.instance(r, seed=request.seed) for r in range(request.replicates))
            else:
                each.append(scenario)
        candidates = []
        for label, space in self.spaces.items():
            values, given = {}, [values_played(one, label, space.dimensions) for one in each]
            for name in space.dimensions:
                first, *others = (one[name] for one in given)
                values[name] = first if all(np.array_equal(first, x) for x in others) else AS_DRAWN
            space.is_new(values)
            candidates.append(_Candidate(label, values, None, {}))
        return candidates

    def _build(self, group: Sequence[_Entry]) -> tuple[AnyScenario, Request]:
        scenario, request = self._scenarios[group[0][0]]
        changes = [(one.label, one.values, one.point is None) for _, one in group]
        return changed(scenario, functools.partial(_with_candidates, changes)), request

    def _play(self, candidates: list[_Candidate], played: Callable[[], object]) -> None:
        def take(entry: _Entry, outcome: Played | Exception) -> None:
            name, candidate = entry
            candidate.outcomes[name] = outcome
            played()

        # An executor's workers need many pieces, which several scenarios already are.
        size = 1 if self._evaluator.has_executor and not self._by_score else _TRIALS_TOGETHER
        groups = [
            [(name, one) for one in candidates[first : first + size]]
            for first in range(0, len(candidates), size)
            for name in self._scenarios
        ]
        self._evaluator.play_together(groups, self._build, take)
