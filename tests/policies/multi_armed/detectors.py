"""The change-detecting policies in plain NumPy. Each keeps every reward, and tests them anew.

`check(round)` asserts that the arm played is one that the algorithm could play, and
`learn(round, now)` takes a round's feedback after round `now`; a reward of None is a `skip`.
"""

import numpy as np
import pytest

import banditlab as bl
from tests.policies.draws import draws
from tests.policies.multi_armed.test_index_policies import kl, largest_mean
from tests.support import assert_best

K, T, BOUNDS = 3, 900, (-1.0, 1.5)
SHARED = {"exploration": 0.6, "horizon": 2000, "bounds": BOUNDS}
# The last arm is so poor that it rests for long, and later it becomes the best.
ENV = bl.envs.MultiArmed([1.1, 0.5, -0.7], noise=bl.noise.Uniform(0.3))
EVENTS = [bl.Shift(300, [-0.6, 0.5, 1.1]), bl.Shift(600, [1.1, 0.6, -0.7])]


def alpha(changes):
    return 0.6 * np.sqrt(changes * K * np.log(2000) / 2000)


class Detector:
    restarts_all = True

    def __init__(self):
        self.rewards, self.tau = [[] for _ in range(K)], np.zeros(K)
        self.detections, self.first = 0, None
        self.heard, self.unread = {}, 1
        self.read, self.tested = [[] for _ in range(K)], np.zeros(K)

    def level(self, t, arm):
        return np.log(t - self.tau[arm])

    def index(self, t):
        return np.array(
            [
                largest_mean(np.mean(x), self.level(t, arm) / len(x)) if x else np.inf
                for arm, x in enumerate(self.rewards)
            ]
        )

    def check(self, r):
        j = r.t % int(K / self.alpha())
        if 1 <= j <= K:
            self.first = r.arm if self.first is None else self.first
            assert r.arm == (self.first + j - 1) % K
        else:
            assert_best(self.index(r.t), r.arm)

    def learn(self, r, now):
        if self.counts(r):
            self.rewards[r.arm].append((r.reward + 1) / 2.5)
        self.heard[r.t] = r
        while self.unread in self.heard:
            self.test(self.heard[self.unread], now)
            self.unread += 1

    def counts(self, r):
        return r.reward is not None and r.t > self.tau[r.arm]

    def test(self, r, now):
        if not self.counts(r):
            return
        self.read[r.arm].append((r.reward + 1) / 2.5)
        if self.signals(np.array(self.read[r.arm]), r):
            self.detections += 1
            for arm in range(K) if self.restarts_all else [r.arm]:
                self.rewards[arm], self.read[arm] = [], []
                self.tau[arm] = self.tested[arm] = now


class GlobalGLR(Detector):
    policy = bl.policies.GLRKLUCB(delta=0.3, test_every=3, split_every=2, **SHARED)

    def alpha(self):
        return alpha(self.detections + 1)

    def signals(self, x, r):
        if r.t < self.tested[r.arm] + 3:
            return False
        n, mean, self.tested[r.arm] = len(x), x.mean(), r.t
        return any(
            s * kl(x[:s].mean(), mean) + (n - s) * kl(x[s:].mean(), mean) >= np.log(n**1.5 / 0.3)
            for s in range(2, n, 2)
        )


class LocalGLR(GlobalGLR):
    policy, restarts_all = GlobalGLR.policy.replace(restart="local"), False


class Monitored(Detector):
    policy = bl.policies.MUCB(140, changes=5, **SHARED)
    half, threshold = 70, np.sqrt(70 * np.log(2 * K * 2000**2))

    def alpha(self):
        return alpha(5)

    def signals(self, x, r):
        x = x[-self.policy.window :]
        gap = abs(x[: self.half].sum() - x[-self.half :].sum())
        return len(x) == self.policy.window and gap > self.threshold


class MonitoredWithThreshold(Monitored):
    policy, half, threshold = Monitored.policy.replace(window=21, threshold=3.0), 10, 3.0


class Cusum(Detector):
    policy = bl.policies.CUSUMUCB(12, 0.07, changes=5, **SHARED)
    restarts_all, threshold = False, np.log(2000 / 5)

    def level(self, t, arm):
        return np.log(sum(map(len, self.rewards)))

    def check(self, r):
        (coin, pick), index = draws(r.t, "uniform", 2), self.index(r.t)
        best = np.isclose(index, index.max(), rtol=0, atol=1e-12)
        assert r.arm == int(K * pick) if coin < alpha(5) else best[r.arm]
        chance = alpha(5) / K + (1 - alpha(5)) * best[r.arm] / best.sum()
        assert r.propensity == pytest.approx(chance)

    def signals(self, x, r):
        # g is how far a walk has risen above its lowest point.
        walks = (np.cumsum([0, *(sign * (x[12:] - x[:12].mean()) - 0.07)]) for sign in (1, -1))
        return any(walk[-1] - walk.min() > self.threshold for walk in walks)


class CusumWithThreshold(Cusum):
    policy, threshold = Cusum.policy.replace(threshold=1.5), 1.5


DETECTORS = [GlobalGLR, LocalGLR, Monitored, MonitoredWithThreshold, Cusum, CusumWithThreshold]
