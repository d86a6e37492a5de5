"""The assumptions of policies that an experiment breaks."""

from collections.abc import Iterable, Mapping

from banditlab.base.checks import AssumptionWarning
from banditlab.base.warn import warn
from banditlab.policies.protocol import PolicyDescription
from banditlab.policies.starting import seen_by
from banditlab.problem.problem import Extent, Problem

Caveats = dict[str, str]  # by topic: a line that names the policies and what they assume


def caveats(
    policies: Mapping[str, PolicyDescription], problem: Problem, extents: Iterable[Extent]
) -> Caveats:
    found: dict[str, tuple[str, dict[str, None]]] = {}
    for extent in dict.fromkeys(extents):
        for label, policy in policies.items():
            for topic, text in policy.caveats(seen_by(policy, problem), extent).items():
                found.setdefault(topic, (text, {}))[1][label] = None
    return {topic: f"{', '.join(labels)}: {text}." for topic, (text, labels) in found.items()}


def warn_of(found: Caveats, told: set[str]) -> None:
    """One warning for the topics that are not in `told`, which then has them."""
    if lines := [line for topic, line in found.items() if topic not in told]:
        warn("\n".join(lines), AssumptionWarning)
    told.update(found)
