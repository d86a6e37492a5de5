"""The labels under which policies play."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from banditlab.base.checks import shown
from banditlab.policies.policy import PlainPolicy, Policy, as_policy


def checked_label(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise TypeError(f"a policy's label must be some text, not {shown(value)}")
    return value


def labelled(policies: Any) -> dict[str, Policy]:
    """One policy, a list or a dict, as a dict with unique labels."""
    if isinstance(policies, Mapping):
        named = {checked_label(k): as_policy(f"policies[{k!r}]", v) for k, v in policies.items()}
    else:
        several = isinstance(policies, Iterable) and not hasattr(policies, "select")
        listed = list(policies) if several and not isinstance(policies, str) else [policies]
        given = [as_policy("policies", policy) for policy in listed]
        names = Counter(policy.name for policy in given)
        named = {}
        for policy in given:
            plain = names[policy.name] == 1 or isinstance(policy, PlainPolicy)
            text = base = policy.name if plain else repr(policy)
            copy = 1
            while text in named:
                copy += 1
                text = f"{base} #{copy}"
            named[text] = policy
    if not named:
        raise ValueError("policies is empty: give at least one, such as bl.policies.UCB()")
    return named
