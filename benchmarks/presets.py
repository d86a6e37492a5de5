"""The papers' constants against our own, each policy on the kind of problem that it is for."""

from functools import partial

import numpy as np

import banditlab as bl
from benchmarks.tables import mean_and_error, table

P, INSTANCES = bl.policies, 50


def _scenario(random, policies, *, K=12, d=4, T=5000, S=1, **options):
    vectors = random.normal(size=(K + 1, d))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return bl.Scenario(bl.envs.Linear(S * vectors[0], actions=vectors[1:], **options), policies, T)


def regrets() -> str:
    hvt = P.HvtUCB(epsilon=0.99, nu=1.31, theta_bound=1)
    their_size = {"K": 50, "d": 2, "T": 18_000, "noise": bl.noise.StudentT(2.1)}
    heavy = {"noise": bl.noise.StudentT(1.5, 0.3)}
    cases = [
        ("Gaussian, σ = 1", P.LinTsallisINF(), P.LinUCB(), {}),
        ("Gaussian, σ = 1", P.PhasedElimination(), P.LinUCB(), {}),
        ("Student, 1.5 degrees, times 0.3", P.HvtUCB(), P.LinUCB(), heavy),
        ("Its paper's", hvt, P.LinUCB(), their_size),
        ("Logistic, ‖θ‖ = 3", P.OFULMLogB(), P.LogisticUCB(), {"S": 3, "link": "logistic"}),
    ]
    rows = []
    for noise, policy, rival, options in cases:
        policies = {"ours": policy, "theirs": policy.replace(preset="theory")}
        policies |= {"rival": rival, "uniform": P.Uniform()}
        instances = bl.RandomScenario(partial(_scenario, policies=policies, **options))
        result = instances.run(replicates=INSTANCES, traces=[], progress=False)
        finals = (mean_and_error(result.final(label)) for label in policies)
        rows.append([f"`{policy.name}`", noise, *finals])
    header = "Policy", "Noise", '`"practical"`', '`"theory"`', "`LinUCB` or `LogisticUCB`"
    return table([*header, "`Uniform`"], rows)
