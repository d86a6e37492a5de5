"""Every exported policy, with default options."""

import banditlab as bl

_INNER = bl.policies.LinUCB()
# Restart's period divides no test's horizon, so that each run ends with something learnt.
_WRAPPED = dict.fromkeys(["PerArm", "OracleRestart", "DetectAndRestart"], (_INNER,))
_WRAPPED["Restart"] = _INNER, 270
EVERY_POLICY = {
    name: getattr(bl.policies, name)(*_WRAPPED.get(name, [])) for name in bl.policies.__all__
}


def seeing(kind):
    return {name: policy for name, policy in EVERY_POLICY.items() if policy.sees == kind}
