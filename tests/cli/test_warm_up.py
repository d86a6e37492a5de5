"""Compiling in the background, for `banditlab lab`."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from banditlab.cli import warm_up
from banditlab.cli.warm_up import compiling_for

pytestmark = pytest.mark.long

TUTORIALS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))
PLAY = "import banditlab as bl; bl.run(bl.envs.MultiArmed([0, 1, 2]), bl.policies.Uniform(), 9)"


def test_a_later_process_finds_what_the_notebook_names_compiled(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    notebook = tmp_path / "a.ipynb"
    notebook.write_text("policies.update(), bl.policies.OracleRestart(bl.policies.Uniform())")
    with compiling_for([notebook]) as process:
        assert process.wait(300) == 0
    loud = os.environ | {"BANDITLAB_QUIET": "", "TQDM_DISABLE": ""}
    done = subprocess.run([sys.executable, "-c", PLAY], env=loud, capture_output=True, check=True)
    assert b"Compiling" not in done.stderr


def test_it_ends_with_the_block_and_waits_for_no_input(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    with compiling_for(TUTORIALS) as process:
        assert process.poll() is None and process.stdin is None
    assert process.poll() is not None


def test_it_ends_once_its_server_is_killed(monkeypatch):
    server = psutil.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    asked = []

    def kill_server(name):
        asked.append(name)
        server.kill(), server.communicate()
        raise ValueError

    monkeypatch.setattr(warm_up, "_scenario", kill_server)
    warm_up.compile_for(TUTORIALS, server)
    assert len(asked) == 1
