"""The search for one policy's worst attack: differential evolution, restarts and races.

Each attack tried meets only a few replicates, so the best score is partly luck. Hence every
restart takes new replicates, and only a race on many more decides between the finalists.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from banditlab.base import checks
from banditlab.base.arrays import Array
from banditlab.engine.hindsight.reactive import refusal
from banditlab.envs.checked import first_state
from banditlab.envs.variety import variety_of
from banditlab.experiments.attacks.families import FAMILIES, Family, Oblivious, Reactive
from banditlab.experiments.attacks.window import Events, Window
from banditlab.experiments.evaluator import derived_seed
from banditlab.results.kinds import RegretKind
from banditlab.results.uncertainty import mean_and_error

# Attacks, replicates and a seed give each attack's final regrets: attacks × replicates.
# An attack under which the run failed has NaN, and drops out.
Play = Callable[[Sequence[Events], int, int], Array]

EVALUATIONS = 600
TRIAL_REPLICATES = 4
_RACE_REPLICATES = (8, 16, 32)
_SHARES = (0.2, 0.25, 0.25, 0.3)  # of the evaluations: the first sample, then each evolution
_SMALLEST_POPULATION, _LARGEST_POPULATION = 5, 15  # SciPy needs five
_SPREADS = (0.1, 0.06)  # of each restart's population around the leaders, in the unit cube
_CLEARLY_BEHIND = 2.5  # standard errors


class Candidate(NamedTuple):
    events: Events
    point: Array | None = None  # in the family's unit cube; a named strategy has none


class _ScoringError(Exception):
    """Carries an error out of SciPy, which would put one of its own in a ValueError's place."""


def families_in_turn(
    name: str, window: Window, kind: RegretKind, *, one_instance: bool = True
) -> list[Family]:
    """What a search for this family goes through. Each takes over from the last one's best."""
    if checks.choice("family", name, FAMILIES) != "reactive":
        return [FAMILIES[name](window)]
    env, reactive = window.env, Reactive(window)
    variety = variety_of(env, first_state(env))
    if kind == "hindsight_regret" and (refuse := refusal(env, variety, window.own, window.end)):
        refuse()
    return [Oblivious(window), reactive] if one_instance else [reactive]


class Search:
    """`best` is the strongest attack so far, however the search ends.

    `tried(n)` is called after each n evaluations, for a progress bar. `floor` is the best of an
    earlier search in another family, which only a clear lead replaces.
    """

    def __init__(
        self,
        family: Family,
        budget: float,
        play: Play,
        seed: int,
        tried: Callable[[int], object],
        floor: Events | None = None,
    ) -> None:
        self._family = family if floor is None else family.after(floor)
        self._budget, self._play, self._seed = budget, play, seed
        self._tried, self._unreported = tried, 0
        self._random = np.random.default_rng(derived_seed(seed, "attack search"))
        self._scores: dict[Events, tuple[float, Candidate]] = {}  # on this stage's replicates
        self._stage = 0
        self._floors = [] if floor is None else [Candidate(floor)]
        self.best = Candidate(floor or ())

    def run(self, evaluations: int, known: Sequence[Candidate] = ()) -> None:
        """Try about `evaluations` attacks. The result is no weaker than the `known` ones."""
        if self._budget == 0:
            return
        family, self._unreported = self._family, evaluations
        standards = [Candidate(()), *map(Candidate, family.named(self._budget)), *known]
        standards += self._floors
        first, *counts = (math.ceil(share * evaluations) for share in _SHARES)
        size = int(np.clip(evaluations // 30, _SMALLEST_POPULATION, _LARGEST_POPULATION))

        self._score(standards)
        points = [one.point for one in known if one.point is not None]
        # One random point in three has offsets too, and so looks beyond the usual attacks.
        widths = [family.n_coordinates if k % 3 == 2 else family.n_main for k in range(first)]
        outlines = [*family.starting_points(), *map(self._random.random, widths)]
        self._score_points(np.array([*points, *map(self._filled, outlines[:first])]))
        if evaluations < 10 * size:  # too few for any generation
            self._score_points(self._near(self._leaders(3), sum(counts), _SPREADS[0]))
        else:
            outlines = [point[: family.n_main] for point in self._points(self._leaders(size))]
            self._evolve(np.resize(outlines, (size, family.n_main)), counts[0])
            for count, spread in zip(counts[1:], _SPREADS, strict=True):
                leaders = self._race(self._leaders(size // 2), (), _RACE_REPLICATES[:1])
                self._scores = {}
                self._evolve(self._near(leaders[:3], size, spread), count)
        self.choose([*self._leaders(size * 2 // 3), self.best], standards)
        if self._floors and self.best.events != self._floors[0].events:
            self.choose([self.best], self._floors)
        self._tried(self._unreported)

    def choose(self, candidates: Sequence[Candidate], standards: Sequence[Candidate]) -> None:
        """Make the strongest of these the best. Only a clear lead beats one of the `standards`."""
        field = self._race(candidates, standards, _RACE_REPLICATES)
        protected = {one.events for one in standards}
        self.best = next((one for one in field if one.events in protected), field[0])

    def _race(
        self, candidates: Sequence[Candidate], standards: Sequence[Candidate], heats: Sequence[int]
    ) -> list[Candidate]:
        """Those left, the strongest first. Each heat has new replicates, and halves the field.

        `standards` stay until they are clearly behind the leader, and no longer.
        """
        protected = {one.events for one in standards}
        field = list({one.events: one for one in (*standards, *candidates)}.values())
        regrets, places = np.zeros((len(field), 0)), len(candidates)
        for replicates in heats:
            self._stage += 1
            more = self._play([one.events for one in field], replicates, self._stage_seed())
            finished = ~np.isnan(more).any(axis=1)
            field = [field[k] for k in np.flatnonzero(finished)]
            if not field:
                field = [Candidate(())]
                break
            regrets = np.hstack([regrets, more])[finished]
            order = np.argsort(-regrets.mean(axis=1), kind="stable")
            behind, error = mean_and_error((regrets[order[0]] - regrets).T)
            close = behind <= _CLEARLY_BEHIND * error
            places = max(2, math.ceil(places / 2))
            kept = [
                k
                for place, k in enumerate(order)
                if (close[k] if field[k].events in protected else place < places)
            ]
            field, regrets = [field[k] for k in kept], regrets[kept]
            self.best = field[0]
        self._stage += 1
        return field

    def _evolve(self, population: Array, count: int) -> None:
        from scipy.optimize import differential_evolution

        def loss(columns: Array) -> Array:
            try:
                return -self._score_points(np.array([self._filled(x) for x in columns.T]))
            except Exception as error:
                raise _ScoringError(error) from None

        try:
            differential_evolution(
                loss,
                [(0.0, 1.0)] * population.shape[1],
                strategy="currenttobest1bin",
                init=population,
                maxiter=max(0, round(count / len(population)) - 1),
                mutation=(0.4, 1.0),
                recombination=0.8,
                tol=0,
                polish=False,
                vectorized=True,
                updating="deferred",
                seed=self._random,
            )
        except _ScoringError as failure:
            raise failure.args[0] from failure.args[0].__cause__

    def _score_points(self, points: Array) -> Array:
        attack = self._family.attack
        scores = self._score([Candidate(attack(point, self._budget), point) for point in points])
        reported = min(len(points), self._unreported - 1)  # the last race is still to come
        self._unreported -= reported
        self._tried(reported)
        return scores

    def _score(self, candidates: Sequence[Candidate]) -> Array:
        """Mean regrets on this stage's replicates. No attack is played on them twice."""
        new = {one.events: one for one in candidates if one.events not in self._scores}
        if new:
            means = self._play(list(new), TRIAL_REPLICATES, self._stage_seed()).mean(axis=1)
            means[np.isnan(means)] = -np.inf
            self._scores |= zip(new, zip(means, new.values(), strict=True), strict=True)
        if self._stage == 0:  # later, a race's winner is better known than any leader
            self.best = self._leaders(1)[0]
        return np.array([self._scores[one.events][0] for one in candidates])

    def _stage_seed(self) -> int:
        again = " again" * len(self._floors)  # not the replicates on which the floor was chosen
        tag = f"attack search{again}, budget {self._budget}, {self._stage}"
        return derived_seed(self._seed, tag)

    def _leaders(self, count: int) -> list[Candidate]:
        ranked = sorted(self._scores.values(), key=lambda scored: -scored[0])
        return [candidate for _, candidate in ranked[:count]]

    def _points(self, candidates: Sequence[Candidate]) -> list[Array]:
        points = [one.point for one in candidates if one.point is not None]
        return points or [self._filled(self._family.starting_points()[0])]

    def _near(self, leaders: Sequence[Candidate], count: int, spread: float) -> Array:
        """The leaders' points, and then others scattered around them."""
        centres = self._points(leaders)
        points = np.resize(centres, (count, self._family.n_coordinates))
        points[len(centres) :] += self._random.normal(0, spread, points[len(centres) :].shape)
        return np.clip(points, 0, 1)

    def _filled(self, outline: Array) -> Array:
        return np.append(outline, np.full(self._family.n_coordinates - len(outline), 0.5))
