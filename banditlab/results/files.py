"""Writing a result: what was run, and what came of it.

`result` is a `Result` throughout. Its module imports this one, so the type can't be named here.
"""

from collections.abc import Callable
from typing import Any

from banditlab.base.atomic_write import PathLike
from banditlab.policies.unset import as_first_played
from banditlab.results.kinds import CURVES
from banditlab.storage.archive import Writer
from banditlab.storage.codec import Encoder, built_in_name
from banditlab.storage.placeholders import Placeholder

Decoder = Callable[[Any], Any]
STREAM_NUMBERS = ("first_replicate", "instance")
HISTORY = ("arm", "feedback", "propensity", "context")


def migrate(result: Any) -> None:
    """Write out the defaults with which an earlier release played, once its env is at hand."""
    if result.version.startswith(("0.1.", "0.2.")) and not isinstance(result.env, Placeholder):
        problem = result.env.problem(result.horizon)
        vars(result)["policies"] = as_first_played(result.policies, problem)


def describe(result: Any, encode: Encoder) -> dict[str, Any]:
    if own := [event for event in result.events if not built_in_name(event)]:
        raise TypeError(
            f"{own[0]!r} is of your own class, and no file could be opened without it: "
            "use bl.Follow with a function or an array"
        )
    return {
        "env": encode(result.env),
        "policies": [[label, encode(policy)] for label, policy in result.policies.items()],
        "events": encode(list(result.events)),
        "replicates": result.replicates,
        "seed": result.seed,
        "horizon": result.horizon,
        "t": result.t,
        **({"delay": encode(result.delay)} if result.delay else {}),
        **{name: getattr(result, name) for name in STREAM_NUMBERS if getattr(result, name)},
    }


def tabulate(result: Any, encode: Encoder) -> dict[str, Any]:
    known = [name for name in CURVES if result.has(name)]
    errors = result.common_errors("hindsight_regret")
    reason = getattr(result.hindsight_regret, "reason", None)

    def of_policy(label: str) -> dict[str, Any]:
        history = result.history(label) if result.has_history(label) else None
        names = () if history is None else history.dtype.names
        return {
            **{k: encode(getattr(result, k)[label]) if k in known else None for k in CURVES},
            "pulls": encode(result.pulls.get(label)),
            "traces": {name: encode(result.trace(label, name)) for name in result.traces(label)},
            "published": result.offered_traces(label),
            "history": None if history is None else {k: encode(history[k]) for k in names},
        }

    return {
        "version": result.version,
        **{name: encode(getattr(result, name)) for name in ("rounds", "theta", "variation")},
        **({"common_errors": encode(errors)} if errors.any() else {}),
        **({"no_hindsight": reason} if reason else {}),
        **({"metrics": list(result.metrics)} if result.metrics else {}),
        "policies": [of_policy(label) for label in result.policies],
    }


def save_result(result: Any, path: PathLike) -> None:
    writer = Writer()
    encode = Encoder(writer.keep)
    writer.write(path, {"run": describe(result, encode), "results": tabulate(result, encode)})
