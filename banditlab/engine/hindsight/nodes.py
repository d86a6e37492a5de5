"""Fixed sample points, or nodes, that stand for the law of an environment's scenes.

The nodes fall into groups, each of which stands for the law by itself. The spread of the groups'
values tells the error of the whole. Where the integral has a closed form, that takes their place.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from banditlab.base.arrays import Array
from banditlab.compiler.arena import Arena, Layout
from banditlab.compiler.entry import entry
from banditlab.engine.tape import new_environment_stage, new_tape, run_stage
from banditlab.envs.contextual import Contextual
from banditlab.envs.environment import Environment, lengths
from banditlab.envs.linear import Linear
from banditlab.envs.variety import variety_of
from banditlab.problem.contexts import Ball, Box, Sphere

GROUPS = 16
_SCRAMBLE = 0x40DE5  # the seed of evenly spread nodes
_BLOCK_WORDS = 1 << 21  # of the scenes that are held at once
_EVEN_WORDS = 1 << 22  # of a set of evenly spread nodes
_FEWEST_NODES = 1024
_MOST_EVEN_DIM = 2  # beyond it, so few nodes fall short of their asymptotic rate
_EVEN_WORTH = 8  # how many random nodes an evenly spread one replaces
_ACTIONS_AN_ARM = 64  # the best of K actions lies in the law's top 1/K, which needs nodes too


class Survey:
    """Each arm's gap in every scene of a finite environment, or else in n sample scenes."""

    def __init__(self, env: Environment, n: int, env_state: Any) -> None:
        variety = variety_of(env, env_state)
        self._thetas = np.zeros((2, 1, *np.shape(env.theta)))
        env_stage = new_environment_stage(env, self._thetas, env_state, in_order=True)
        self._tape = tape = new_tape(env, variety, 0, self._thetas, n)
        tape.rounds.value = n
        self._arena = Arena(Layout([env_stage, tape]))
        stage_type, tape_type = self._arena.layout.types
        self._deal = entry(run_stage, stage_type, tape_type, type(env).__name__).call
        self._means, self._best = (self._arena.view(x)[0, 0] for x in (tape.means, tape.best))
        self._redraws = self._arena.view(env_stage.redraws)
        self._available = self._arena.view(tape.offers.masks)[0] if variety.missing_arms else None

    def load(self, first: int, contexts: Array | None) -> None:
        """Go on to the sample scenes from number `first`: with these contexts, or drawn."""
        self._arena.view(self._tape.start)[:] = first
        self._redraws[:] = contexts is None
        if contexts is not None:
            self._arena.view(self._tape.contexts)[:] = contexts

    def gaps(self, theta: Array) -> Array:
        """Scenes × arms."""
        self._thetas[0, 0] = theta
        self._deal(self._arena.address(0), self._arena.address(1))
        self._redraws[:] = 0
        gaps: Array = self._best[:, None] - self._means
        return gaps

    def least(self, sums: Array) -> Array:
        """Of arms × scenes, the least in each scene among the arms on offer."""
        if self._available is not None:
            sums = np.where(self._available.T, sums, np.inf)
        least: Array = sums.min(axis=0)
        return least

    def rewards(self, theta: Array) -> Array:
        """The mean rewards, scenes × arms."""
        self.gaps(theta)
        means: Array = self._means.copy()
        return means


class Block(NamedTuple):
    """Some of the nodes."""

    gaps: Callable[[Array], Array]  # on the nodes, under a parameter
    # Of summed gaps, the block's part of E[min over the arms]: by all nodes, then by each group.
    least: Callable[[Array], Array]
    gain: float = 1.0  # how much better the groups do together than independent ones would


def _even_gain(dim: int) -> float:
    """On a Lipschitz function, n scrambled Sobol points err by n^(−1/2 − 1/dim), not n^(−1/2)."""
    return float(GROUPS ** (1 / dim)) if dim <= _MOST_EVEN_DIM else 1.0


def node_count(env: Environment, t: int, evaluations: int, *, drawn: bool = False) -> int:
    """How many random nodes the regret after t rounds takes: a power of 2.

    n nodes leave an error of order t/√n. So n grows like t² until it reaches 2t, and then like t,
    which leaves an error of order √t. A path that needs `evaluations` at many parameters gets
    fewer, so that the work stays in proportion to t. `drawn` is as for `blocks`.
    """
    if not drawn and _closed_form(env):
        return 1
    if env.context_law or _has_law(env, 1):
        fewest = _FEWEST_NODES * _EVEN_WORTH
    else:
        fewest = min(_FEWEST_NODES, 64 * block_size(env))  # fewer, if scenes are very large
    wanted = min(max(4 * fewest - 1, min(t * t >> 18, 2 * t)), fewest * t // evaluations // 2)
    return max(fewest, 1 << wanted.bit_length())


def blocks(
    env: Environment, env_state: Any, n: int, *, drawn: bool = False
) -> tuple[int, Iterator[Block]]:
    """Nodes worth n random ones: how many blocks, and each in turn, which replaces the last.

    With `drawn` the environment draws them, as it must where a scene has its own arms on offer.
    """
    if not drawn and (exact := _closed_form(env)):
        return 1, iter([exact])
    even = n // _EVEN_WORTH
    if not drawn and _has_law(env, even):
        assert isinstance(env, Linear)
        return 1, iter([_action_block(env, _action_count(env, even))])
    spread = env.context_law if even * env.dim <= _EVEN_WORDS and not drawn else None
    contexts = spread.evenly(even, _SCRAMBLE) if spread else None
    n = n if contexts is None else len(contexts)
    size = min(n, block_size(env))
    survey = Survey(env, size, env_state)
    gain = 1.0 if contexts is None else _even_gain(env.dim + isinstance(spread, Ball))

    def load(first: int) -> Block:
        survey.load(first, None if contexts is None else contexts[first : first + size])
        groups = np.arange(first, first + size) * GROUPS // n

        def least(sums: Array) -> Array:
            by_group = np.bincount(groups, survey.least(sums), GROUPS)
            return np.append(by_group.sum(), GROUPS * by_group) / n

        return Block(lambda theta: np.ascontiguousarray(survey.gaps(theta).T), least, gain)

    return n // size, map(load, range(0, n, size))


def block_size(env: Environment) -> int:
    """The most scenes to hold at once: a power of 2."""
    words = env.dim + env.n_arms * (4 + (env.dim if env.kind != "contexts" else 0))
    return 1 << max(0, int(_BLOCK_WORDS // words).bit_length() - 1)


def _has_law(env: Environment, n: int) -> bool:
    """Whether the arms are independent draws from a known law, and n such nodes fit."""
    return type(env) is Linear and _action_count(env, n) * env.dim <= _EVEN_WORDS


def _action_count(env: Environment, n: int) -> int:
    return max(n, 1 << int(_ACTIONS_AN_ARM * env.n_arms - 1).bit_length())


def _action_block(env: Linear, n: int) -> Block:
    """A node is one action. The least of K draws from n sorted values has known chances."""
    if env.actions == "sphere":
        actions = Sphere(env.dim).evenly(n, _SCRAMBLE)
    else:
        actions = Box(env.dim + 1).evenly(n, _SCRAMBLE)[:, 1:]
        actions /= np.maximum(1.0, lengths(actions))[:, None]
    columns = np.ascontiguousarray(actions.T)
    K = env.problem().n_arms
    whole, part = (-np.diff(np.linspace(1, 0, m + 1) ** K) for m in (n, n // GROUPS))

    def least(losses: Array) -> Array:
        by_group = np.einsum("gn,n->g", np.sort(losses.reshape(GROUPS, -1)), part)
        return np.append(np.einsum("n,n", np.sort(losses), whole), by_group)

    def gaps(theta: Array) -> Array:
        """Each action's loss, followed by what must be taken from it to give its gap."""
        losses: Array = np.einsum("d,dn->n", -theta, columns)  # unlike BLAS, on one thread
        if env.link == "logistic":
            losses = np.tanh(losses / 2) / 2  # up to a constant
        return np.concatenate([losses, least(losses)])

    return Block(gaps, lambda sums: least(sums[:n]) - sums[n:], _even_gain(env.dim))


def _closed_form(env: Environment) -> Block | None:
    """Where no direction is special, the best arm leads the mean arm by c‖v‖, v being linear in θ.

    The best map then has the regret c (Σ‖v_s‖ − ‖Σ v_s‖).
    """
    d, law = env.dim, env.context_law
    if type(env) is Linear and env.actions == "sphere" and env.link == "identity":
        c, mix = _best_coordinate(env.n_arms, d), np.ones(1)
    elif type(env) is Contextual and env.n_arms == 2 and type(law) in (Sphere, Ball):
        mean_size = math.exp(math.lgamma(d / 2) - math.lgamma((d + 1) / 2)) / math.sqrt(math.pi)
        c, mix = mean_size * (d / (d + 1) if type(law) is Ball else 1), np.array([0.5, -0.5])
    else:
        return None

    def gaps(theta: Array) -> Array:
        v = mix @ theta.reshape(-1, d)
        return np.append(v, math.sqrt(v @ v))

    return Block(gaps, lambda sums: np.full(1 + GROUPS, c * (sums[-1] - np.linalg.norm(sums[:-1]))))


@functools.cache
def _best_coordinate(K: int, d: int) -> float:
    """The mean of the largest first coordinate of K points drawn on the unit sphere."""
    from scipy.integrate import quad
    from scipy.special import betainc

    def integrand(x: float) -> float:
        above = 0.5 if d == 1 else betainc((d - 1) / 2, (d - 1) / 2, (1 - x) / 2)  # for one point
        return float(-math.expm1(K * math.log1p(-above)) - above**K)

    reach = min(1.0, 12 / math.sqrt(d))  # no coordinate lies 12 deviations out
    return float(quad(integrand, 0, reach, epsabs=1e-12, epsrel=1e-10, limit=200)[0])
