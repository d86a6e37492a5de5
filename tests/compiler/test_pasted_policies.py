"""The source file of a built-in policy, pasted into a cell, compiles as users' code."""

import inspect
import sys

import numpy as np
import pytest
from numba.core.compiler import run_frontend

import banditlab as bl
from banditlab.compiler.arrays import vetting
from banditlab.compiler.methods import state_class


def pasted(module):
    exec(inspect.getsource(sys.modules[module]), cell := {"__name__": "cell"})
    return cell


def test_built_in_policies_name_nothing_that_is_refused():
    policies = (getattr(bl.policies, name) for name in bl.policies.__all__)
    members = [
        x for one in {p.__module__ for p in policies} for x in vars(sys.modules[one]).values()
    ]
    states = filter(None, (state_class(x) for x in members if isinstance(x, type)))
    kernels = {method for state in states for method in state.methods.values()}
    kernels |= {x for x in members if hasattr(x, "_banditlab_options")}
    assert len(kernels) > 100
    for kernel in kernels:
        if not kernel.__name__.startswith("explain"):  # which only Python calls
            vetting.check_names(run_frontend(kernel))


@pytest.mark.long
@pytest.mark.parametrize("name", ["UCB", "KLUCB", "EXP3", "LinUCB"])
def test_a_pasted_policy_plays_as_the_built_in_one(name):
    ours = getattr(bl.policies, name)
    policies = {"ours": ours(), "pasted": pasted(ours.__module__)[name]()}
    result = bl.run(bl.envs.MultiArmed([0.2, 0.5, 0.6], noise=bl.noise.Bernoulli()), policies, 200)
    np.testing.assert_array_equal(result.regret["ours"], result.regret["pasted"])
