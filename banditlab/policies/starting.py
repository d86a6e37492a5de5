"""Starting a policy on a problem."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from banditlab.base.checks import choice
from banditlab.compiler.kept_state import kept
from banditlab.compiler.methods import state_class
from banditlab.own_code.overlap import check_overlap
from banditlab.own_code.unused_methods import check_methods
from banditlab.policies.errors import check_form
from banditlab.policies.late_feedback import without_delay
from banditlab.policies.own_draws import Starts, started
from banditlab.policies.pairing import check_pairing
from banditlab.policies.protocol import HOOKS, SIGNATURES, PolicyDescription
from banditlab.policies.python_policy import python_policy_state
from banditlab.problem.contexts import Finite
from banditlab.problem.description import holds_users_code
from banditlab.problem.problem import MOST_BASIS_ARMS, Kind, Problem

_CALLED = f"a run calls only {', '.join(SIGNATURES)} and score"


def seen_by(policy: PolicyDescription, problem: Problem) -> Problem:
    """The problem as this policy sees it, or an error that names the way out."""
    sees = choice("sees", policy.sees, ("arms", "actions", "contexts"))
    if sees in ("arms", problem.kind):
        return problem
    if problem.kind == "contexts" and policy.plays_contexts_too:
        return problem
    if problem.kind == "arms" and sees == "contexts":
        return dataclasses.replace(problem, dim=1, contexts=Finite(np.ones((1, 1))))
    if problem.kind == "arms" and problem.n_arms <= MOST_BASIS_ARMS:
        return dataclasses.replace(problem, dim=problem.n_arms)
    remedy = {
        "arms": f"has over {MOST_BASIS_ARMS} arms, too many for a basis: use a K-armed policy",
        "contexts": f"shows one context: use bl.policies.PerArm({policy!r}), one model per arm",
        "actions": "shows action vectors: use a linear policy such as LinUCB, or envs.Contextual",
    }[problem.kind]
    needs = "action vectors" if sees == "actions" else "a context"
    raise ValueError(f"{policy.name} needs {needs}, but this environment {remedy}")


def check_actions_are_fixed(
    policies: Mapping[str, PolicyDescription], kind: Kind, n_scenes: int | None
) -> None:
    """Refuse the policies that need fixed actions, on an environment whose actions change."""
    needing = [label for label, one in policies.items() if one.needs_fixed_actions]
    if needing and kind == "actions" and n_scenes != 1:
        raise ValueError(
            f"{', '.join(needing)} must have the same actions in every round: give Linear an array "
            "as actions=, or your own environment n_scenes = 1; or use a policy such as LinUCB"
        )


def begin(policy: PolicyDescription, problem: Problem) -> Any:
    """The policy's first state, in a form that compiled code can play. Wrappers use it too."""
    first = policy.start(seen_by(policy, problem))
    check_form(policy.name, first)
    compiled = first if state_class(type(first)) else python_policy_state(first, problem)
    return without_delay(policy, compiled)


def first_states(
    policy: PolicyDescription,
    problem: Problem,
    seed: int,
    replicates: range = range(1),
    *,
    code_of: Any = (),
    one_scene: bool = False,
) -> Starts:
    """Checked, private first states: one for all replicates, or one each if `start` draws.

    `code_of` is as for `kept`. `one_scene` tells that the features never change.
    """

    def start() -> Any:
        first = begin(policy, problem)
        if holds_users_code(policy):
            check_overlap(first)
        if holds_users_code(policy) and not code_of:  # that code has been looked at, in its place
            check_methods(policy, first, HOOKS, _CALLED)
        return kept(first, code_of=code_of)

    states = started(policy, start, ("policy", seed), replicates)
    if holds_users_code(policy):
        check_pairing(states[0], problem, policy.sees, one_scene=one_scene)
    return states
