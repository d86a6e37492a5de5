"""Tuning policies with equal effort on the same draws, and reporting them on fresh ones."""

from collections.abc import Mapping, Sequence
from typing import Any

from banditlab.base import checks
from banditlab.base.progress import ProgressBar, keeping
from banditlab.base.warn import warn
from banditlab.experiments.evaluator import Evaluator, derived_seed
from banditlab.experiments.failures import warn_of_failures
from banditlab.experiments.job import Request
from banditlab.experiments.random_scenario import AnyScenario, checked_scenario
from banditlab.experiments.tuned import Tuned
from banditlab.experiments.tuner import Tuner
from banditlab.results.kinds import RegretKind, checked_kind


def tune(
    scenario: AnyScenario | Sequence[AnyScenario] | Mapping[str, AnyScenario],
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

    Given several scenarios, in a dict by name or a list, it finds one set of values for them all:
    that with the least mean score, where a score is the regret divided by uniform play's.
    A warning tells of any value that was chosen at an end of its range.
    """
    given, seed, kind = _checked(scenario), checks.seed(seed), checked_kind(kind)
    trials, shows = checks.count("trials", trials), checks.flag("progress", progress)
    request = Request(checks.count("replicates", replicates), derived_seed(seed, "tuning"), (kind,))
    report = {
        "replicates": checks.count("fresh_replicates", fresh_replicates),
        "seed": derived_seed(seed, "tuned policies"),
        "progress": shows,
    }
    several = given if isinstance(given, dict) else {"": given}
    evaluator = Evaluator(executor)
    tuner = Tuner(
        {name: (one, request) for name, one in several.items()},
        parameters,
        evaluator,
        by_score=isinstance(given, dict),
    )

    def outcome() -> Tuned:
        return Tuned(given, tuner.spaces, tuner.trials(), report, kind)

    with keeping(outcome, after_error=lambda tuned: tuned.best):
        with ProgressBar(trials * len(parameters) * len(several), "trials", shows) as bar:
            tuner.search(trials, bar.add)
        evaluator.warn("trials", assumptions=False)
        while True:  # a winner that fails on the fresh replicates gives way
            try:
                _ = (tuned := outcome()).result
                break
            except Exception:
                if not tuner.drop_failing_winners(Request(report["replicates"], report["seed"])):
                    raise
            tuner.check_some_finished()
    warn_of_failures(tuned.failures, f"{len(tuned.to_frame())} trials")
    _warn_of_limits(tuned)
    return tuned


def _checked(scenario: Any) -> AnyScenario | dict[Any, AnyScenario]:
    if not isinstance(scenario, Mapping | list | tuple):
        return checked_scenario("scenario", scenario)
    if not scenario:
        raise ValueError("scenario is empty: give one, or several in a dict by name")
    pairs = scenario.items() if isinstance(scenario, Mapping) else enumerate(scenario)
    return {name: checked_scenario(f"scenario[{name!r}]", one) for name, one in pairs}


def _warn_of_limits(tuned: Tuned) -> None:
    for name, best in tuned.best_for.items():
        for label in (label for label in tuned.best if label not in best):
            warn(
                f"every trial of {label!r} failed in scenario {name!r}, so it was tuned without "
                "that one. Run it there to see the error",
                RuntimeWarning,
            )
    chosen = [
        f"{name}={tuned.best[label][name]} for {label!r}"
        for label, ends in tuned.ends.items()
        for name in ends
    ]
    if chosen:
        warn(f"tuning chose the end of a range, so a wider one may do better: {', '.join(chosen)}")
