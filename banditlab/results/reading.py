"""Reading a result from a file's document, and checking that its parts fit together."""

from typing import Any

import numpy as np

from banditlab.base import checks
from banditlab.envs.delays import checked_delay
from banditlab.envs.environment import Environment
from banditlab.envs.events import in_order
from banditlab.policies.policy import Policy
from banditlab.results.files import HISTORY, STREAM_NUMBERS, Decoder, migrate
from banditlab.results.kinds import CURVES
from banditlab.results.missing import UnknownCurves
from banditlab.results.result import ByLabel, Result, pulls_by_label


def read_result(run: dict[str, Any], table: dict[str, Any], decode: Decoder) -> Result:
    """The reverse of `files.describe` and `files.tabulate`."""

    def array(data: Any, *shape: int, further_axes: bool = False) -> Any:
        values = decode(data)
        if (values.shape[: len(shape)] if further_axes else values.shape) != shape:
            raise ValueError(f"an array has the shape {values.shape}, where {shape} belongs")
        return values

    env, policies = decode(run["env"]), dict(decode(run["policies"]))
    if not isinstance(env, Environment):
        raise ValueError("its env is no environment")
    if not policies or not all(
        isinstance(k, str) and isinstance(v, Policy) for k, v in policies.items()
    ):
        raise ValueError("its policies are not policies with labels")
    each = dict(zip(policies, table["policies"], strict=True))
    replicates, t = checks.count("replicates", run["replicates"]), checks.natural("t", run["t"])
    rounds = decode(table["rounds"])
    steps = np.diff(rounds, prepend=0)
    if rounds.dtype != np.int64 or rounds.ndim != 1 or (steps < 1).any() or steps.sum() != t:
        raise ValueError(f"its rounds don't lead up to round {t}")
    shape = replicates, len(rounds)

    def history(data: Any) -> Any:
        columns = {k: array(data[k], replicates, t, further_axes=k == "context") for k in HISTORY}
        if "available" in data:
            columns["available"] = array(data["available"], replicates, t, env.n_arms).astype(bool)
        fields = [(k, values.dtype, values.shape[2:]) for k, values in columns.items()]
        lines = np.recarray((replicates, t), fields)
        for name, values in columns.items():
            lines[name] = values
        return lines

    def traces(data: Any) -> dict[str, Any]:
        return {name: array(item, *shape, further_axes=True) for name, item in data.items()}

    def curves(name: str) -> Any:
        if name == "hindsight_regret" and all(own[name] is None for own in each.values()):
            return UnknownCurves(each, str(table.get("no_hindsight", "")))
        return ByLabel({k: array(own[name], *shape) for k, own in each.items()})

    pulls = {k: array(own["pulls"], *shape, env.n_arms) for k, own in each.items() if own["pulls"]}
    errors = table.get("common_errors")
    result = Result(
        env=env,
        policies=policies,
        events=in_order(decode(run["events"])),
        replicates=replicates,
        seed=checks.seed_number("seed", run["seed"]),
        horizon=None if run["horizon"] is None else checks.count("horizon", run["horizon"]),
        delay=checked_delay("delay", decode(run.get("delay", 0))),
        **{name: checks.natural(name, run.get(name, 0)) for name in STREAM_NUMBERS},
        metrics=tuple(map(str, table.get("metrics", ()))),
        version=str(table["version"]),
        rounds=rounds,
        theta=array(table["theta"], len(rounds), *np.shape(env.theta)),
        variation=array(table["variation"], len(rounds)),
        **{name: curves(name) for name in CURVES},
        pulls=pulls_by_label(env, pulls),
        _common_errors=array(errors, len(rounds)) if errors else None,
        _traces=ByLabel({k: traces(own["traces"]) for k, own in each.items()}),
        _offered=ByLabel({k: tuple(own["published"]) for k, own in each.items()}),
        _history={k: history(own["history"]) for k, own in each.items() if own["history"]},
    )
    migrate(result)
    return result
