"""The conditions that the lab offers. `truth.mark` is where each replicate stood at the outset."""

from typing import Any

import numpy as np


def loses_theta(state: Any, truth: Any) -> bool:
    """The mark is whether the confidence set held θ."""
    return bool(truth.mark > 0 and state.covered == 0)


def detects_change(state: Any, truth: Any) -> bool:
    """The mark is the number of detections."""
    return bool(np.sum(state.detections) > truth.mark)


def regret_passes(state: Any, truth: Any) -> bool:
    """The mark is the number to pass."""
    return bool(truth.regret > truth.mark)
