"""A result's tables.

`result` is a `Result` throughout. Its module imports this one, so the type can't be named here.
"""

from typing import Any

import numpy as np
import pandas as pd

from banditlab.base.checks import Range
from banditlab.figures import latex
from banditlab.results.kinds import CURVES, title_of
from banditlab.results.uncertainty import mean_and_error


def _having(result: Any, name: str) -> list[str]:
    """The policies with this regret or metric."""
    return [k for k in result.labels if name not in result.metrics or name in result.traces(k)]


def summary(result: Any, kind: str) -> pd.DataFrame:
    labels = _having(result, kind) or result.labels  # and `final` then says what they lack
    final = pd.DataFrame({label: result.final(label, kind) for label in labels})
    common = 0.0 if kind in result.metrics else result.common_error(kind)
    rows = [mean_and_error(final[label].to_numpy(), common) for label in labels]
    table = pd.DataFrame(rows, index=labels, columns=["mean", "se"])
    for name, level in (("q05", 0.05), ("median", 0.5), ("q95", 0.95)):
        table[name] = final.quantile(level)
    return table.rename_axis(index="policy", columns=title_of(kind))


def long_table(result: Any) -> pd.DataFrame:
    levels = [result.labels, range(result.replicates), result.rounds]
    index = pd.MultiIndex.from_product(levels, names=["policy", "replicate", "round"])
    names = filter(result.has, CURVES)
    columns = {name: np.ravel(list(getattr(result, name).values())) for name in names}
    lacking = np.full((result.replicates, len(result.rounds)), np.nan)
    for name in result.metrics:
        traces = {label: result.trace(label, name) for label in _having(result, name)}
        if all(trace.ndim == 2 for trace in traces.values()):
            columns[name] = np.ravel([traces.get(label, lacking) for label in result.labels])
    return pd.DataFrame(columns, index=index).reset_index()


def latex_table(result: Any, kind: str, digits: int | None) -> str:
    table = summary(result, kind)
    if digits is None:
        digits = latex.decimals(table["se"].tolist())
    rows = dict(zip(table.index, table.to_numpy().tolist(), strict=True))
    columns = "Policy", f"Mean {title_of(kind)}", "Std. error", "5%", "Median", "95%"
    return latex.table(columns, rows, Range(0, 15, integer=True)("digits", digits))
