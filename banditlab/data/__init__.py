"""Real data: a table as a bandit, and logs to evaluate policies on."""

from banditlab.data.estimators import evaluate
from banditlab.data.labelled import Classification, classification
from banditlab.data.log import Log, read_log
from banditlab.data.messages import DataWarning
from banditlab.data.reading.files import read_table
from banditlab.data.replay import replay
from banditlab.data.reward_table import RewardTable, rewards
from banditlab.data.simulated_log import log_of

__all__ = [
    "Classification",
    "DataWarning",
    "Log",
    "RewardTable",
    "classification",
    "evaluate",
    "log_of",
    "read_log",
    "read_table",
    "replay",
    "rewards",
]
