"""Where a policy wins, ties and fails, in plain sentences."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from banditlab.base.arrays import Array
from banditlab.scorecard import scores
from banditlab.scorecard.standings import Standings

Outcome = Literal["wins", "ties", "trails", "fails"]
_NOTICEABLE = 0.02  # a smaller lag in score is no failure, whatever the ratio
RULES = (
    "A policy wins a regime if its paired 95% interval against every rival lies below zero. It "
    "trails if the best rival is clearly ahead, allowing for the choice of that rival among "
    "several. It fails if it also has twice that rival's score, and at least 0.02 more."
)


class Verdict(NamedTuple):
    outcome: Outcome
    rival: str  # the best one
    score: float
    rivals_score: float


def judged(own: Array, rivals: dict[str, Array]) -> Verdict:
    """From the shares of a policy's score, and of each rival's."""
    name = min(rivals, key=lambda name: rivals[name].mean())
    score, best = float(own.mean()), float(rivals[name].mean())
    outcome: Outcome = "ties"
    if all(scores.estimate(own - other).high < 0 for other in rivals.values()):
        outcome = "wins"
    elif scores.estimate(own - rivals[name], 1 - (1 - scores.LEVEL) / len(rivals)).low > 0:
        outcome = "fails" if score - best >= max(abs(best), _NOTICEABLE) else "trails"
    return Verdict(outcome, name, score, best)


def verdict(standings: Standings, label: str, regimes: list[str]) -> Verdict:
    """By the mean score over these regimes, against the rivals that played them all."""
    rivals = {
        name: standings.mean_shares(name, regimes)
        for name in standings.entrants
        if name not in standings.own and set(regimes) <= set(standings.played(name))
    }
    return judged(standings.mean_shares(label, regimes), rivals)


def verdicts(standings: Standings, label: str) -> dict[str, Verdict]:
    return {regime: verdict(standings, label, [regime]) for regime in standings.played(label)}


def number(value: float) -> str:
    return f"{value:z.3f}".replace("-", "−")


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _against(one: Verdict) -> str:
    return f"{number(one.score)} against {number(one.rivals_score)} for {one.rival}"


def sentences(standings: Standings, label: str) -> list[str]:
    played, found = standings.played(label), verdicts(standings, label)
    lines = []
    if len(played) > 1:
        whole = verdict(standings, label, played)
        place = {"wins": "is ahead of every rival", "ties": "ties with the best rival"}
        lines.append(
            f"Over the {len(played)} regimes that it played, {label} "
            f"{place.get(whole.outcome, 'is behind the best rival')}: a mean score of "
            f"{_against(whole)}."
        )
    for outcome in ("wins", "ties", "trails", "fails"):
        where = [f"{x} ({_against(one)})" for x, one in found.items() if one.outcome == outcome]
        if where:
            lines.append(f"{'It' if lines else label} {outcome} in {listed(where)}.")
        elif outcome in ("wins", "fails") and played:
            lines.append(f"{'It' if lines else label} {outcome} in no regime that it played.")
    if gaps := [regime for regime in standings.regimes if regime not in played]:
        lines.append(f"{'It' if lines else label} has no figure in {listed(gaps)}.")
    entrant = standings.entrants[label]
    if not entrant.ranges:
        lines.append("It played as given, whereas the rivals were tuned.")
    if entrant.ends:
        lines.append(
            f"Tuning chose an end of the range of {listed(entrant.ends)}: try a wider one."
        )
    return lines


def leaders(standings: Standings) -> list[str]:
    """For a card of rivals alone: who is best where."""
    best: dict[str, list[str]] = {}
    for regime in standings.regimes:
        labels = [label for label in standings.entrants if (regime, label) in standings.regrets]
        each = {label: standings.shares(regime, label) for label in labels}
        first = min(each, key=lambda label: each[label].mean())
        own = each.pop(first)
        runner_up = judged(own, each) if each else None
        tie = f" (tied with {runner_up.rival})" if runner_up and runner_up.outcome != "wins" else ""
        best.setdefault(first, []).append(regime + tie)
    return [f"{label} is best in {listed(where)}." for label, where in best.items()]


def worst_replicates(standings: Standings, label: str) -> list[str]:
    """For each regime in which it fails or trails, the line that opens its worst replicate."""
    found = verdicts(standings, label)
    return [
        f"bl.Lab(report.result({regime!r}, {label!r}), replicate={worst})"
        for outcome in ("fails", "trails")
        for regime in found
        if found[regime].outcome == outcome
        for worst in [int(standings.regrets[regime, label].argmax())]
    ]
