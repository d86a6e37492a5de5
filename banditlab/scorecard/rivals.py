"""Each suite's rivals, with the ranges over which they are tuned.

`make rivals` tunes and attacks them as a card does the user's policy, and writes `shipped/`.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

from banditlab import policies as p
from banditlab.policies.policy import Policy
from banditlab.scorecard.entrants import Entrant

SHIPPED = Path(__file__).parent / "shipped"
BASELINE = "Uniform"


class Rival(NamedTuple):
    policy: Policy
    ranges: dict[str, Any]
    by_default: bool = True  # the others play if they are named, or with rivals="all"


_SCALE = (0.01, 3.0)
_FACTOR = (0.03, 10.0)  # of a scale whose default is already practical
_PROBING = (0.01, 3.0)
_DISCOUNT = (0.95, 0.9999)
_WINDOW = (50, 5000)

RIVALS: dict[str, dict[str, Rival]] = {
    "arms-1": {
        "UCB": Rival(p.UCB(), {"alpha": (0.01, 10.0)}),
        "KL-UCB": Rival(p.KLUCB(), {"c": (0.0, 5.0)}),
        "Thompson": Rival(p.ThompsonSampling(), {}),
        "EXP3": Rival(p.EXP3(), {"eta": (0.001, 0.5)}),
        "Tsallis-INF": Rival(p.TsallisINF(), {"reduced_variance": [False, True]}),
        "D-UCB": Rival(p.DiscountedUCB(), {"gamma": _DISCOUNT, "xi": (0.001, 1.0)}),
        "SW-UCB": Rival(p.SlidingWindowUCB(), {"window": _WINDOW, "xi": (0.003, 3.0)}),
        "GLR-klUCB": Rival(p.GLRKLUCB(), {"exploration": _PROBING, "restart": ["global", "local"]}),
        "DAL(UCB)": Rival(
            p.DetectAndRestart(p.UCB()), {"policy.alpha": (0.01, 10.0), "sigma": (0.1, 2.0)}
        ),
        "Greedy": Rival(p.Greedy(), {}, False),
        "ε-greedy": Rival(p.EpsilonGreedy(), {"epsilon": (0.003, 0.5)}, False),
        "ETC": Rival(p.ExploreThenCommit(), {"pulls": (2, 300)}, False),
        "IMED": Rival(p.IMED(), {}, False),
        "M-UCB": Rival(
            p.MUCB(), {"window": [20, 50, 100, 200, 400, 800], "exploration": _PROBING}, False
        ),
        "CUSUM-UCB": Rival(p.CUSUMUCB(), {"warmup": (10, 500), "exploration": _PROBING}, False),
    },
    "linear-1": {
        "LinUCB": Rival(p.LinUCB(), {"scale": _SCALE}),
        "LinTS": Rival(p.LinTS(), {"scale": _FACTOR}),
        "D-LinUCB": Rival(p.DLinUCB(), {"gamma": _DISCOUNT, "scale": _SCALE}),
        "SW-LinUCB": Rival(p.SWLinUCB(), {"window": _WINDOW, "scale": _SCALE}),
        "CW-OFUL": Rival(p.CWOFUL(), {"budget": (1.0, 1000.0), "scale": _SCALE}),
        "LinTsallis-INF": Rival(p.LinTsallisINF(), {"scale": (0.1, 10.0)}),
        "Phased elimination": Rival(
            p.PhasedElimination(), {"budget": (0.1, 100.0), "scale": _FACTOR}
        ),
        "DAL(LinUCB)": Rival(
            p.DetectAndRestart(p.LinUCB()), {"policy.scale": _SCALE, "sigma": (0.1, 2.0)}
        ),
        "Hvt-UCB": Rival(p.HvtUCB(), {"scale": _FACTOR}),
        "LinGreedy": Rival(p.LinGreedy(), {"reg": (0.01, 1000.0)}, False),
        "SquareCB": Rival(p.SquareCB(), {"gamma": (0.3, 300.0)}, False),
        "LB-WeightUCB": Rival(p.LBWeightUCB(), {"gamma": _DISCOUNT, "scale": _SCALE}, False),
        "dLinUCB": Rival(p.DynamicLinUCB(), {"window": (20, 2000), "scale": _SCALE}, False),
        "RestartUCB": Rival(
            p.Restart(p.LinUCB()), {"every": _WINDOW, "policy.scale": _SCALE}, False
        ),
        "BOB": Rival(p.BanditOverBandit(), {"block": (50, 2500)}, False),
        "LogisticUCB": Rival(p.LogisticUCB(), {"scale": _SCALE}, False),
        "OFUL-MLogB": Rival(p.OFULMLogB(), {"scale": _FACTOR}, False),
    },
    "contextual-1": {
        "LinUCB": Rival(p.PerArm(p.LinUCB()), {"policy.scale": _SCALE}),
        "LinTS": Rival(p.PerArm(p.LinTS()), {"policy.scale": _FACTOR}),
        "SquareCB": Rival(p.PerArm(p.SquareCB()), {"policy.gamma": (0.3, 300.0)}),
        "SW-LinUCB": Rival(
            p.PerArm(p.SWLinUCB()), {"policy.window": _WINDOW, "policy.scale": _SCALE}
        ),
        "CW-OFUL": Rival(
            p.PerArm(p.CWOFUL()), {"policy.budget": (1.0, 1000.0), "policy.scale": _SCALE}
        ),
        "FTRL-LC": Rival(p.FTRLLC(), {"c1": (0.03, 10.0)}),
        "RobustLinEXP3": Rival(p.RobustLinEXP3(), {"eta": (0.001, 0.5), "gamma": (0.003, 0.5)}),
        "RealLinEXP3": Rival(p.RealLinEXP3(), {"eta": (0.001, 0.5), "gamma": (0.003, 0.5)}, False),
        "Tsallis-INF": Rival(p.ContextualTsallisINF(), {"c_eta": (0.1, 10.0)}, False),
        "MWU-LC": Rival(p.MWULC(), {"predictor": [True, False]}, False),
        "The stack": Rival(p.BestOfBothWorlds(), {"c1": (0.3, 300.0)}, False),
        "DAL(LinUCB)": Rival(
            p.DetectAndRestart(p.PerArm(p.LinUCB())),
            {"policy.policy.scale": _SCALE, "sigma": (0.1, 2.0)},
        ),
        "Hvt-UCB": Rival(p.PerArm(p.HvtUCB()), {"policy.scale": _FACTOR}, False),
    },
}


def untuned(suite: str) -> dict[str, Entrant]:
    return {name: Entrant(name, one.policy, one.ranges) for name, one in RIVALS[suite].items()}


def shipped(suite: str) -> dict[str, Entrant]:
    """All of a suite's rivals, with their tuning and the worst attacks on them."""
    documents, entrants = _read(f"{suite}.json"), untuned(suite)
    for name, entrant in entrants.items():
        entrant.is_rival = True
        entrant.restore(documents[name])
    return entrants


def lower_bounds(suite: str, regime: str) -> list[float]:
    """`bl.theory.lower_bound` of each instance. To find them all would take a card some seconds."""
    return list(_read("lower-bounds.json")[suite][regime])


def _read(name: str) -> Any:
    return json.loads((SHIPPED / name).read_text("utf-8"))
