"""Coverage and mean width of the 95% intervals on logs of clicks, uniform and not."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from banditlab.data import DataWarning, evaluate, read_log, replay
from benchmarks.tables import table

LOGS, ROWS, ARMS = 400, 2000, 5


class Mean:
    def fit(self, x, y):
        self.mean = y.mean()

    def predict(self, x):
        return np.full(len(x), self.mean)


class FirstArm:
    def select(self, turn):
        return 0

    def update(self, turn, arm, reward):
        pass


def intervals(rate, rng):
    frame = pd.DataFrame({"arm": rng.integers(ARMS, size=ROWS), "reward": rng.random(ROWS) < rate})
    log = read_log(frame, propensity=1 / ARMS)
    fixed, replayed = evaluate(log, np.eye(ARMS)[0], Mean()), replay(log, FirstArm())
    return np.vstack([fixed.to_numpy()[:, 1:], replayed.to_numpy()[:, 1:3]])


def niche(rng, share, chance, arms=2, rate=0.2, usual=0.9):
    """Arm 0 has the probability `chance` in a `share` of the rows, and four times the clicks."""
    inside = rng.random(ROWS) < share
    first = np.where(inside, chance, usual)
    arm = np.where(rng.random(ROWS) < first, 0, rng.integers(1, arms, size=ROWS))
    reward = rng.random(ROWS) < np.where(inside, 4 * rate, rate)
    propensity = np.where(arm == 0, first, (1 - first) / (arms - 1))
    return {"arm": arm, "reward": reward, "propensity": propensity}, rate * (1 + 3 * share)


def softmax(rng, spread):
    """Five arms with random scores; arm 0 gets more clicks where it is less likely."""
    chances = special.softmax(spread * rng.normal(size=(ROWS, ARMS)), axis=1)
    arm = (rng.random((ROWS, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    reward = rng.random(ROWS) < 0.6 * (1 - chances[:, 0])
    return {"arm": arm, "reward": reward, "propensity": chances[np.arange(ROWS), arm]}, 0.48


UNEVEN = {
    "2 arms; 0.01 in 3% of the rows": partial(niche, share=0.03, chance=0.01),
    "2 arms; 0.0001 in 3%": partial(niche, share=0.03, chance=0.0001),
    "2 arms; 0.01 in 15%": partial(niche, share=0.15, chance=0.01),
    "2 arms; 0.01 in 3%; 1% clicks": partial(niche, share=0.03, chance=0.01, rate=0.01),
    "3 arms; 0.01 in 3%": partial(niche, share=0.03, chance=0.01, arms=3),
    "5 arms; 0.04 in half": partial(niche, share=0.5, chance=0.04, arms=5, usual=0.84),
    "5 arms; softmax of N(0, 1)": partial(softmax, spread=1),
    "5 arms; softmax of N(0, 9)": partial(softmax, spread=3),
}


def uneven_intervals(draw, rng):
    columns, truth = draw(rng)
    log = read_log(pd.DataFrame(columns))
    found = evaluate(log, np.eye(len(log.arms))[0], Mean())
    return found.loc[["ips", "snips", "dr"], ["low", "high"]].to_numpy() - truth


def _row(name, errors):
    """`errors` holds the ends of each interval in each log, less the truth."""
    low, high = np.array(errors).T
    covered, width = ((low <= 0) & (high >= 0)).mean(axis=1), (high - low).mean(axis=1)
    cells = (f"{share:.1%}, {size:.3f}" for share, size in zip(covered, width, strict=True))
    return [name, *cells]


def coverage():
    rng = np.random.default_rng(0)
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        uniform = [
            _row(f"{rate:.1%}", [intervals(rate, rng) - rate for _ in range(LOGS)])
            for rate in (0.004, 0.02, 0.3)
        ]
        uneven = [
            _row(name, [uneven_intervals(draw, rng) for _ in range(LOGS)])
            for name, draw in UNEVEN.items()
        ]
    first = table(["Click rate", "`ips`", "`snips`", "`dm`", "`dr`", "`replay`"], uniform)
    second = table(["Propensity of the target's arm", "`ips`", "`snips`", "`dr`"], uneven)
    return f"{first}\n\n{second}"
