"""Good and bad input to every public constructor and method: a clear error, or a sound result."""

import dis
import functools
import math
import traceback

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import banditlab as bl
from banditlab.base import memory
from tests.policies.test_pitfalls import FIXED, HOME, assert_finite, home
from tests.storage.samples import one_of_each
from tests.support import Listener, assert_same

pytestmark = [
    pytest.mark.long,
    pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning"),
    pytest.mark.xdist_group("every policy"),
]
REFUSALS = (ValueError, TypeError, KeyError, MemoryError)
NUMBERS = [0, 1, 2, 5, -1, 0.5, 1e-9, 1e-99, 1e9, 1e99, 1e300, 10**400, math.nan, -math.inf]
WORDS = ["", "it", "flip", "tie", "suppress", "arc", "sphere", "theory", "theta", "<b>"]
ARRAYS = [
    [],
    [0, 0],
    [1, 0],
    [1, 2],
    [0.2, 1e99],
    [math.nan, 1],
    [0.1, 0.2, 0.3],
    [[1, 0], [0]],
    ["a", "b"],
]
MATRICES = [np.eye(2), np.zeros((3, 2)), np.full((3, 2), 1e-200), np.ones((2, 2, 2))]
OTHERS = [None, True, 1j, {}, b"1", object, bl.policies.UCB(), bl.Shift(3, [0, 1])]
VALUES = [*NUMBERS, *WORDS, *ARRAYS, *MATRICES, *OTHERS]
DESCRIPTIONS = one_of_each()


@pytest.fixture(autouse=True)
def small_machine(monkeypatch):
    """So that a huge size is refused on every machine, and not allocated on a large one."""
    monkeypatch.setattr(memory, "available_bytes", lambda: 1 << 30)


def is_refusal(error):
    """Whether a `raise` of ours made it. NumPy's and Numba's own errors name no argument."""
    origin = error.__traceback__
    while origin.tb_next:
        origin = origin.tb_next
    # An error from C has no frame of its own, and seems to come from the line that called it.
    raised = dis.opname[origin.tb_frame.f_code.co_code[origin.tb_lasti]] == "RAISE_VARARGS"
    ours = origin.tb_frame.f_globals["__name__"].startswith("banditlab.")
    return raised and ours and "numba" not in str(error).lower() and len(str(error)) < 600


def vary(call, good, values=VALUES, pairs=10):
    """Make a call that must succeed, then try each value for each argument, then some pairs.

    Returns the arguments for which another value was accepted too.
    """
    call(**good)
    unclear = {}

    def accepts(changes):
        try:
            call(**good | changes)
        except REFUSALS as error:
            if not is_refusal(error):
                place = traceback.extract_tb(error.__traceback__)[-1]
                unclear[f"{place.filename}:{place.lineno}"] = f"{changes!r:.100}: {error!r:.200}"
            return False
        except Exception as error:
            error.add_note(f"with {changes}")
            raise
        return True

    taken = {name: [value for value in values if accepts({name: value})] for name in good}

    # Values that pass alone may still be too much together.
    if len(choices := {name: st.sampled_from(v) for name, v in taken.items() if v}) > 1:
        names = st.lists(st.sampled_from(list(choices)), min_size=2, max_size=2, unique=True)

        @settings(
            max_examples=pairs * len(choices),
            derandomize=True,
            deadline=None,
            suppress_health_check=HealthCheck,
        )
        @given(names.flatmap(lambda two: st.fixed_dictionaries({k: choices[k] for k in two})))
        def attempt(changes):
            accepts(changes)

        attempt()
    assert not unclear, str(unclear)
    return {name for name in good if any(repr(v) != repr(good[name]) for v in taken[name])}


def test_vary_notices_errors_that_are_not_ours_and_a_call_that_takes_nothing():
    def function(body):
        space = {"__name__": "banditlab.example", "np": np}
        exec(f"def call(x):\n    {body}", space)
        return space["call"]

    refuses = function("if x != 2: raise ValueError('x must be 2')")
    assert vary(refuses, {"x": 2}, [1, 2, 3]) == set()
    with pytest.raises(ValueError, match="x must be 2"):
        vary(refuses, {"x": 1}, [3])
    with pytest.raises(AssertionError, match="broadcast"):
        vary(function("np.ones(2) + np.ones(x)"), {"x": 2}, [3])


def use(made):
    """Play a few rounds with a description, in whatever role it has."""
    env, policy, events, delay = HOME["actions"], bl.policies.UCB(), [], 0
    if isinstance(made, bl.Policy):
        env, policy = home(made), made
    elif isinstance(made, bl.Environment):
        env, events = made, [bl.Corrupt(3, 1.0)]
    elif isinstance(made, bl.Attacker):
        events = [bl.Corrupt(2, 5.0, made)]
        if isinstance(made, bl.attackers.Punish | bl.attackers.Lure):
            env = HOME["arms"]  # on fresh actions these have no hindsight regret
    elif hasattr(made, "arrival"):
        policy, delay = Listener(), made
    elif hasattr(made, "at"):
        events = [made]
    elif hasattr(made, "thetas"):
        events = [bl.Follow(2, made)]
    elif hasattr(made, "second_moment"):
        env = bl.envs.Contextual(np.ones((2, min(made.dim, 9))), contexts=made)
    else:
        env = HOME["arms"].replace(noise=made)
    result = bl.run(env, {"it": policy}, 12, events=events, delay=delay)
    assert np.isfinite([result.regret["it"], result.hindsight_regret["it"]]).all()
    assert_finite(result)


@pytest.mark.parametrize("sample", DESCRIPTIONS.values(), ids=DESCRIPTIONS)
def test_every_argument_of_every_description(sample):
    # A wrapper compiles anew for each policy inside it.
    values = [value for value in VALUES if not isinstance(value, bl.Policy)]
    varied = vary(lambda **given: use(sample.replace(**given)), sample.arguments(), values)
    assert varied >= sample.ranges().keys()


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: bl.contexts.Box(10**9), "second moment"),
        (lambda: bl.policies.DynamicLinUCB(10**8), "lower window"),
        (lambda: bl.policies.LinUCB(sigma=1e99, scale=1e99), "lower scale"),
        (lambda: bl.policies.CWOFUL(5, alpha=1e99, scale=1e99), "lower scale"),
    ],
)
def test_options_that_are_too_large_together_or_for_the_machine(make, words):
    with pytest.raises(REFUSALS, match=words):
        use(make())


def test_the_options_of_a_simulation():
    def call(**options):
        sim = bl.Simulation(**options)
        assert sim.step(1) == 1 and np.isfinite(sim.result().summary()["mean"]).all()

    good = {"env": HOME["actions"], "policies": [bl.policies.UCB()], "replicates": 1, "seed": 0}
    good |= {"horizon": None, "events": (), "record": None, "traces": None, "history": False}
    assert vary(call, good | {"threads": None}) == {*good, "threads"} - {"env"}


PENDING = bl.Corrupt(15, 1.0)


def good_calls(env):
    lie = {"strategy": "flip", "theta": None}
    return {
        "shift": {"theta": env.theta / 2},
        "drift": {"rounds": 3, "theta": env.theta / 2, "path": "line"},
        "follow": {"sequence": [env.theta / 2]},
        "corrupt": {"budget": 1.0, **lie},
        "round_cost": lie,
        "add": {"event": bl.Shift(3, env.theta / 2)},
        "remove": {"event": PENDING},
        "rewind": {"t": 3},
        "step": {"n": 3, "seconds": None},
        "set_policy": {"label": "it", "policy": bl.policies.UCB(alpha=1)},
        "decision": {"label": "it", "replicate": 0},
        "probabilities": {"label": "it", "contexts": [[1.0, 0.5]], "replicate": 0},
    }


METHODS = [
    (kind, method)
    for kind, env in HOME.items()
    for method in good_calls(env)
    if method != "probabilities" or kind == "contexts"
]


@pytest.mark.parametrize(("kind", "method"), METHODS)
def test_the_methods_of_a_simulation(kind, method):
    sim = bl.Simulation(HOME[kind], {"it": bl.policies.UCB()}, horizon=30, events=[PENDING])
    sim.step(10)
    untouched = sim.fork()
    untouched.step(10)

    def call(**arguments):
        fork = sim.fork()
        try:
            getattr(fork, method)(**arguments)
        except REFUSALS:
            fork.step(10)
            assert_same(fork.result(), untouched.result())
            raise
        try:
            fork.step(10)
        except REFUSALS as error:
            pytest.fail(f"{arguments} was accepted, and then broke the run: {error}")
        assert np.isfinite(fork.result().hindsight_regret["it"]).all()

    vary(call, good_calls(sim.env)[method], pairs=3)


@functools.cache
def played(horizon=50):
    policies = {"it": bl.policies.UCB(), "other": bl.policies.UCB(alpha=1)}
    return bl.run(HOME["arms"], policies, horizon, replicates=2, history=True)


RESULT_CALLS = {
    "trace": {"label": "it", "name": "mean"},
    "history": {"label": "it"},
    "final": {"label": "it", "kind": "regret"},
    "summary": {"kind": "regret"},
    "compare": {"a": "it", "b": "other", "kind": "regret", "level": 0.9},
}


@pytest.mark.parametrize("method", RESULT_CALLS)
def test_the_methods_of_a_result(method):
    def call(**arguments):
        found = getattr(played(), method)(**arguments)
        assert not np.isnan(np.array(found.feedback if method == "history" else found)).any()

    vary(call, RESULT_CALLS[method])


@pytest.mark.parametrize("name", sorted(set(bl.theory.__all__) - {"Overlay"}))
def test_the_theory(name):
    tuning = {"budget": 3.0, "dim": 2, "horizon": 1000}
    bound, about = {"rounds": [10, 100], "means": [0.2, 0.5]}, {"result": played(), "label": "it"}
    finite = bl.envs.Contextual([[0.1, 0.3], [0.2, -0.2]], contexts=np.eye(2))
    good = {
        "confidence_level": about,
        "ftrl_lc_bound": {"rounds": [10], "env": finite, "regime": "corrupted", "corruption": 2},
        "growth_rate": {"results": [*map(played, (50, 100, 200))], "label": "it", "level": 0.9},
        "linucb_bound": {"rounds": [10, 100], "dim": 2, "policy": None},
        "lower_bound": {"env": FIXED.replace(noise=1)},
        "optimal_design": {"actions": FIXED.actions, "tolerance": 0.01},
        "overlays": about,
        "tuned_gamma": tuning,
        "tuned_window": tuning,
        "ucb_bound": bound,
        "ucb_gap_free_bound": bound,
    }[name]

    def call(**arguments):
        found = getattr(bl.theory, name)(**arguments)
        assert "nan" not in repr(found)

    assert vary(call, good) or good is about or name == "lower_bound"


def test_an_agent():
    def call(features, reward):
        agent = bl.policies.LinUCB().agent(dim=2)
        try:
            agent.select(features)
            agent.update(reward)
        finally:
            assert all(np.isfinite(values).all() for values in agent.published().values())

    assert vary(call, {"features": [[1, 0], [0, 2]], "reward": 0.3}) == {"features", "reward"}
