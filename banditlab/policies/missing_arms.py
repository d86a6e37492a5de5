"""Which policies may play where some arms are not on offer."""

from collections.abc import Mapping

from banditlab.policies.protocol import PolicyDescription


def check_takes_missing_arms(policies: Mapping[str, PolicyDescription]) -> None:
    if refusing := [label for label, one in policies.items() if not one.takes_missing_arms]:
        raise ValueError(
            f"{', '.join(refusing)} can't play where arms may be missing, having no standard "
            "form there: offer every arm, or use a policy such as UCB, ThompsonSampling, LinUCB "
            "or SquareCB"
        )
