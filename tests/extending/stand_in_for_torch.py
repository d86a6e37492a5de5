"""The part of PyTorch's interface that seeding uses, for where its gigabytes aren't installed."""

from types import ModuleType

import numpy as np


class Tensor(np.ndarray):
    def numpy(self):
        return np.asarray(self)

    def equal(self, other):
        return np.array_equal(self, other)


class Generator:
    def __init__(self):
        self.number = 67280421310721

    def manual_seed(self, seed):
        self.number = seed

    def get_state(self):
        return np.frombuffer(self.number.to_bytes(8), np.uint8).view(Tensor)

    def set_state(self, state):
        self.number = int.from_bytes(state.tobytes())


def stand_in_for_torch():
    default = Generator()

    def rand(shape, generator=default):
        generator.number = (6364136223846793005 * generator.number + 1) % 2**64
        return np.full(shape, generator.number / 2**64)

    torch = ModuleType("torch")
    vars(torch).update(
        __file__=np.__file__,  # among the installed libraries
        Generator=Generator,
        default_generator=default,
        from_numpy=lambda array: array.view(Tensor),
        get_rng_state=default.get_state,
        rand=rand,
    )
    return torch
