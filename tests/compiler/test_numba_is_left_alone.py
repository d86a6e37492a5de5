"""Nothing of ours changes Numba for other code in the process, not even while we compile."""

import subprocess
import sys

import pytest

SCRIPT = """
import sys, numba, numpy as np
from numba.core import event, registry

def tables():
    typing, target = registry.cpu_target.typing_context, registry.cpu_target.target_context
    target.refresh()
    known = [name for name, one in vars(np).items() if callable(one) and typing._lookup_global(one)]
    return known, list(target.special_ops)

def code():
    modules = [one for name, one in list(sys.modules.items()) if name.startswith(("numba", "llvm"))]
    classes = [x for one in modules for x in vars(one).values() if type(x) is type]
    classes += numba.types.Type.__subclasses__() + [numba.types.Type]
    return {(one, k): x for one in modules + classes for k, x in vars(one).items() if callable(x)}

numba.njit(lambda: 0)()
before, original, changed = tables(), code(), set()

class Watch(event.Listener):
    def on_start(self, _):
        changed.update(key for key, x in original.items() if vars(key[0]).get(key[1]) is not x)

    on_end = on_start

import banditlab as bl
from benchmarks import numpy_policies

with event.install_listener("numba:compile", Watch()):
    numpy_policies.SlidingWindow().agent(dim=2).select(np.eye(2))
Watch().on_end(None)
assert not changed, changed
assert tables() == before
assert numba.njit(lambda a, b: (a + b, 2**-b))(2**63 - 1, 1) == (-(2**63), 0)
"""


@pytest.mark.long
def test_numbas_code_and_tables_stay_as_they_were(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    process = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
