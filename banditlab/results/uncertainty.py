"""How well a mean over replicates is known."""

from typing import Any

import numpy as np

from banditlab.compiler.decorators import Array


def mean_and_error(values: Array) -> tuple[Any, Any]:
    """The mean over the first axis, and its standard error: NaN for a single replicate."""
    mean, n = values.mean(axis=0), len(values)
    return mean, values.std(axis=0, ddof=1) / np.sqrt(n) if n > 1 else mean * np.nan
