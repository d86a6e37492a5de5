"""Serving a scenario's lab as a page, through Voilà. Each visitor gets a lab of their own."""

import importlib.util
import tempfile
from collections.abc import Sequence
from pathlib import Path

import nbformat

from banditlab.base.checks import choice
from banditlab.experiments import scenarios

_OPTIONS = (
    "--Voila.ip=127.0.0.1",
    "--Voila.auto_token=True",
    # A closed tab doesn't always say so, and each kernel holds a few hundred megabytes.
    "--MappingKernelManager.cull_idle_timeout=600",
    "--MappingKernelManager.cull_interval=60",
)


def scenario_page(name: str, *, replicates: int, seed: int) -> nbformat.NotebookNode:
    """A notebook that displays the scenario's description and its lab."""
    build = getattr(scenarios, choice("name", name, scenarios.__all__))
    # Refuses bad numbers here rather than in every browser, and compiles once for all visitors.
    build().simulation(replicates=replicates, seed=seed).step()
    code = (
        "import banditlab as bl\n"
        "from banditlab.widgets.playback import scenario_speed\n"
        f"scenario = bl.scenarios.{name}()\n"
        f"sim = scenario.simulation(replicates={replicates:d}, seed={seed:d})\n"
        "bl.Lab(sim, speed=scenario_speed(scenario.horizon))"
    )
    summary = (build.__doc__ or "").partition("\n")[0]
    cells = [
        nbformat.v4.new_markdown_cell(f"**{name}.** {summary}"),
        nbformat.v4.new_code_cell(code),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    page: nbformat.NotebookNode = nbformat.v4.new_notebook(
        cells=cells, metadata={"kernelspec": kernel, "title": f"banditlab: {name}"}
    )
    return page


def serve(name: str, *, replicates: int, seed: int, voila_options: Sequence[str] = ()) -> None:
    """Serve until interrupted. `voila_options` take the place of ours."""
    if importlib.util.find_spec("voila") is None:
        raise ValueError('this needs Voilà: in the clone of banditlab, pip install ".[serve]"')
    from banditlab.cli.voila_server import Server

    page = scenario_page(name, replicates=replicates, seed=seed)
    given = {option.partition("=")[0] for option in voila_options}
    defaults = [option for option in _OPTIONS if option.partition("=")[0] not in given]
    with tempfile.TemporaryDirectory() as folder:  # so that no other file is served
        nbformat.write(page, path := Path(folder, f"{name}.ipynb"))
        Server.launch_instance([str(path), *defaults, *voila_options])
