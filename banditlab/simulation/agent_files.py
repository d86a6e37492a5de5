"""Saving an agent and opening it again.

A simulation can be played again from its seed, but an agent's rounds are gone. So its file holds
its memory, by the names of the fields, and that is used only if each of them still fits. Memory
that this user did not sign is played with every index checked, and is never signed later.
"""

import dataclasses
from typing import Any

from banditlab.base import checks
from banditlab.base.atomic_write import PathLike
from banditlab.policies.agent import inputs
from banditlab.policies.agent.agent import Agent
from banditlab.policies.agent.named_memory import Misfit
from banditlab.problem.scale import stored_scale
from banditlab.simulation import supplied_code
from banditlab.storage.archive import Reader, Writer
from banditlab.storage.codec import Encoder, decode
from banditlab.storage.placeholders import Placeholder, placeholders_in

_PROBLEM = ("n_arms", "dim", "contexts", "horizon", "bounds")


def save_agent(agent: Agent, path: PathLike) -> None:
    _, arguments, (memory, objects, rounds) = agent.__reduce__()
    policy, problem, seed, names, checked, unseeded = arguments
    if objects:
        raise TypeError(
            f"{policy.name} keeps what it has learnt in a plain Python object, and a file holds "
            "only numbers: pickle this agent, or write its state with @bl.state"
        )
    parts = {name: getattr(problem, name) for name in (*_PROBLEM, "losses", "scale")}
    parts |= {"policy": policy, "seed": seed, "names": names, "memory": memory, "rounds": rounds}
    parts["unseeded"] = unseeded
    writer = Writer()
    encode = Encoder(writer.keep)
    writer.write(
        path, {"agent": {name: encode(part) for name, part in parts.items()}}, signed=not checked
    )


def load_agent(reader: Reader, policies: Any, functions: Any) -> Agent:
    with reader.checking():
        saved = {k: decode(part, reader.fetch) for k, part in reader.document["agent"].items()}
        by_label, law = {saved["policy"].name: saved["policy"]}, saved["contexts"]
    (policy,) = supplied_code.with_policies(by_label, policies).values()
    policy, saved["contexts"] = supplied_code.with_functions((policy, law), functions)
    if lacking := list(placeholders_in((policy, saved["contexts"]))):
        needs = (
            f"policies={policy!r}" if isinstance(policy, Placeholder) else f"functions={lacking}"
        )
        raise ValueError(
            f"This agent uses your own code, which no file holds: bl.load(path, {needs})"
        )
    with reader.checking():
        problem = inputs.agent_problem(policy, *(saved[name] for name in _PROBLEM))
        problem = dataclasses.replace(problem, losses=checks.flag("losses", saved["losses"]))
        problem = dataclasses.replace(problem, scale=stored_scale(saved.get("scale")))
        seed = checks.seed(saved["seed"])
        unseeded = checks.flag("unseeded", saved.get("unseeded", False))
        names = inputs.as_names(saved["names"])
    agent = Agent(policy, problem, seed, names, checked=not reader.is_own(), unseeded=unseeded)
    with reader.checking(but=Misfit):
        agent.__setstate__((saved["memory"], [], saved["rounds"]))
    return agent
