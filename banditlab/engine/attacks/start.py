"""Starting an attacker on an environment."""

from typing import Any

from banditlab.compiler.arena import Layout
from banditlab.compiler.cells import Counter, Scalar
from banditlab.compiler.errors import check_signatures
from banditlab.compiler.kept_state import kept
from banditlab.compiler.methods import state_class
from banditlab.engine.attacks.python_attacker import python_attacker_state
from banditlab.engine.attacks.stages import Account, AttackStage, FeedbackAttack, MeanAttack
from banditlab.envs.attacker import Attacker, AttackProblem
from banditlab.envs.attackers import SuppressState
from banditlab.envs.environment import Environment
from banditlab.envs.events import Corrupt
from banditlab.envs.noise import Bernoulli
from banditlab.own_code.overlap import check_overlap
from banditlab.own_code.unused_methods import check_methods
from banditlab.policies.own_draws import Starts, started
from banditlab.problem.description import holds_users_code


def first_attack_layouts(
    event: Corrupt, env: Environment, horizon: int | None, seed: int, replicates: range
) -> Starts:
    """Layouts of one state, the `AttackStage`."""

    def start() -> Layout:
        return Layout([_first_stage(event.attacker, env, horizon)])

    return started(event.attacker, start, ("attacker", seed, event.at), replicates)


def _first_stage(attacker: Any, env: Environment, horizon: int | None) -> AttackStage:
    """The attack as it begins, with a private copy of the attacker's code and data."""
    problem = AttackProblem(
        **vars(env.problem(horizon)),
        noise_scale=env.extent(env.parameter(env.theta)).noise_scale,
        bernoulli=isinstance(env.noise_law, Bernoulli),
    )
    first = attacker.start(problem) if isinstance(attacker, Attacker) else attacker
    if isinstance(first, SuppressState):
        attack: Any = MeanAttack(first)
    else:
        _check_form(type(attacker).__name__, first)
        first = first if state_class(type(first)) else python_attacker_state(first, problem)
        if holds_users_code(attacker):
            check_overlap(first)
            check_methods(attacker, first, ["corrupt"], "a run calls only corrupt of an attacker")
        attack = FeedbackAttack(kept(first))
    account = Account(Scalar(), Scalar(), Scalar())
    return AttackStage(attack, account, Counter(), Counter())


def _check_form(who: str, first: Any) -> None:
    if isinstance(first, type) or not callable(getattr(first, "corrupt", None)):
        given = "a class" if isinstance(first, type) else f"a {type(first).__name__}"
        raise TypeError(
            f"{who}.start must return an object with corrupt(view, arm, reward), not {given}"
        )
    check_signatures(first, {"corrupt": ("view", "arm", "reward")})
