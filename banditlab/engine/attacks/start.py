"""Starting an attacker on an environment."""

from typing import Any

import numpy as np

from banditlab.compiler.arena import Layout, shared
from banditlab.compiler.cells import Counter, Scalar
from banditlab.compiler.errors import check_signatures
from banditlab.compiler.kept_state import kept
from banditlab.compiler.methods import state_class
from banditlab.engine.attacks.dealing import HiddenScene, KnownScene, ReactiveAttack
from banditlab.engine.attacks.distance import distance_state
from banditlab.engine.attacks.python_attacker import python_attacker_state, python_dealer_state
from banditlab.engine.attacks.stages import Account, AttackStage, FeedbackAttack, MeanAttack
from banditlab.envs.attacker import Attacker, AttackProblem, defines
from banditlab.envs.attackers import SuppressState
from banditlab.envs.checked import WithOwnNoise
from banditlab.envs.environment import Environment
from banditlab.envs.events import Corrupt
from banditlab.envs.noise import Bernoulli
from banditlab.envs.variety import variety_of
from banditlab.own_code.overlap import check_overlap
from banditlab.own_code.unused_methods import check_methods
from banditlab.policies.own_draws import Starts, started
from banditlab.problem.description import holds_users_code

_ADAPTIVE = {"corrupt": ("view", "arm", "reward")}
_REACTIVE = {"deal": ("view", "theta"), "observe": ("view", "arm", "reward")}
_CALLED = "a run calls only corrupt of an attacker, or else deal and observe"


def first_attack_layouts(
    event: Corrupt,
    env: Environment,
    env_state: Any,
    horizon: int | None,
    seed: int,
    replicates: range,
) -> Starts:
    """Layouts of one state, the `AttackStage`."""

    def start() -> Layout:
        attack = _first_attack(event.attacker, env, env_state, attack_problem(env, horizon))
        account = Account(Scalar(), Scalar(), Scalar())
        return Layout([AttackStage(attack, account, Counter(), Counter())])

    return started(event.attacker, start, ("attacker", seed, event.at), replicates)


def attack_problem(env: Environment, horizon: int | None) -> AttackProblem:
    return AttackProblem(
        **vars(env.problem(horizon)),
        noise_scale=env.extent(env.parameter(env.theta)).noise_scale,
        bernoulli=isinstance(env.noise_law, Bernoulli),
        env=env,
    )


def _first_attack(attacker: Any, env: Environment, env_state: Any, problem: AttackProblem) -> Any:
    """The attack as it begins, with a private copy of the attacker's code and data."""
    first = attacker.start(problem) if isinstance(attacker, Attacker) else attacker
    if isinstance(first, SuppressState):
        return MeanAttack(first)
    hooks, theta = _hooks(type(attacker).__name__, first), np.zeros(np.shape(env.theta))
    scene: Any = KnownScene()
    blind = env.takes_other_contexts or not variety_of(env, env_state).one_scene
    if state_class(type(first)):
        if blind:
            scene = HiddenScene(shared(np.zeros((0, 0))), shared(np.zeros(0)))
    elif hooks is _ADAPTIVE:
        first = python_attacker_state(first, problem)
    else:
        first = python_dealer_state(first, problem, theta, blind=blind)
    if holds_users_code(attacker):
        check_overlap(first)
        check_methods(attacker, first, list(hooks), _CALLED)
    if hooks is _ADAPTIVE:
        return FeedbackAttack(kept(first))
    means = env_state.env if isinstance(env_state, WithOwnNoise) else env_state
    return ReactiveAttack(kept(first), means, scene, distance_state(env), theta)


def _hooks(who: str, first: Any) -> dict[str, Any]:
    """The methods that a run will call, with their arguments."""
    if defines(first, "corrupt") and defines(first, "deal"):
        raise TypeError(
            f"{type(first).__name__} has both corrupt and deal, but an attack has one budget: "
            "keep one of them"
        )
    if not (defines(first, "corrupt") or defines(first, "deal")):
        given = "a class" if isinstance(first, type) else f"a {type(first).__name__}"
        raise TypeError(
            f"{who}.start must return an object with corrupt(view, arm, reward), or with "
            f"deal(view, theta), not {given}"
        )
    hooks: dict[str, Any] = _REACTIVE if defines(first, "deal") else _ADAPTIVE
    check_signatures(first, hooks)
    return hooks
