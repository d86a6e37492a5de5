"""Telling the user that a stored run goes on under a corrected algorithm."""

import math

from banditlab.base.warn import warn
from banditlab.engine.settings import Settings
from banditlab.envs.delays import arrival_of
from banditlab.policies.corrections import corrections, described


def corrections_in(settings: Settings, version: str) -> dict[str, list[str]]:
    """How this run's policies play otherwise than in that release."""
    states = {label: settings.policy_state(label) for label in settings.policies}
    unordered = arrival_of(settings.delay).rate < math.inf
    return corrections(states, version, late=bool(settings.delay), unordered=unordered)


def announce_corrections(settings: Settings, version: str) -> set[str]:
    """Warn of them once, and return the labels of those policies."""
    if found := corrections_in(settings, version):
        warn(
            f"{described(found, version)}. The run follows that from round 1; for a file, "
            "bl.load(path, resume=False) gives the saved result"
        )
    return {label for labels in found.values() for label in labels}
