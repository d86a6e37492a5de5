"""Warnings that point to the user's own line."""

import inspect
import warnings


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line of the user's code that led here."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_back and frame.f_globals.get("__name__", "").startswith("banditlab."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
