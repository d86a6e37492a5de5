"""Only state that this user saved goes unchecked to compiled code."""

import contextlib
import copy
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import banditlab as bl
from banditlab.compiler.arena import Arena, Layout
from banditlab.compiler.entry import entry
from banditlab.kernels.linalg import assign, vecmat
from banditlab.simulation import snapshot
from banditlab.storage import archive, signature
from banditlab.storage.codec import Encoder, decode
from tests.policies.catalogue import EVERY_POLICY
from tests.storage.samples import repack

pytestmark = pytest.mark.filterwarnings("ignore::banditlab.AssumptionWarning")
WINDOW = bl.policies.SlidingWindowUCB(5)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.npz"


@pytest.fixture
def secret(tmp_path, monkeypatch):
    monkeypatch.setenv("BANDITLAB_SECRET_FILE", str(tmp_path / "home" / "secret"))
    return tmp_path / "home" / "secret"


@contextlib.contextmanager
def as_a_stranger():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BANDITLAB_SECRET_FILE", os.environ["BANDITLAB_SECRET_FILE"] + ".other")
        yield


def is_own(path):
    with archive.opened(path, archive.MAX_BYTES) as reader:
        return reader.is_own()


def test_the_secret_is_private_and_made_once_however_many_ask(secret):
    assert not signature.is_own("0" * 64, "text") and not secret.exists()
    with ThreadPoolExecutor(8) as pool:
        (signed,) = set(pool.map(signature.sign, ["text"] * 32))
    assert os.listdir(secret.parent) == ["secret"] and secret.stat().st_mode & 0o777 == 0o600
    assert signature.is_own(signed, "text")
    assert not any(signature.is_own(one, "other") for one in (signed, None, 1, "é"))


@pytest.mark.parametrize("spoil", [lambda f: f.chmod(0o644), lambda f: f.write_bytes(b"")])
def test_a_secret_that_others_may_know_vouches_for_nothing(secret, spoil):
    signed = signature.sign("text")
    spoil(secret)
    assert not signature.is_own(signed, "text")
    assert not signature.is_own(signature._signed(b"", "text"), "text")


def test_without_a_home_to_write_to_a_process_trusts_only_itself(secret, monkeypatch):
    secret.parent.write_text("no folder can be made here")
    signed = signature.sign("text")
    assert signature.is_own(signed, "text")
    monkeypatch.setattr(signature, "_OF_THIS_PROCESS", b"another process")
    assert not signature.is_own(signed, "text")


def test_the_suite_has_a_secret_of_its_own():
    assert not signature._secret_file().is_relative_to(Path.home() / ".local")


def test_only_ones_own_unedited_snapshot_is_read(path, monkeypatch):
    sim = bl.Simulation(bl.envs.MultiArmed([0.2, 0.8]), bl.policies.UCB())
    sim.step(50)
    restored, restore = [], snapshot.restore
    monkeypatch.setattr(snapshot, "restore", lambda *args: restored.append(restore(*args)))

    def is_read():
        restored.clear()
        assert bl.load(path).result().final("UCB") == sim.result().final("UCB")
        return bool(restored)

    sim.save(path)
    assert is_read()
    repack(path, lambda document: document.update(remark="edited"))
    assert not is_read()
    with as_a_stranger():
        sim.save(path)
    assert not is_read()


@bl.state
class Vectors(NamedTuple):
    short: np.ndarray
    beside: np.ndarray
    matrix: np.ndarray


def scalars(one, _):
    assign(one.matrix[0], one.short, 1.0)
    return 0


def lanes(one, _):
    vecmat(one.matrix[0, :1], one.matrix, one.short)
    return 0


@pytest.mark.parametrize("overrun", [scalars, lanes])
def test_a_checked_entry_checks_built_in_kernels_that_were_compiled_without(overrun):
    layout = Layout([Vectors(np.zeros(3), np.zeros(4), np.ones((1, 4)))])  # overruns into padding
    arena, kind, function = Arena(layout), layout.types[0], bl.kernel(overrun)
    entry(function, kind, kind)
    with pytest.raises(IndexError):
        entry(function, kind, kind, checked=True).call(arena.address(), arena.address())


def saved_parts(agent, path):
    agent.save(path)
    with archive.opened(path, archive.MAX_BYTES) as reader:
        return {k: decode(part, reader.fetch) for k, part in reader.document["agent"].items()}


def write_as_a_stranger(parts, path):
    writer = archive.Writer()
    document = {"agent": {name: Encoder(writer.keep)(part) for name, part in parts.items()}}
    with as_a_stranger():
        writer.write(path, document, signed=True)


def test_an_index_out_of_range_is_caught_in_every_later_copy(path):
    parts = saved_parts(WINDOW.agent(n_arms=3), path)
    assert is_own(path)
    for array in (one for name, one in parts["memory"].items() if name.endswith("arms")):
        array[...] = 1000
    write_as_a_stranger(parts, path)
    agent = bl.load(path)
    for _ in range(2):
        for one in (copy.deepcopy(agent), pickle.loads(pickle.dumps(agent)), agent):
            with pytest.raises(bl.KernelError, match="out of bounds"):
                play(one, np.random.default_rng(0), 12, feedback="loss")
            one.save(path)
            assert not is_own(path)
        agent = bl.load(path)


def shown(agent, random):
    sizes = {"actions": (random.integers(2, 5), 3), "contexts": 3}
    return (
        random.uniform(-0.5, 0.5, sizes[agent.policy.sees]) if agent.policy.sees in sizes else None
    )


def play(agent, random, rounds, feedback="reward"):
    arms = []
    for decision in agent.pending.values():
        agent.update(**{feedback: 0.5}, decision=decision)
    for _ in range(rounds):
        arms.append(agent.select(shown(agent, random)))
        agent.update(**{feedback: random.random()})
    return arms, agent.published()


def edits(parts, random):
    """Copies of an agent's parts, in each of which one field of integers has other numbers."""
    fields = [("memory", name) for name, one in parts["memory"].items() if one.dtype.kind == "i"]
    for where, name in [*fields, ("rounds", "pending")]:
        for number in (-(10**5), -7, 1000, 10**5):  # a clock may count up to it, so none is vast
            edited = copy.deepcopy(parts)
            array = edited[where][name] if where == "memory" else edited[where][name][0]
            if array.size:
                array.flat[random.integers(array.size, size=1 + array.size // 4)] = number
                yield edited


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=() if name == "SlidingWindowUCB" else pytest.mark.long)
        for name in ("SlidingWindowUCB", "GLRKLUCB", "BanditOverBandit", "PerArm")
    ],
)
def test_a_strangers_agent_goes_on_alike_and_survives_any_integer(name, path):
    law, random = bl.contexts.Ball(3), np.random.default_rng(0)
    agent = EVERY_POLICY[name].agent(n_arms=3, contexts=law, horizon=99, bounds=(0, 1), seed=0)
    play(agent, random, 20)
    agent.decide(shown(agent, random))
    write_as_a_stranger(parts := saved_parts(agent, path), path)
    own, strangers = (play(one, np.random.default_rng(1), 20) for one in (agent, bl.load(path)))
    np.testing.assert_equal(strangers, own)
    for edited in edits(parts, random):
        write_as_a_stranger(edited, path)
        with contextlib.suppress(ValueError, bl.KernelError):
            assert all(0 <= arm < 4 for arm in play(bl.load(path), random, 6)[0])
