"""What the theorems promise: regret bounds, confidence levels and tunings."""

from banditlab.theory.applicable_bounds import overlays
from banditlab.theory.both_worlds import ftrl_lc_bound
from banditlab.theory.confidence import confidence_level
from banditlab.theory.design import optimal_design
from banditlab.theory.growth import growth_rate
from banditlab.theory.least_regret import lower_bound
from banditlab.theory.overlay import Overlay
from banditlab.theory.stochastic import linucb_bound, ucb_bound, ucb_gap_free_bound
from banditlab.theory.tuning import tuned_gamma, tuned_window

__all__ = [
    "Overlay",
    "confidence_level",
    "ftrl_lc_bound",
    "growth_rate",
    "linucb_bound",
    "lower_bound",
    "optimal_design",
    "overlays",
    "tuned_gamma",
    "tuned_window",
    "ucb_bound",
    "ucb_gap_free_bound",
]
