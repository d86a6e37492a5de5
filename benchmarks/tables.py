"""Markdown tables."""

from collections.abc import Iterable, Sequence

import numpy as np


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def ratio(value: float) -> str:
    return f"{value:,.0f}×" if value >= 20 else f"{value:.1f}×"


def number(value: float, digits: int = 0) -> str:
    return f"{value:,.{digits}f}".replace("-", "−")


def mean_and_error(values: np.ndarray, digits: int = 0) -> str:
    error = values.std(ddof=1) / np.sqrt(len(values))
    return f"{number(values.mean(), digits)} ± {number(error, digits)}"
