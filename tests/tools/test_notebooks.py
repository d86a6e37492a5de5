import base64
import io

import nbformat
import numpy as np
from nbformat.v4 import new_code_cell, new_notebook
from PIL import Image

from tools import notebooks


def write(path, *sources):
    cells = [new_code_cell(source, metadata={"execution": {"a": "b"}}) for source in sources]
    nbformat.write(new_notebook(cells=cells, metadata={"widgets": {}}), path)


def test_a_notebook_is_saved_executed_and_bare(tmp_path):
    path = tmp_path / "a.ipynb"
    write(path, "print(6 * 7)", "import ipywidgets\nipywidgets.IntSlider()")
    assert notebooks.main([str(path)]) == 0
    first, second = nbformat.read(path, as_version=4).cells
    assert (first.execution_count, first.outputs[0].text, first.metadata) == (1, "42\n", {})
    assert second.outputs[0].data == {"text/plain": "IntSlider(value=0)"}
    assert '"widgets"' not in path.read_text()


def test_a_failing_notebook_is_left_as_it_was(tmp_path, capsys):
    path = tmp_path / "a.ipynb"
    write(path, "1 / 0")
    before = path.read_bytes()
    assert notebooks.main([str(path)]) == 1
    assert path.read_bytes() == before
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_a_lab_is_saved_as_a_picture_of_a_played_run(tmp_path):
    path = tmp_path / "a.ipynb"
    sim = "bl.Simulation(bl.envs.MultiArmed([0.2, 0.7]), bl.policies.UCB())"
    write(path, f"import banditlab as bl\nbl.Lab({sim}, panels=['regret'])")
    assert notebooks.main([str(path)]) == 0
    (cell,) = nbformat.read(path, as_version=4).cells
    widget, note, data = (output.data for output in cell.outputs)
    assert widget == {"text/plain": "<Lab of UCB>"} and "run the cells above" in note["text/html"]
    picture = Image.open(io.BytesIO(base64.b64decode(data["image/png"]))).convert("RGB")
    red, _, blue = np.array(picture, dtype=int)[:290].T  # above the legend
    assert (blue - red > 100).sum() > 200
