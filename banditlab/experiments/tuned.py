"""What tuning returns: the best values, a fresh result, and the table of what was tried."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from banditlab.base.arrays import Array
from banditlab.base.checks import flag
from banditlab.experiments.failures import Failure
from banditlab.experiments.random_scenario import AnyScenario, changed
from banditlab.experiments.scenario import Scenario
from banditlab.figures import latex
from banditlab.results.kinds import NAMES, RegretKind
from banditlab.results.result import Result
from banditlab.results.uncertainty import mean_and_error

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ("policy", "trial", "mean", "se", "chosen")
AS_DRAWN = "as drawn"  # stands for a given value that differs between random instances


class Trial(NamedTuple):
    values: dict[str, Any]
    regrets: Array  # final, for each replicate; NaN if it failed
    point: Array | None = None  # in the search space; None for the policy as given
    common_error: float = 0.0
    error: Exception | None = None


def best_of(trials: list[Trial]) -> Trial:
    """The earliest of those with the least mean regret, and a failed one only if all failed."""
    return min(trials, key=lambda trial: math.inf if trial.error else trial.regrets.mean())


def _with_values(changes: Mapping[str, Mapping[str, Any]], scenario: Scenario) -> Scenario:
    policies = scenario.policies.items()
    return scenario.replace(
        policies={
            k: policy.replace(changes[k]) if k in changes else policy for k, policy in policies
        }
    )


class Tuned:
    """`best` has each tuned policy's values by name, and `scenario` has the tuned policies.

    `kind` is the regret that was tuned for, and `failures` lists the trials that gave none.
    """

    # Pickles from before release 0.3.0 have neither.
    kind: RegretKind | None = None
    failures: tuple[Failure, ...] = ()

    def __init__(
        self,
        scenario: AnyScenario,
        searched: dict[str, dict[str, str]],
        trials: dict[str, list[Trial]],
        report: dict[str, Any],
        kind: RegretKind,
    ) -> None:
        self._searched, self._report, self.kind = searched, report, kind
        self.failures = tuple(
            Failure(
                {"policy": label} | {_column(k): v for k, v in trial.values.items()}, trial.error
            )
            for label, own in trials.items()
            for trial in own
            if trial.error
        )
        self._trials = {k: own for k, own in trials.items() if own and not best_of(own).error}
        chosen = {label: best_of(own) for label, own in self._trials.items()}
        self.best = {
            label: {name: value for name, value in trial.values.items() if value is not AS_DRAWN}
            for label, trial in chosen.items()
        }
        changes = {k: trial.values for k, trial in chosen.items() if trial.point is not None}
        self.scenario = changed(scenario, functools.partial(_with_values, changes))

    @functools.cached_property
    def result(self) -> Result:
        """All the scenario's policies, on replicates that the tuning never saw."""
        return self.scenario.run(**self._report)

    def to_frame(self) -> pd.DataFrame:
        """A row for each trial: its values, and its regret on the replicates used for tuning."""
        import pandas as pd

        rows = []
        for label, trials in self._trials.items():
            best = best_of(trials)
            for number, trial in enumerate(trials, 1):
                values = {_column(name): value for name, value in trial.values.items()}
                outcome = (
                    label,
                    number,
                    *mean_and_error(trial.regrets, trial.common_error),
                    trial is best,
                )
                rows.append(values | dict(zip(_COLUMNS, outcome, strict=True)))
        names = {_column(name): None for own in self._searched.values() for name in own}
        columns = pd.Index([*_COLUMNS[:2], *names, *_COLUMNS[2:]], name=self._regret)
        return pd.DataFrame(rows, columns=columns)

    def summary(self) -> pd.DataFrame:
        """A row for each policy and parameter: what was searched, how hard, and what was chosen."""
        import pandas as pd

        columns = ["policy", "parameter", "searched", "trials", "given", "chosen"]
        return pd.DataFrame(
            self._overview(), columns=pd.Index(columns, name=self._regret), dtype=object
        )

    def to_latex(self, *, every_trial: bool = False) -> str:
        """The summary as a booktabs table, or else every trial, with the chosen ones starred."""
        if not flag("every_trial", every_trial):
            rows = [[latex.escape(str(cell)) for cell in row] for row in self._overview()]
            columns = [
                "Policy",
                "Parameter",
                "Searched",
                "Trials",
                "Given",
                f"Chosen by {self._regret}",
            ]
            return latex.tabular(columns, rows, "lllrrr")
        digits, rows = latex.decimals(self.to_frame()["se"].tolist()), []
        for label, trials in self._trials.items():
            best = best_of(trials)
            for number, trial in enumerate(trials, 1):
                values = ", ".join(f"{name} = {value}" for name, value in trial.values.items())
                texts = label, f"{'*' * (trial is best)}{number}", values
                numbers = (
                    latex.number(x, digits)
                    for x in mean_and_error(trial.regrets, trial.common_error)
                )
                rows.append([*map(latex.escape, texts), *numbers])
        return latex.tabular(
            ["Policy", "Trial", "Values", f"Mean {self._regret}", "Std. error"], rows, "lrlrr"
        )

    @property
    def _regret(self) -> str:
        return NAMES[self.kind] if self.kind else "regret tuned for"

    def _overview(self) -> list[tuple[Any, ...]]:
        return [
            (label, name, searched, len(own), own[0].values[name], best_of(own).values[name])
            for label, own in self._trials.items()
            for name, searched in self._searched[label].items()
        ]

    def __repr__(self) -> str:
        return f"<Tuned {self.best}, by {self._regret}>"


def _column(name: str) -> str:
    return f"{name} (parameter)" if name in _COLUMNS else name
