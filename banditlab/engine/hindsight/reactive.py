"""Where the best map can't be found after a reactive attack.

With endless scenes it would take an integral for every round, policy and replicate. With missing
arms or shifted contexts, `Visits` has no sums for the ledger to add to.
"""

from collections.abc import Sequence
from typing import NoReturn

from banditlab.engine.attacks.dealing import ReactiveAttack
from banditlab.engine.settings import Settings
from banditlab.envs.environment import Environment
from banditlab.envs.events import Corrupt, Event, ShiftContexts, adaptive
from banditlab.envs.spans import spans
from banditlab.envs.variety import Variety
from banditlab.results.missing import UnknownHindsight


def has_own_best_map(env: Environment, variety: Variety, events: Sequence[Event], t: int) -> bool:
    """Whether the ledger can find each policy's best map over the first t rounds."""
    shifts = any(isinstance(event, ShiftContexts) and event.at < t for event in events)
    return bool(env.n_scenes) and variety.is_plain and not shifts


def is_reactive(settings: Settings, event: Corrupt) -> bool:
    return isinstance(settings.attack_layout(event).states[0].attack, ReactiveAttack)


def has_reacted(settings: Settings, events: Sequence[Event], t: int) -> bool:
    """Whether a reactive attacker dealt any of the first t rounds."""
    at_work = (span.event for span in spans(events) if span.event.at < min(span.end, t))
    return any(is_reactive(settings, event) for event in adaptive(at_work))


def refuse_hindsight(*_: object) -> NoReturn:
    raise UnknownHindsight(
        "a reactive attacker deals each policy and replicate parameters of its own, whose best "
        "map is found only on fixed arms or one finite law of contexts, with no arm missing. Use "
        "the dynamic regret, or give the environment an array of actions or contexts"
    )
