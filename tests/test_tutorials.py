"""What nbval relies on and does not check."""

import json
from pathlib import Path

import pytest

from banditlab.cli import trust

TUTORIALS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
pytestmark = pytest.mark.parametrize("path", TUTORIALS, ids=lambda path: path.name)


def code_cells(path):
    cells = json.loads(path.read_text("utf-8"))["cells"]
    return [cell for cell in cells if cell["cell_type"] == "code"]


def test_every_cell_was_run_in_order(path):
    # nbval passes an unexecuted cell whatever it prints.
    counts = [cell["execution_count"] for cell in code_cells(path)]
    assert counts == list(range(1, len(counts) + 1)), "run `make notebooks`"


def test_it_will_be_trusted(path):
    listed = path.with_name(trust.DIGESTS).read_text("utf-8")
    assert f"{trust.digest(path)}  {path.name}\n" in listed, "run `make notebooks`"


def test_no_widget_state_is_saved(path):
    assert "application/vnd.jupyter.widget" not in path.read_text("utf-8"), "run `make notebooks`"


def test_no_cell_is_excused_from_nbval(path):
    for cell in code_cells(path):
        marks = "".join(cell["source"] + cell["metadata"].get("tags", []))
        assert "nbval" not in marks.lower()


def test_no_output_shows_a_path_of_the_machine_that_made_it(path):
    for cell in code_cells(path):
        for output in cell["outputs"]:
            text = "".join(output.get("text") or output.get("data", {}).get("text/plain", ""))
            assert not any(part in text for part in (".py:", "/tmp/", "/home/", "/Users/")), text
