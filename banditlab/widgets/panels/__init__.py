"""The panels, one a file. A new one is listed in `PANELS` and exported from `banditlab.widgets`."""

from collections.abc import Iterable, Mapping

from banditlab.widgets.panels.actions import ActionsPanel
from banditlab.widgets.panels.coverage import CoveragePanel
from banditlab.widgets.panels.data_dependent import DataDependentPanel
from banditlab.widgets.panels.decision import DecisionPanel
from banditlab.widgets.panels.learning_rate import LearningRatePanel
from banditlab.widgets.panels.metrics import MetricsPanel
from banditlab.widgets.panels.panel import Panel
from banditlab.widgets.panels.parameters import ParametersPanel
from banditlab.widgets.panels.policy_map import PolicyMapPanel
from banditlab.widgets.panels.regret import RegretPanel

PANELS: tuple[type[Panel], ...] = (
    RegretPanel,
    MetricsPanel,
    ParametersPanel,
    LearningRatePanel,
    DecisionPanel,
    ActionsPanel,
    CoveragePanel,
    PolicyMapPanel,
    DataDependentPanel,
)


def choose_panels(
    panels: Iterable[str | type[Panel]] | None, known: Mapping[str, type[Panel]] | None = None
) -> list[type[Panel]]:
    """The classes that a user's `panels=` stands for."""
    if panels is None:
        return [kind for kind in PANELS if kind.by_default]
    known = known or {kind.name: kind for kind in PANELS}
    remedy = f"list some of {', '.join(map(repr, known))}, or subclasses of bl.widgets.Panel"
    if isinstance(panels, str) or not isinstance(panels, Iterable):
        raise TypeError(f"panels must be a list, not {panels!r}: {remedy}.")
    kinds = []
    for panel in panels:
        if isinstance(panel, str):
            if panel not in known:
                raise ValueError(f"panels: there is no panel {panel!r}; {remedy}.")
            kinds.append(known[panel])
        elif isinstance(panel, type) and issubclass(panel, Panel):
            kinds.append(panel)
        else:
            raise TypeError(f"panels: {panel!r} is neither a name nor a class; {remedy}.")
    return list(dict.fromkeys(kinds))
