"""Transcriptions under late feedback. Each works from all that was heard, by the rounds played."""

import numpy as np

import banditlab as bl
from tests.policies.linear import transcriptions as plain
from tests.policies.multi_armed.test_index_policies import BOUNDS, over, weighted

_STEP_BY_STEP = plain.CWOFUL, plain.DynamicLinUCB, plain.LogisticUCB


def columns(heard):
    """The arms, rewards and rounds of those that have a reward."""
    paid = [s for s in heard if s.reward is not None]
    arms, rounds = (np.array([getattr(s, name) for s in paid], int) for name in ("arm", "t"))
    return arms, np.array([s.reward for s in paid]), rounds


def unbroken(heard):
    """Rounds 1, 2, … up to the first that has not been heard of."""
    return [s for t, s in enumerate(sorted(heard, key=lambda s: s.t), 1) if s.t == t]


def discounted(t, heard):
    arms, rewards, s = columns(heard)
    N, mean = weighted(arms, rewards, 0.98 ** (t - 1 - s))
    return mean, 2 * 2.5 * np.sqrt(over(0.01 * np.log(max(N.sum(), 1)), N))


def sliding(t, heard):
    arms, rewards, s = columns(heard)
    N, mean = weighted(arms, rewards, 1.0 * (s >= t - 30))
    return mean, 2.5 * np.sqrt(over(0.05 * np.log(min(t, 30)), N))


FORGETTING = [
    (bl.policies.DiscountedUCB(0.98, xi=0.01, bounds=BOUNDS), discounted),
    (bl.policies.SlidingWindowUCB(30, xi=0.05, bounds=BOUNDS), sliding),
]


class Linear:
    """A linear transcription that hears of rounds in any order. a = None stands for no reward."""

    def __init__(self, kind, d):
        self.model, self.heard, self.unread = kind(d), {}, 1

    def hear(self, t, a, r):
        self.heard[t] = a, r
        while isinstance(self.model, _STEP_BY_STEP) and self.unread in self.heard:
            a, r = self.heard[self.unread]
            if a is not None or isinstance(self.model, plain.DynamicLinUCB):
                self.model.learn(a, r)
            self.unread += 1

    @property
    def waits(self):
        return isinstance(self.model, _STEP_BY_STEP)

    def after(self, t):
        """The model once round t is over."""
        model = self.model
        if not isinstance(model, _STEP_BY_STEP):
            rounds = sorted(s for s, (a, _) in self.heard.items() if a is not None)
            model.A = np.reshape([self.heard[s][0] for s in rounds], (-1, model.d))
            model.r = np.array([self.heard[s][1] for s in rounds])
            model.s, model.t = np.array(rounds, float), t
        return model
