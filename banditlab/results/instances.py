"""The result of a run in which each replicate had an instance of its own, and its file."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from banditlab.base.arrays import Array
from banditlab.base.atomic_write import PathLike
from banditlab.results.files import STREAM_NUMBERS, Decoder, describe, tabulate
from banditlab.results.kinds import RegretKind
from banditlab.results.reading import read_result
from banditlab.results.result import ByLabel, Result
from banditlab.storage.archive import Writer
from banditlab.storage.codec import Encoder, decode
from banditlab.storage.placeholders import placeholders_in

# These describe one instance. The whole has them only where all instances agree.
_OF_AN_INSTANCE = ("env", "policies", "events", "delay", "theta", "variation")


def _shared(name: str) -> Any:
    def read(result: "InstancesResult") -> Any:
        if not result.has(name):
            _differs(name, name)
        return getattr(result.instances[0], name)

    shared = functools.cached_property(read)
    shared.__doc__ = f"The instances' {name}, if they all have the same."
    return shared


def _differs(what: str, member: str) -> NoReturn:
    raise AttributeError(
        f"{what} differs between the instances of this result: take one replicate's, as in "
        f"result.instances[0].{member}"
    )


def _stacked(arrays: Sequence[Any], what: str, member: str) -> Any:
    if len({(array.shape, array.dtype) for array in arrays}) > 1:
        _differs(f"the shape of {what}", member)
    return np.concatenate(arrays).view(type(arrays[0]))


class InstancesResult(Result):
    """A `Result` whose replicate r is `instances[r]`, itself a `Result` of one replicate.

    `env`, `policies`, `events`, `delay`, `theta` and `variation` can be read where all instances
    have the same, as `has` tells. Otherwise an error says where to find each instance's.
    """

    instances: tuple[Result, ...] = ()
    _draw: Callable[[int], Any] | None = None
    env, policies, events, delay, theta, variation = map(_shared, _OF_AN_INSTANCE)

    def __init__(self, instances: Sequence[Result]) -> None:
        first = instances[0]
        for one in instances:
            fits = one.labels == first.labels and np.array_equal(one.rounds, first.rounds)
            if not fits or one.replicates != 1:
                raise ValueError("its instances differ in their labels or their rounds")
        for number, one in enumerate(instances):
            for name in STREAM_NUMBERS:  # the pickles of earlier releases lack them
                vars(one).setdefault(name, number)
        names = "seed", "horizon", "version", "rounds", "metrics"
        common = {name: getattr(first, name) for name in names}
        vars(self).update(common, instances=tuple(instances), replicates=len(instances))

    def has(self, name: str) -> bool:
        if name not in _OF_AN_INSTANCE:
            return all(one.has(name) for one in self.instances)
        first, *others = (getattr(one, name) for one in self.instances)
        is_array = isinstance(first, np.ndarray)
        return all(np.array_equal(first, x) if is_array else first == x for x in others)

    def _curves(self, name: str) -> ByLabel[Any]:
        each: list[Mapping[str, Any]] = [getattr(one, name) for one in self.instances]
        labels = [label for label in self.labels if all(label in one for one in each)]
        return ByLabel({k: _stacked([one[k] for one in each], name, name) for k in labels})

    @functools.cached_property
    def regret(self) -> ByLabel[Array]:
        return self._curves("regret")

    @functools.cached_property
    def hindsight_regret(self) -> ByLabel[Array]:
        for one in self.instances:
            if not one.has("hindsight_regret"):
                return one.hindsight_regret
        return self._curves("hindsight_regret")

    @functools.cached_property
    def corruption(self) -> ByLabel[Array]:
        return self._curves("corruption")

    @functools.cached_property
    def pulls(self) -> ByLabel[Any]:
        lacking = (one.pulls for one in self.instances if not one.has("pulls"))
        return self._curves("pulls") if self.has("pulls") else next(lacking)

    @property
    def labels(self) -> list[str]:
        return self.instances[0].labels

    def traces(self, label: str) -> list[str]:
        return _in_all([one.traces(label) for one in self.instances])

    def offered_traces(self, label: str) -> list[str]:
        return _in_all([one.offered_traces(label) for one in self.instances])

    def trace(self, label: str, name: str) -> Any:
        each = [one.trace(label, name) for one in self.instances]
        return _stacked(each, repr(name), f"trace({label!r}, {name!r})")

    def has_history(self, label: str) -> bool:
        return all(one.has_history(label) for one in self.instances)

    def history(self, label: str) -> Any:
        each = [one.history(label) for one in self.instances]
        return _stacked(each, "the history", f"history({label!r})")

    def final(self, label: str, kind: str = "regret") -> Array:
        return np.concatenate([one.final(label, kind) for one in self.instances])

    # The instances are integrated on the same nodes, so their errors may all lean one way.
    def common_error(self, kind: RegretKind) -> float:
        return float(np.mean([one.common_error(kind) for one in self.instances]))

    def common_errors(self, kind: RegretKind) -> Array:
        errors: Array = np.mean([one.common_errors(kind) for one in self.instances], axis=0)
        return errors

    def redraw_with(self, draw: Callable[[int], Any]) -> None:
        """`draw(r)` gives instance r's scenario, for a replay that lacks the user's code."""
        vars(self)["_draw"] = draw

    def _holding(self, replicate: int) -> tuple[Result, int]:
        one = self.instances[replicate]
        if self._draw and any(placeholders_in([one.env, one.policies, one.events])):
            own = self._draw(replicate)
            one = dataclasses.replace(one, env=own.env, policies=own.policies, events=own.events)
        return one, 0

    def save(self, path: PathLike) -> None:
        writer = Writer()
        writer.write(path, to_document(self, Encoder(writer.keep)))

    def __reduce__(self) -> tuple[Any, ...]:
        return InstancesResult, (self.instances,)


def _in_all(lists: list[list[str]]) -> list[str]:
    return [name for name in lists[0] if all(name in one for one in lists)]


def to_document(result: Result, encode: Encoder) -> dict[str, Any]:
    if isinstance(result, InstancesResult):
        return {"instances": [to_document(one, encode) for one in result.instances]}
    return {"run": describe(result, encode), "results": tabulate(result, encode)}


def from_document(document: dict[str, Any], read: Decoder) -> Result:
    if "instances" not in document:
        return read_result(document["run"], document["results"], read)
    return InstancesResult(
        [
            read_result(dict.fromkeys(STREAM_NUMBERS, number) | one["run"], one["results"], read)
            for number, one in enumerate(document["instances"])
        ]
    )


def without_code(result: Result) -> Result:
    """As a file would give it back: the user's own classes and functions become their names."""
    arrays: list[Any] = []

    def keep(array: Any) -> str:
        arrays.append(array)
        return str(len(arrays) - 1)

    document = to_document(result, Encoder(keep))
    return from_document(document, lambda data: decode(data, lambda name: arrays[int(name)]))
