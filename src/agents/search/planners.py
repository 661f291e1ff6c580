"""`insert` and `search`, and compiling their kernels."""

import functools
import sys
import threading

from numba.core import event

from agents.errors import SolverError
from agents.planning.budget import Budget
from agents.reduction import Reduced, Start
from agents.search import kernels
from agents.search.annealing import Annealing
from tcvrp_env import Instance, Plan, Rules
from tcvrp_env.errors import check_count

_compiling = threading.Lock()


def insert(instance: Instance, rules: str | Rules, start: Start = None) -> Plan:
    """Add the customers to `start`, in order, each at its cheapest legal place, if it has one."""
    compile_search()
    reduced = Reduced.of(instance, Rules.of(rules), start)
    annealing = Annealing(reduced.instance, reduced.rules, 0, reduced.start, reduced.vehicles)
    annealing.extend()
    return _judged(reduced, annealing)


def search(
    instance: Instance,
    rules: str | Rules,
    *,
    seconds: float | None = None,
    iterations: int | None = None,
    seed: int = 0,
    start: Start = None,
    stop: threading.Event | None = None,
) -> Plan:
    """The best plan that ruin and repair find, which is never worse than `start`.

    Args:
        seconds: for the whole call, compilation apart; 1 by default.
        iterations: instead of seconds; the same seed then gives the same plan.
        stop: once set, ends the search with its best plan so far. Ctrl-C sets it.
    """
    compile_search()
    budget, seed = Budget.of(seconds, iterations), check_count("seed", seed, least=0)
    reduced = Reduced.of(instance, Rules.of(rules), start)
    annealing = Annealing(reduced.instance, reduced.rules, seed, reduced.start, reduced.vehicles)
    stop = stop or threading.Event()
    try:
        annealing.run(budget, stop)
    except KeyboardInterrupt:
        stop.set()
    plan = _judged(reduced, annealing)
    return min(plan, reduced.given or plan, key=lambda each: each.rank)


def _judged(reduced: Reduced, annealing: Annealing) -> Plan:
    plan = reduced.plan(*annealing.best)
    if plan.violations:
        raise SolverError(f"the search's plan breaks the rules: {plan.violations[0]}")
    return plan


def compile_search() -> None:
    """Load the search's machine code, or compile it and say so. Later calls cost nothing."""
    with _compiling:
        _run_every_kernel()


@functools.cache
def _run_every_kernel() -> None:
    with event.install_listener("numba:compile", _Announcer()):
        annealing = Annealing(Instance([[0, 0], [1, 1]], capacity=1), Rules(), 0, [], [])
        annealing.extend()
        annealing.run(Budget(2, timed=False), threading.Event())


class _Announcer(event.Listener):  # type: ignore[misc]
    """numba sends this event when it compiles a function, and not when it loads one."""

    has_spoken = False

    def on_start(self, started: event.Event) -> None:
        if not self.has_spoken and started.data["dispatcher"].__module__ == kernels.__name__:
            self.has_spoken = True
            print("Compiling the search. This happens once, and takes a while.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        """Required by numba."""
