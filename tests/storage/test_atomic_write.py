import os
import subprocess
import sys
from pathlib import Path

import pytest

import banditlab as bl
from banditlab.base.atomic_write import replacing


def write(path, content):
    with replacing(path) as file:
        file.write(content)


def test_the_next_save_removes_the_draft_of_a_killed_one(tmp_path):
    write(path := tmp_path / ("[a]" + "x" * 250), b"old")
    program = (
        "import os, sys; from banditlab.base.atomic_write import replacing\n"
        "with replacing(sys.argv[1]) as file: os._exit(0)"
    )
    root = Path(bl.__file__).parents[1]
    subprocess.run([sys.executable, "-c", program, path], check=True, cwd=root)
    assert (len(os.listdir(tmp_path)), path.read_bytes()) == (2, b"old")
    write(path, b"new")
    assert (os.listdir(tmp_path), path.read_bytes()) == ([path.name], b"new")


def test_saves_that_overlap_leave_whole_files(tmp_path):
    with replacing(tmp_path / "a") as a, replacing(tmp_path / "b") as b:
        a.write(b"slow"), b.write(b"other")
        write(tmp_path / "a", b"quick")
    found = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert found in ({"a": b"quick", "b": b"other"}, {"a": b"slow", "b": b"other"})


def test_a_save_that_fails_spares_one_that_is_going_on(tmp_path):
    with replacing(tmp_path / "a") as file:
        file.write(b"slow")
        with pytest.raises(TypeError):
            write(tmp_path / "a", "text")
    assert (tmp_path / "a").read_bytes() == b"slow"


def test_a_draft_that_something_else_removed_is_an_error(tmp_path):
    write(tmp_path / "a", b"old")
    with pytest.raises(OSError, match="nothing was saved"), replacing(tmp_path / "a"):
        next(tmp_path.glob(".*.draft")).unlink()
    assert (tmp_path / "a").read_bytes() == b"old"
