"""The controls, one a file. Those in `TABS` get a tab each, under the lab's panels."""

from banditlab.widgets.controls.adversary import Adversary
from banditlab.widgets.controls.contexts import Contexts
from banditlab.widgets.controls.control import Control
from banditlab.widgets.controls.events import Events
from banditlab.widgets.controls.export import Export
from banditlab.widgets.controls.inspection import Inspect
from banditlab.widgets.controls.perturb import Perturb
from banditlab.widgets.controls.policies import Policies
from banditlab.widgets.controls.script import Script

TABS: tuple[type[Control], ...] = (
    Perturb,
    Adversary,
    Contexts,
    Events,
    Policies,
    Inspect,
    Script,
    Export,
)
