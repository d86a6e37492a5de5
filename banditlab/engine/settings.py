"""Everything that is fixed for a whole run."""

import dataclasses
import functools
from collections.abc import Iterable
from typing import Any

from banditlab.base import checks
from banditlab.base.arrays import Array, Integers
from banditlab.base.checks import shown
from banditlab.compiler.arena import Layout, named_arrays
from banditlab.compiler.decorators import is_built_in
from banditlab.compiler.kept_state import kept
from banditlab.compiler.user_code import frozen
from banditlab.engine.attacks.start import first_attack_layouts
from banditlab.engine.own_functions import Metrics
from banditlab.engine.parameter_path import Visit
from banditlab.engine.tape import Tape, new_tape
from banditlab.envs.checked import first_state
from banditlab.envs.delays import Delay, arrival_of
from banditlab.envs.environment import Environment
from banditlab.envs.events import Corrupt
from banditlab.envs.linear import Linear
from banditlab.envs.ruler import Ruler
from banditlab.envs.variety import Variety, variety_of
from banditlab.policies.caveats import Caveats, caveats
from banditlab.policies.labels import labelled
from banditlab.policies.own_draws import Starts, keeping_code
from banditlab.policies.policy import Policy
from banditlab.policies.round_order import counts_rounds
from banditlab.policies.starting import first_states, seen_by
from banditlab.policies.unset import Limits, as_first_played, filled
from banditlab.policies.waiting_room import room_under, with_room
from banditlab.problem.description import holds_users_code
from banditlab.problem.problem import Problem
from banditlab.problem.scale import coarse

_KEPT_STATE_BYTES = 1 << 16
_OF_THE_ENVIRONMENT = ("env_state", "variety", "ruler")


@dataclasses.dataclass(frozen=True, eq=False)
class Settings:
    """A run's arguments. Environment, policies and attackers start once, and keep their code."""

    env: Environment
    policies: dict[str, Policy]
    replicates: int
    seed: int
    horizon: int | None
    threads: int | None
    record: Integers | None
    traces: tuple[str, ...] | None
    history: bool
    delay: int | Delay = 0
    first_replicate: int = 0  # replicate k takes the random streams of this number plus k
    keeps_pulls: bool = False  # whatever their size, as in a pickle from before their budget
    instance: int = 0  # its number, if the run is one of a family's random instances
    metrics: Metrics = ()

    def thread_count(self) -> int:
        return 1 if self.replicates == 1 else min(self.threads or cores(), self.replicates)

    @property
    def replicates_text(self) -> str:
        """Such as "20 replicates", or "replicate 7" for one that was taken out of a result."""
        if self.first_replicate and self.replicates == 1:
            return f"replicate {self.first_replicate}"
        return checks.counted(self.replicates, "replicate")

    @property
    def path_seed(self) -> int:
        """For a followed function that draws. Each random instance has its own."""
        return self.seed + (self.instance << 64)

    def new_tape(self, thetas: Array, length: int | None = None) -> Tape:
        tape = new_tape(self.env, self.variety, self.seed, thetas, length)
        tape.first_replicate.value = self.first_replicate
        return tape

    @functools.cached_property
    def metric_code(self) -> dict[str, Any]:
        """The metrics as they stood when the run took them."""
        return {name: frozen(function) for name, function in self.metrics}

    @functools.cached_property
    def env_state(self) -> Any:
        return kept(first_state(self.env, self.seed))

    @functools.cached_property
    def variety(self) -> Variety:
        return variety_of(self.env, self.env_state)

    @functools.cached_property
    def ruler(self) -> Ruler:
        return Ruler(self.env, self.env_state, self.horizon)

    @functools.cached_property
    def problem(self) -> Problem:
        """What policies are told."""
        return self.ruler.problem(self.horizon)

    @functools.cached_property
    def limits_by_label(self) -> dict[str, Limits]:
        """For the policies with options that follow the problem."""
        explored = type(self.env) is Linear and not self.env.n_scenes  # fresh actions
        found = {
            label: Limits(one, seen_by(one, self.problem), explored=explored)
            for label, one in self.policies.items()
        }
        return {label: limits for label, limits in found.items() if limits}

    def played(self, label: str) -> Policy:
        """The policy with the values written out that it takes from the problem."""
        policy = self.policies[label]
        return filled(policy, seen_by(policy, self.problem))

    def caveats(self, visited: Iterable[Visit]) -> Caveats:
        """The policies' assumptions that these parameters and contexts break."""
        extents = (self.env.with_contexts(law).extent(theta) for theta, law in visited)
        return caveats(self.policies, self.problem, extents)

    def require_scale(self, visited: list[Visit]) -> None:
        """Refuse true parameters and contexts at which an option that followed the first does harm.

        To follow these too, a policy would have to know of events before they are injected.
        """
        for theta, law in visited if visited and self.limits_by_label else ():
            assert self.problem.scale
            scale = (Ruler(self.env.with_contexts(law)) if law else self.ruler).at(theta)
            # θ doesn't move the features, so they stay as the policies were told them.
            features = coarse(scale.features) if law else self.problem.scale.features
            where = f"an event takes θ to {shown(theta.round(3).tolist())}, where means"
            if law:
                where = f"shifted contexts reach a length of {scale.features:.3g}, and means then"
            for label, limits in self.limits_by_label.items():
                if found := limits.outgrown(scale._replace(features=features)):
                    name, played = found
                    raise ValueError(
                        f"{where} reach {scale.mean:.3g} in size. For {label!r}, {played}, which "
                        f"suits only the first θ{' and contexts' * bool(law)}: give it {name}= "
                        "for the whole run"
                    )

    @functools.cached_property
    def policy_starts(self) -> dict[str, Starts]:
        return {}

    @property
    def _streams(self) -> tuple[int, range]:
        return self.seed, range(self.first_replicate, self.first_replicate + self.replicates)

    def policy_state(self, label: str) -> Any:
        """The policy's state at round 0 of the first replicate, which no run changes."""
        return self.policy_states(label)[0]

    @functools.cached_property
    def earlier_starts(self) -> dict[str | int, Starts]:
        """Starts whose code holds if they are made again: by label, or by an attacker's id."""
        return {}

    def policy_states(self, label: str) -> Starts:
        if label not in self.policy_starts:
            room, earlier = (
                room_under(arrival_of(self.delay), self.horizon),
                self.earlier_starts.get(label),
            )

            def start(policy: Policy) -> Starts:
                return first_states(
                    policy,
                    with_room(self.problem, room),
                    *self._streams,
                    code_of=earlier[0] if earlier else (),
                    one_scene=self.env.n_scenes == 1,
                )

            self.policy_starts[label] = keeping_code(self.policies[label], start, earlier)
        return self.policy_starts[label]

    @functools.cached_property
    def attack_starts(self) -> dict[Any, tuple[Corrupt, Starts]]:
        return {}  # holds each event, so that its id stays its own

    def attack_layout(self, event: Corrupt) -> Layout:
        """The layout of one state: the event's `AttackStage` at its start, with no budget yet."""
        return self.attack_layouts(event)[0]  # type: ignore[no-any-return]

    def attack_layouts(self, event: Corrupt) -> Starts:
        if (key := _attack_key(event)) not in self.attack_starts:

            def start(event: Corrupt) -> Starts:
                world = self.env, self.env_state, self.horizon
                return first_attack_layouts(event, *world, *self._streams)

            earlier = self.earlier_starts.get(id(event.attacker))
            self.attack_starts[key] = event, keeping_code(event, start, earlier)
        if (layouts := self.attack_starts[key][1]).code:
            self.earlier_starts.setdefault(id(event.attacker), layouts)
        return layouts

    def forget_attack(self, event: Corrupt) -> None:
        """After a refusal, so that the event starts anew once its code has been mended."""
        _, refused = self.attack_starts.pop(_attack_key(event), (event, None))
        if refused and self.earlier_starts.get(id(event.attacker)) is refused:
            del self.earlier_starts[id(event.attacker)]

    def varied(self, **changes: Any) -> "Settings":
        """With other options or policies. All that stays keeps the code that it has."""
        changed = dataclasses.replace(self, **changes)
        same = staying = [k for k, one in changed.policies.items() if self.policies.get(k) is one]
        attacks = self.attack_starts
        earlier = {key: one for key, one in self.earlier_starts.items() if isinstance(key, int)}
        if changes.keys() & {"seed", "replicates", "first_replicate"}:  # `start` draws anew
            same = [label for label in same if not self.policy_states(label).drawn]
            attacks = {key: one for key, one in attacks.items() if not one[1].drawn}
        if "metrics" not in changes:
            vars(changed).update(metric_code=self.metric_code)
        # These were made for one delay, and so start anew for another.
        delayed = same if changed.delay != self.delay else []
        anew = [label for label in delayed if counts_rounds(self.policy_state(label))]
        same = [label for label in same if label not in anew]
        vars(changed).update(
            {name: getattr(self, name) for name in _OF_THE_ENVIRONMENT},
            policy_starts={label: self.policy_states(label) for label in same},
            attack_starts=attacks,
            earlier_starts=earlier | {label: self.policy_states(label) for label in staying},
        )
        return changed

    def share_starts(self, other: "Settings") -> bool:
        """Take the policies' first states from `other`, if it poses them the same problem.

        The caller must know that no code of the user's has changed since `other` started.
        """
        mine, others = (
            (one.problem, one.delay, one.env.n_scenes, one.policies) for one in (self, other)
        )
        try:
            alike = mine == others
        except Exception:  # a user's field, such as a DataFrame, may not compare
            alike = False
        if not alike or any(starts.drawn for starts in other.policy_starts.values()):
            return False
        vars(self).update(policy_starts=other.policy_starts, limits_by_label=other.limits_by_label)
        return True

    def shares_starts_with(self, other: "Settings") -> bool:
        return self.policy_starts is other.policy_starts

    def start_as(self, other: "Settings", replicate: int) -> None:
        """Take the code and the first states that one replicate of `other` was played with."""
        if self.metrics == other.metrics:
            vars(self).update(metric_code=other.metric_code)
        if self.env is not other.env:
            return
        vars(self).update({k: v for k, v in vars(other).items() if k in _OF_THE_ENVIRONMENT})
        for label, starts in list(other.policy_starts.items()):
            if self.policies.get(label) is other.policies[label]:
                self.policy_starts[label] = starts.of(replicate)
        for key, (event, starts) in list(other.attack_starts.items()):
            self.attack_starts[key] = event, starts.of(replicate)

    def lightened(self) -> "Settings":
        """For one of many results to keep: without the first states that are built in, or large."""
        light = dataclasses.replace(self)
        vars(light).update(metric_code=self.metric_code)
        if holds_users_code(self.env):
            vars(light).update({name: getattr(self, name) for name in _OF_THE_ENVIRONMENT})
        for label, starts in self.policy_starts.items():
            size = len(starts) * sum(array.nbytes for _, array in named_arrays(starts[0]))
            if holds_users_code(self.policies[label]) and size <= _KEPT_STATE_BYTES:
                light.policy_starts[label] = starts
        own = {key: one for key, one in self.attack_starts.items() if holds_users_code(one[0])}
        light.attack_starts.update(own)
        return light

    def with_policy(
        self, label: str, policy: Policy | None, *, code_of: str | None = None
    ) -> "Settings":
        """With one policy added, replaced or dropped.

        It takes the code that the label `code_of` has, or else its code as it now stands.
        """
        others = self.varied(policies={k: v for k, v in self.policies.items() if k != label})
        policies = {k: v for k, v in {**self.policies, label: policy}.items() if v is not None}
        changed = others.varied(policies=labelled(policies))
        if code_of is not None:
            changed.earlier_starts[label] = self.policy_states(code_of)
        return changed

    def relabelled(self, label: str, new_label: str) -> "Settings":
        """With one label changed. Every policy keeps its place and its code."""

        def moved(by_label: dict[str, Any]) -> dict[str, Any]:
            return {new_label if k == label else k: v for k, v in by_label.items()}

        changed = self.varied(policies=moved(self.policies))
        vars(changed).update(policy_starts=moved({k: self.policy_states(k) for k in self.policies}))
        return changed

    def __getstate__(self) -> dict[str, Any]:
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return {**fields, "format": 3}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if vars(self).pop("format", 2) < 3:
            problem = self.env.problem(self.horizon)
            vars(self).update(policies=as_first_played(self.policies, problem))


def _attack_key(event: Corrupt) -> Any:
    """Equal built-in attackers start alike. A user's starts anew at each event, on kept code."""
    return event.attacker if is_built_in(type(event.attacker)) else id(event)


@functools.cache
def cores() -> int:
    """The cores that this process may use, within any quota of its container."""
    import joblib  # here, as it takes a while and a run on one thread never needs it

    return int(joblib.cpu_count())
