"""Tune and attack the scorecard's rivals, and write what ships in banditlab/scorecard/shipped.

python -m tools.rivals [SUITE ...]

Each gets what a full card gives the user's policy, with seed 0. No regret is written.
Without a SUITE, the instances' lower bounds are written too.
"""

import argparse
import json
import time
from collections.abc import Sequence

from banditlab.base.progress import ProgressBar
from banditlab.experiments.evaluator import Evaluator
from banditlab.scorecard import tuning
from banditlab.scorecard.attacking import attack_all
from banditlab.scorecard.entrants import Entrant
from banditlab.scorecard.families import card_instance
from banditlab.scorecard.referee import EFFORTS, PARTS, Effort, Referee
from banditlab.scorecard.rivals import SHIPPED, untuned
from banditlab.scorecard.suites import BUDGETS, STATIONARY, SUITES
from banditlab.theory import lower_bound


def prepare(suite: str, rivals: list[Entrant], effort: Effort, store: str | None = None) -> None:
    with ProgressBar(PARTS, "parts", True) as bar:
        referee = Referee(SUITES[suite], effort, 0, Evaluator(store=store), bar)
        for rival in rivals:
            tuning.note_refusals(referee, rival)
            tuning.tune(referee, rival, PARTS / 3 / len(rivals), probing=False)
        for regime in BUDGETS:
            attack_all(referee, regime, rivals, [], PARTS / 3)


def as_json(rivals: list[Entrant]) -> str:
    """With a line for each field of each rival, so that a change can be read."""

    def text(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    entries = []
    for rival in rivals:
        fields = ",\n".join(f"  {text(k)}: {text(x)}" for k, x in rival.document().items())
        entries.append(f" {text(rival.label)}: {{\n{fields}\n }}")
    return "{\n" + ",\n".join(entries) + "\n}\n"


def write_lower_bounds() -> None:
    def bounds(suite: str, regime: str) -> list[float]:
        each = (card_instance(suite, regime, k) for k in range(EFFORTS["full"].instances))
        return [round(lower_bound(instance.env), 3) for instance in each]

    found = {suite: {regime: bounds(suite, regime) for regime in STATIONARY} for suite in SUITES}
    (SHIPPED / "lower-bounds.json").write_text(json.dumps(found) + "\n", "utf-8")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.rivals", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; by default all")
    parser.add_argument("--store", metavar="FOLDER", help="keeps finished work, to resume from")
    options = parser.parse_args(arguments)
    if unknown := set(options.suites) - SUITES.keys():
        parser.error(f"no suite is called {min(unknown)}")
    if not options.suites:
        write_lower_bounds()
    for suite in options.suites or SUITES:
        started, rivals = time.process_time(), list(untuned(suite).values())
        prepare(suite, rivals, EFFORTS["full"], options.store)
        (SHIPPED / f"{suite}.json").write_text(as_json(rivals), "utf-8")
        print(f"{suite}: {time.process_time() - started:.0f} CPU seconds", flush=True)
        for rival in (rival for rival in rivals if rival.ends):
            print(f"  {rival.label} is at an end of {rival.ends}: {rival.values[0]}")


if __name__ == "__main__":
    main()
