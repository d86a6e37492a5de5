"""How fast to forget, for a variation budget B = Σ‖θ_s − θ_{s+1}‖₂ over T rounds.

"russac" is the rule of Russac, Vernade and Cappé (2019), whose proof of T^(2/3) regret has a gap.
"wang" is that of Wang, Zhao and Zhou (2023), which forgets sooner and aims at T^(3/4).
"""

import math
from typing import Literal

from banditlab.base import checks

Rule = Literal["russac", "wang"]


def _checked(budget: float, dim: int, horizon: int, rule: Rule) -> tuple[float, int, int]:
    checks.choice("rule", rule, ("russac", "wang"))
    d, T = checks.count("dim", dim), checks.count("horizon", horizon)
    return checks.non_negative("budget", budget), d, T


def _russac_memory(B: float, d: int, T: int) -> float:
    return math.pow(d * T / B, 2 / 3) if B else math.inf


def tuned_gamma(budget: float, dim: int, horizon: int, *, rule: Rule = "russac") -> float:
    """The discount of `DLinUCB` or `LBWeightUCB`.

    It is 1 − (B/(dT))^(2/3), or with `rule="wang"` 1 − max(1/T, √(B/(dT))).
    """
    B, d, T = _checked(budget, dim, horizon, rule)
    forgetting = (
        max(1 / T, math.sqrt(B / (d * T))) if rule == "wang" else 1 / _russac_memory(B, d, T)
    )
    if forgetting >= 1:
        raise ValueError(
            f"budget={budget:g} is at least dim × horizon, or the horizon is one round, so that no "
            "discount can follow θ: give a smaller budget, or a longer horizon"
        )
    return 1 - forgetting


def tuned_window(budget: float, dim: int, horizon: int, *, rule: Rule = "russac") -> int:
    """The window of `SWLinUCB` or the period of `Restart`, at most T.

    It is ⌈(dT/B)^(2/3)⌉, or with `rule="wang"` ⌈d^¼ √(T/(1 + B))⌉.
    """
    B, d, T = _checked(budget, dim, horizon, rule)
    memory = d**0.25 * math.sqrt(T / (1 + B)) if rule == "wang" else _russac_memory(B, d, T)
    return math.ceil(min(memory, T))
