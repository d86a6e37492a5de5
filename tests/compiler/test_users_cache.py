"""Users' compiled code on disk. A stale hit would be a silently wrong number."""

import os
import subprocess
import sys
import types

import numba
import numpy as np
import pytest

from banditlab.compiler import cache, digest
from banditlab.compiler.arena import Layout
from banditlab.compiler.cache_key import entry_key
from banditlab.engine.tape import run_stage

CELL = """
import enum, math
from typing import NamedTuple
import numba, numpy as np, banditlab as bl
from numba.extending import overload

GLOBAL, TABLE, PAIR = 1, np.array([[1.0, 2.0], [3.0, 4.0]]), (0, np.ones(3000))

class Mode(enum.IntEnum):
    FIRST = 5

class Point(NamedTuple):
    x: int
    y: int

@bl.kernel
def helper(default=6):
    return 7 + default

@numba.njit(locals={})
def jitted():
    return 8

def enclosing(enclosed):
    return lambda: enclosed

inner, other = enclosing(9), math.cos

@bl.state
class Inner(NamedTuple):
    def value(self):
        return 10

@bl.state(boundscheck=True)
class State(NamedTuple):
    inner: Inner
    point: Point
    function: object
    number: float

    def run(self, tape):
        return GLOBAL, TABLE, PAIR, Mode.FIRST, helper(), jitted(), inner(), other, own.RATE

state = State(Inner(), Point(1, 2), lambda: 11, 12.0)
"""
CHANGES = {
    "a global": ("PAIR = 1,", "PAIR = 2,"),
    "a global's type": ("PAIR = 1,", "PAIR = 1.0,"),
    "an array's contents": ("4.0]]", "4.5]]"),
    "an array's order": ("4.0]])", "4.0]], order='F')"),
    "an array's type": ("4.0]])", "4.0]], 'f4')"),
    "the middle of a long array": ("state = ", "PAIR[1][1500] = 2\nstate = "),
    "an enum": ("FIRST = 5", "FIRST = 4"),
    "a plain tuple's fields": ("x: int\n    y: int", "y: int\n    x: int"),
    "a helper": ("return 7", "return 6"),
    "a helper's default": ("default=6", "default=5"),
    "a jitted helper": ("return 8", "return 7"),
    "its options": ("locals={}", "locals={'unused': numba.float32}"),
    "a closure": ("enclosing(9)", "enclosing(8)"),
    "a library's function": ("math.cos", "math.sin"),
    "an inner state": ("return 10", "return 9"),
    "a function in a field": ("lambda: 11", "lambda: 10"),
    "a field's type": ("12.0)", "12)"),
    "bounds checks": ("boundscheck=True", "boundscheck=False"),
    "an imported module": ("state = ", "own.RATE = 2\nstate = "),
}


def key(source=CELL, processor="any"):
    own = types.ModuleType("own")
    own.RATE = 1
    exec(source, scope := {"__name__": "__main__", "own": own})
    kind = Layout([scope["state"]]).types[0]
    return entry_key(run_stage, kind, kind, processor)


def test_what_compiles_alike_has_one_key():
    assert key() is not None
    assert key() == key("# a comment\n" + CELL) == key(CELL.replace("12.0)", "13.0)"))


@pytest.mark.parametrize("change", CHANGES)
def test_any_change_changes_the_key(change):
    assert key(CELL.replace(*CHANGES[change])) not in (key(), None)


@pytest.mark.parametrize(
    "owner, name",
    [(numba, "__version__"), (np, "__version__"), (sys, "version"), (digest, "LIBRARY")],
)
def test_another_version_changes_the_key(owner, name, monkeypatch):
    before = key()
    assert key(processor="another") != before
    monkeypatch.setattr(owner, name, "99")
    assert key() not in (before, None)


@pytest.mark.parametrize(
    "other",
    [
        "other = numba.vectorize(lambda x: x)",
        "@numba.experimental.jitclass([])\nclass other:\n    def __init__(self): pass",
        "other = lambda: 1\noverload(other)(lambda: lambda: 2)",
        "other = numba.extending.intrinsic(lambda context: None)",
        "import ctypes\nother = ctypes.CFUNCTYPE(ctypes.c_int)(1)",
    ],
)
def test_code_that_has_no_private_copy_is_not_kept(other):
    assert key(CELL.replace("state = ", f"{other}\nstate = ")) is None


SCRIPT = """
import sys
from typing import NamedTuple
import numba, numpy as np, banditlab as bl
from banditlab.compiler.arena import Arena, Layout
from banditlab.compiler.entry import entry
from banditlab.engine.tape import run_stage

@numba.njit
def helper(n):  # calls itself, so it is not inlined and keeps a name of its own
    return helper(n - 1) + helper(n - 2) if n > 1 else ANSWER

@bl.state
class Sum(NamedTuple):
    total: bl.Counter
    def run(self, other):
        self.total.value = helper(self.total.value)

@bl.state
class Prints(NamedTuple):
    total: bl.Counter
    def run(self, other):
        print("printed", ANSWER)

for word in sys.argv[1:]:
    if word == "overload":
        numba.extending.overload(np.pad)(lambda array: None)
        continue
    ANSWER, state = int(word), (Sum if int(word) else Prints)(bl.Counter(4))
    arena = Arena(Layout([state, state]))
    entry(run_stage, *arena.layout.types, word).call(arena.address(), 0)
    print(arena.view(state.total)[0])
"""


@pytest.mark.long
def test_new_processes_find_the_right_code(tmp_path):
    def run(*words):
        loud = {"NUMBA_CACHE_DIR": str(tmp_path), "BANDITLAB_QUIET": "", "TQDM_DISABLE": ""}
        command = [sys.executable, "-c", SCRIPT, *words]
        done = subprocess.run(command, env=os.environ | loud, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.split(), [line.split()[1][0] for line in done.stderr.splitlines()]

    assert run("1", "0") == (["5", "printed", "0", "4"], ["1", "0"])
    # Its helper gets the name that the first process gave to another.
    assert run("2") == (["10"], ["2"])
    printed, compiled = run("1", "2", "0", "overload", "3")
    assert (printed, compiled) == (["5", "10", "printed", "0", "4", "15"], ["0", "3"])
    assert len(list(tmp_path.rglob("*.kernel"))) == 2


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    return cache.folder()


def test_the_least_recently_used_make_room(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 3500)
    for age, name in enumerate("abc"):
        cache.save(name, bytes(1000))
        os.utime(folder / f"{name}.kernel", (age, age))
    assert cache.load("a") == bytes(1000)
    cache.save("d", bytes(1000))
    assert sorted(path.stem for path in folder.iterdir()) == ["a", "c", "d"]


def test_only_the_users_own_files_are_trusted(folder):
    cache.save("a", b"code")
    assert cache.load("a") == b"code"
    file = (folder / "a.kernel").rename(folder / "b.kernel")
    assert cache.load("b") is None
    if os.name == "posix":
        assert (folder.stat().st_mode & 0o777, file.stat().st_mode & 0o777) == (0o700, 0o600)
        file.rename(folder / "a.kernel").chmod(0o666)
        assert cache.load("a") is None
