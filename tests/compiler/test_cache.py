"""The disk cache, in real processes that run a copy of compiler/ and a tiny module of ours."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import banditlab

SAMPLE = """
from typing import NamedTuple
from banditlab.constant import ANSWER
from banditlab.compiler.arena import Arena, Layout
from banditlab.compiler.entry import entry
from banditlab.compiler.decorators import kernel, state

@state
class Sample(NamedTuple):
    offset: int

@kernel
def answer(first, second):
    return ANSWER + first.offset

def later():
    from banditlab import late

def main():
    arena = Arena(Layout([Sample(0), Sample(0)]))
    print(entry(answer, *arena.layout.types, "the sample").call(arena.address(), 0))
"""


@pytest.fixture
def package(tmp_path):
    root = tmp_path / "banditlab"
    for folder in ("base", "compiler"):
        shutil.copytree(Path(banditlab.__file__).parent / folder, root / folder)
    shutil.copy(Path(banditlab.__file__).with_name("_version.py"), root)
    (root / "__init__.py").touch()
    (root / "late.py").touch()
    (root / "sample.py").write_text(SAMPLE)
    (root / "constant.py").write_text("ANSWER = 1")
    return root


def start(package, **variables):
    environment = {
        k: v for k, v in os.environ.items() if k not in ("BANDITLAB_QUIET", "TQDM_DISABLE")
    }
    environment |= {"NUMBA_CACHE_DIR": str(package.parent / "cache"), **variables}
    command = [sys.executable, "-B", "-c", "from banditlab.sample import main; main()"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, cwd=package.parent, env=environment, **pipes)


def outcome(process):
    out, errors = process.communicate()
    assert process.returncode == 0, errors
    return int(out), "Compiling the sample" in errors


def test_the_cache_is_shared_but_never_stale_and_survives_damage(package):
    at_once = [start(package), start(package)]
    assert [outcome(process)[0] for process in at_once] == [1, 1]
    assert outcome(start(package)) == (1, False)

    (package / "constant.py").write_text("ANSWER = 2")
    assert outcome(start(package)) == (2, True)

    (package / "late.py").write_text("EDITED = True")  # imported inside a function
    assert outcome(start(package)) == (2, True)

    for file in (package.parent / "cache").rglob("*.kernel"):
        file.write_bytes(file.read_bytes()[:-1] + b"?")
    assert outcome(start(package)) == (2, True)
    assert outcome(start(package)) == (2, False)


def test_no_writable_folder_only_costs_a_compilation(package):
    assert outcome(start(package, NUMBA_CACHE_DIR=str(package / "sample.py"))) == (1, True)
    assert not list(package.parent.rglob("*.kernel"))
