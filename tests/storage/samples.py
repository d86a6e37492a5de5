"""What the tests of files and scripts save."""

import dataclasses
import hashlib
import json
import zipfile

import numpy as np

import banditlab as bl
from banditlab.problem.description import Description
from tests.support import assert_same

# A new description whose required argument is not a number like 0.25 needs a line in one of these
# tables: by the argument's name, or else by the class's.
_REQUIRED = {
    "arm": 1,
    "at": 3,
    "arms": ("left", "right"),
    "budget": 2.5,
    "classes": ("no", "yes"),
    "contexts": [[1.0, 0.0], [0.0, 1.0]],
    "dim": 2,
    "every": 5,
    "labels": [0, 1],
    "means": [0.2, 0.8],
    "points": [[1.0, 0.0], [0.0, 1.0]],
    "policy": bl.policies.LinUCB(reg=0.5),
    "rewards": [[1.0, 0.0], [0.25, 0.5]],
    "rounds": 7,
    "sequence": [[0.5, 0.5]],
    "size": 3,
    "theta": [0.6, 0.3],
}
_SPECIAL = {
    "Contextual": {"theta": [[0.1, 0.2], [0.3, 0.0]]},
    "Misspecified": {"env": bl.envs.Linear([0.6, 0.3], actions=np.eye(2)), "errors": [[0.1, -0.1]]},
}


def one_of_each():
    """An instance of every exported description, by its public name."""
    classes = {name: getattr(bl, name) for name in ("Shift", "Drift", "Follow", "Corrupt")}
    for prefix in (
        "envs",
        "policies",
        "noise",
        "contexts",
        "adversaries",
        "attackers",
        "delays",
        "data",
    ):
        namespace = getattr(bl, prefix)
        classes |= {f"{prefix}.{name}": getattr(namespace, name) for name in namespace.__all__}
    found = {}
    for name, cls in classes.items():
        if isinstance(cls, type) and issubclass(cls, Description):
            needed = [f.name for f in dataclasses.fields(cls) if f.default is dataclasses.MISSING]
            arguments = {field: _REQUIRED.get(field, 0.25) for field in needed}
            found[name] = cls(**arguments | _SPECIAL.get(cls.__name__, {}))
    return found


def eventful(**options):
    """A simulation at round 40, in the middle of a drift and of an attack, with more to come."""
    env = bl.envs.Linear([0.8, 0.1], n_arms=4, noise=bl.noise.Uniform(0.3))
    policies = {"λ = ½": bl.policies.LinUCB(reg=0.5), "UCB": bl.policies.UCB()}
    events = [bl.Shift(10, [0, 0.7]), bl.Follow(70, bl.adversaries.Periodic(8))]
    sim = bl.Simulation(env, policies, replicates=2, seed=7, events=events, **options)
    sim.step(30)
    sim.drift(25, [-0.5, 0.2], "arc")
    sim.corrupt(20)
    sim.step(10)
    return sim


def assert_identical(first, second):
    """Two results agree in all that they hold."""
    assert_same(first, second)
    for name in ("env", "policies", "events", "replicates", "seed", "horizon", "delay", "_offered"):
        assert getattr(first, name) == getattr(second, name), name
    assert first._history.keys() == second._history.keys()
    for label in first._history:
        assert first.history(label).dtype == second.history(label).dtype
        for name in first.history(label).dtype.names:
            np.testing.assert_array_equal(first.history(label)[name], second.history(label)[name])


def repack(path, change=None, method=zipfile.ZIP_STORED, *, digest=True, **replaced):
    """Write a file again as a sound zip, with `change(document)` made and members replaced.

    With `digest` the change is covered up, so that it reaches the checks behind the digest.
    """
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["banditlab.json"])
    if change:
        change(document)
    if digest:
        del document["digest"]
        text = json.dumps(document, sort_keys=True)
        document["digest"] = hashlib.sha256(text.encode()).hexdigest()
    members["banditlab.json"] = json.dumps(document)
    members |= {f"{name}.npy": content for name, content in replaced.items()}
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
