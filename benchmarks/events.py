"""How the time grows with the number of events and of steps."""

import time
from collections.abc import Callable

import banditlab as bl
from benchmarks.tables import table

ENV = bl.envs.MultiArmed([0.2, 0.6])
FEW = 500


def _shifts(n: int) -> list[bl.Shift]:
    return [bl.Shift(10 * k, [k % 2, 0.5]) for k in range(n)]


def _run(n: int) -> None:
    bl.run(ENV, bl.policies.UCB(), 10 * n, events=_shifts(n), progress=False)


def _add(shifts: list[bl.Shift]) -> None:
    sim = bl.Simulation(ENV, bl.policies.UCB())
    for shift in shifts:
        sim.add(shift)


def _shift_and_step(n: int) -> None:
    sim = bl.Simulation(ENV, bl.policies.UCB())
    for k in range(n):
        sim.shift([k % 2, 0.5])
        sim.step(10)


def _step(n: int) -> None:
    sim = bl.Simulation(ENV, bl.policies.UCB(), history=True)
    for _ in range(n):
        sim.step()


WORK: dict[str, Callable[[int], None]] = {
    "A run with `events=`": _run,
    "`sim.add`, earliest first": lambda n: _add(_shifts(n)),
    "`sim.add`, latest first": lambda n: _add(_shifts(n)[::-1]),
    "`sim.shift` and `sim.step` in turn": _shift_and_step,
    "Single steps with `history=True`": _step,
}


def _seconds(work: Callable[[int], None], n: int) -> float:
    def once() -> float:
        start = time.process_time()
        work(n)
        return time.process_time() - start

    return min(once() for _ in range(3))


def growth() -> str:
    rows = []
    for name, work in WORK.items():
        few, many = _seconds(work, FEW), _seconds(work, 10 * FEW)
        rows.append([name, f"{1e6 * few / FEW:.0f}", f"{many / few:.1f}"])
    return table([f"{FEW} events or steps", "CPU µs for each", "Ten times as many take"], rows)
