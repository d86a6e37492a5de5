"""How long policies in NumPy's style take to compile and to play.

Times are CPU times, with the built-in kernels cached. A round includes the environment's draw, and
is the best of five alternating runs on one thread.
"""

import inspect
import json
import sys
import time
import warnings

import numpy as np

import banditlab as bl
from benchmarks import numpy_policies
from benchmarks.processes import figures
from benchmarks.tables import table

SIZES = (2, 20), (10, 50)  # d × K
UPDATE = "    def update(self, turn, arm, reward):\n"
# Each policy, and the built-in one that does most nearly the same work.
MODELS = {
    "LinUCB": bl.policies.LinUCB(),
    "Thompson": bl.policies.LinTS(),
    "SlidingWindow": bl.policies.SWLinUCB(30),
    "Softmax": bl.policies.EXP3(),
    "Elimination": bl.policies.UCB(),
    "PerArm": bl.policies.PerArm(bl.policies.LinUCB()),
    "Logistic": bl.policies.LogisticUCB(),
}


def environment(policy, d, K):
    if policy.sees == "actions":
        return bl.envs.Linear(np.eye(d)[0], n_arms=K)
    if policy.sees == "contexts":
        return bl.envs.Contextual(np.random.default_rng(0).uniform(-1, 1, (K, d)) / d)
    return bl.envs.MultiArmed(np.linspace(0, 1, K))


def typed_anew(name):
    """The policy from a cell that was just run. One line in it is new, so no cache has it."""
    line = f"        reward += {1e-12 * np.random.default_rng().random()}\n"
    source = inspect.getsource(numpy_policies).replace(UPDATE, UPDATE + line)
    exec(source, scope := {"__name__": "cell"})
    return scope[name]()


def seconds(env, policy, rounds):
    start = time.process_time()
    bl.run(env, policy, rounds, threads=1, traces=[])
    return time.process_time() - start


def measure(names):
    warnings.simplefilter("ignore")
    found = {}
    for name in names:
        model, first, edited = MODELS[name], typed_anew(name), typed_anew(name)
        envs = [environment(first, d, K) for d, K in SIZES]
        seconds(envs[0], model, 10)
        found[name] = {"compile": [seconds(envs[0], policy, 10) for policy in (first, edited)]}
        runs = (
            [
                [seconds(env, policy, rounds) / rounds for policy in (edited, model)]
                for _ in range(5)
            ]
            for env, rounds in zip(envs, (100_000, 15_000), strict=True)
        )
        found[name]["round"] = [np.min(pairs, axis=0).tolist() for pairs in runs]
    return found


def warm():
    seconds(bl.envs.Linear([1, 0]), MODELS["LinUCB"], 10)


def policies() -> str:
    # If the built-in kernels were compiled in the same process, Numba would have a head start.
    figures("-m", __name__, "warm")
    rows = [
        [
            name,
            *(f"{seconds:.1f} s" for seconds in one["compile"]),
            *(f"{1e9 * ours:,.0f} ns, {ours / theirs:.1f}×" for ours, theirs in one["round"]),
            f"`{type(MODELS[name]).__name__}`",
        ]
        for name, one in figures("-m", __name__, *MODELS).items()
    ]
    sizes = (f"A round, {d} × {K}" for d, K in SIZES)
    return table(["Policy", "First compile", "After an edit", *sizes, "Against"], rows)


if __name__ == "__main__":
    print(json.dumps(warm() if sys.argv[1:] == ["warm"] else measure(sys.argv[1:])))
