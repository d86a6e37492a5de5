"""Environments: what each round shows, and each arm's mean under a parameter θ."""

from banditlab.envs.contextual import Contextual
from banditlab.envs.linear import Linear
from banditlab.envs.misspecified import Misspecified
from banditlab.envs.multi_armed import MultiArmed

__all__ = ["Contextual", "Linear", "Misspecified", "MultiArmed"]
