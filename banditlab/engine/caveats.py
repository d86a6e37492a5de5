"""Warning, once, of the assumptions that an experiment breaks."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar, copy_context
from typing import TypeVar

from banditlab.compiler.decorators import Array
from banditlab.engine.settings import Settings
from banditlab.envs.events import Event
from banditlab.policies.policy import seen_by
from banditlab.problem.checks import AssumptionWarning
from banditlab.problem.warn import warn

T = TypeVar("T")
_held: ContextVar[dict[str, str] | None] = ContextVar("held caveats", default=None)


def holding_caveats(make: Callable[[], T]) -> tuple[T, dict[str, str]]:
    """Call `make`, and return its caveats by topic, for a caller that warns once for many runs."""
    held: dict[str, str] = {}
    context = copy_context()
    context.run(_held.set, held)
    return context.run(make), held


def warn_of_unreached(events: Iterable[Event], horizon: int | None) -> None:
    """A run that is cut short is right as far as it goes, so such events are not refused."""
    if late := [event for event in events if horizon and event.at >= horizon]:
        others = f", nor will {len(late) - 1:,} more" if len(late) > 1 else ""
        warn(
            f"the {type(late[0]).__name__} at {late[0].at:,} will not happen{others}, since the "
            f"run ends after round {horizon:,}",
            AssumptionWarning,
        )


def warn_of_caveats(settings: Settings, thetas: Iterable[Array], told: set[str]) -> None:
    """Warn of what these parameters break, but for the topics in `told`, which grows."""
    problem = settings.problem
    found: dict[str, tuple[str, dict[str, None]]] = {}
    for extent in dict.fromkeys(map(settings.env.extent, thetas)):
        for label, policy in settings.policies.items():
            for topic, text in policy.caveats(seen_by(policy, problem), extent).items():
                if topic not in told:
                    found.setdefault(topic, (text, {}))[1][label] = None
    lines = {topic: f"{', '.join(labels)}: {text}." for topic, (text, labels) in found.items()}
    if (held := _held.get()) is not None:
        held.update(lines)
    elif lines:
        warn("\n".join(lines.values()), AssumptionWarning)
    told.update(found)
