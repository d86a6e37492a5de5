"""The base of the ready-made sequences that a `Follow` event takes."""

from banditlab.base.arrays import Array, Integers
from banditlab.envs.environment import Environment
from banditlab.problem.description import Description


class ObliviousAdversary(Description):
    """An oblivious sequence of parameters."""

    def thetas(self, env: Environment, origin: Array, steps: Integers) -> Array:
        """One parameter for each step. Step 1 is the first round after the event.

        `origin` is the parameter in force at the event. A step's value must depend on nothing
        else, and not on which other steps are asked for with it.
        """
        raise NotImplementedError
