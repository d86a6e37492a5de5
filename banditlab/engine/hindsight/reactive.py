"""Where the best map can't be found after a reactive attack.

With endless scenes it would take an integral for every round, policy and replicate. With missing
arms or shifted contexts, `Visits` has no sums for the ledger to add to.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NoReturn

from banditlab.engine.attacks.dealing import ReactiveAttack
from banditlab.engine.settings import Settings
from banditlab.envs.environment import Environment
from banditlab.envs.events import Corrupt, Event, ShiftContexts, adaptive
from banditlab.envs.spans import spans
from banditlab.envs.variety import Variety
from banditlab.results.missing import UnknownHindsight


def refusal(
    env: Environment, variety: Variety, events: Sequence[Event], t: int
) -> Callable[..., NoReturn] | None:
    """What raises the reason, if the ledger can't find each policy's best map over t rounds."""
    remedy = "Use the dynamic regret"
    if variety.missing_arms:
        cause = "arms may be missing"
    elif variety.timed:
        cause = "the environment reads scene.t"
    elif any(isinstance(event, ShiftContexts) and event.at < t for event in events):
        cause = "the contexts shift"
    elif not env.n_scenes:
        cause = "each round draws fresh actions or continuous contexts"
        remedy += ", or give the environment an array of actions or contexts"
    else:
        return None
    return functools.partial(
        _refuse,
        "a reactive attacker deals each policy and replicate parameters of its own, whose best "
        f"map can't be found where {cause}. {remedy}",
    )


def _refuse(reason: str, *_: object) -> NoReturn:
    raise UnknownHindsight(reason)


def is_reactive(settings: Settings, event: Corrupt) -> bool:
    return isinstance(settings.attack_layout(event).states[0].attack, ReactiveAttack)


def has_reacted(settings: Settings, events: Sequence[Event], t: int) -> bool:
    """Whether a reactive attacker dealt any of the first t rounds."""
    at_work = (span.event for span in spans(events) if span.event.at < min(span.end, t))
    return any(is_reactive(settings, event) for event in adaptive(at_work))
