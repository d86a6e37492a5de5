"""Run notebooks and save them as the tests expect: executed, without widget state or timings.

python -m tools.notebooks [--no-save] [NOTEBOOK ...]
"""

import argparse
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError

from banditlab.cli import trust

TUTORIALS = Path(__file__).resolve().parents[1] / "notebooks"
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
METADATA = {
    "kernelspec": {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}
# A tutorial's lab waits at round 0, where its still picture would be empty. So one more cell plays
# each for a while, which renews its picture.
PLAY_LABS = """
from banditlab import Lab

for lab in {value for value in Out.values() if isinstance(value, Lab)}:
    if not lab.sim.t:
        lab.step(lab.sim.horizon or round(200 * min(lab.speed, 100)))
"""


def execute(path: Path) -> nbformat.NotebookNode:
    """Run a notebook in its own folder, and return it with fresh outputs."""
    notebook: nbformat.NotebookNode = nbformat.read(path, as_version=4)
    has_labs = any("Lab(" in cell.source for cell in notebook.cells if cell.cell_type == "code")
    if has_labs:
        notebook.cells.append(nbformat.v4.new_code_cell(PLAY_LABS))
    client = NotebookClient(
        notebook,
        kernel_name="python3",
        record_timing=False,
        store_widget_state=False,
        coalesce_streams=True,
    )
    client.execute(cwd=path.parent, env={**os.environ, "BANDITLAB_QUIET": "1"})
    if has_labs:
        notebook.cells.pop()
    return notebook


def strip(notebook: nbformat.NotebookNode) -> None:
    """Drop what belongs to one kernel or one machine."""
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        cell.metadata.pop("execution", None)
        for output in cell.get("outputs", []):
            # A view without its kernel greets the reader with "model not found".
            output.get("data", {}).pop(WIDGET_VIEW, None)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.notebooks", description=__doc__)
    parser.add_argument("notebooks", nargs="*", type=Path, help="default: all of notebooks/")
    parser.add_argument("--no-save", action="store_true", help="run only, to warm the kernel cache")
    options = parser.parse_args(arguments)
    for path in options.notebooks or sorted(TUTORIALS.glob("*.ipynb")):
        started = time.perf_counter()
        try:
            notebook = execute(path)
        except (CellExecutionError, DeadKernelError, OSError) as error:
            print(f"{path} failed and is unchanged.\n{error}", file=sys.stderr)
            return 1
        if not options.no_save:
            strip(notebook)
            nbformat.write(notebook, path)
            if path.resolve().parent == TUTORIALS:
                (TUTORIALS / trust.DIGESTS).write_text(trust.listing(TUTORIALS), "utf-8")
        print(f"{path.name}: {time.perf_counter() - started:.0f} s")
    return 0


if __name__ == "__main__":
    sys.exit(main())
