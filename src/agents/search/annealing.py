"""One search from start to end: its phases, its temperature and its pace."""

import threading
import time
from collections.abc import Iterator

import numpy as np

from agents.planning.budget import Budget
from agents.reduction import Routes
from agents.search import kernels
from agents.search.state import ACCEPTED, BEST, State
from tcvrp_env import Instance, Rules
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.problem.plan import split_routes

_SLICE_SECONDS = 0.005  # between looks at the clock, the stop event and Ctrl-C
_SLICE_ITERATIONS = 1000
_LEAST_SLICES = 50  # the temperature falls in at least so many steps
_HOT, _COLD = 0.8, 0.04  # temperatures, in mean legs
_AMPLE = 500  # iterations for each customer, from which a run can afford to start hot


class Annealing:
    def __init__(self, instance: Instance, rules: Rules, seed: int, start: Routes) -> None:
        self.instance, self.rules, self.seed = instance, rules, seed
        self.state = self._state_with(start)
        self.warm = bool(start)

    @property
    def best_routes(self) -> Routes:
        return split_routes(self.state.best_tour.tolist())

    def extend(self) -> None:
        """Insert whoever is unserved and fits."""
        kernels.extend(self.state)

    def run(self, budget: Budget, stop: threading.Event) -> None:
        if self.rules.serve_all or not self.warm:  # else the start has chosen its customers
            self.extend()
        done = self._serve_everyone(budget.part(0.5), stop)
        rest = budget.part(1.0) if budget.timed else Budget(budget.left(done), timed=False)
        self._anneal(rest, stop)

    def _serve_everyone(self, budget: Budget, stop: threading.Event) -> int:
        """Work on nothing but the number unserved, if need be. Returns the iterations used."""
        state = self.state

        def is_short() -> bool:
            return self.rules.serve_all and state.totals[BEST]["served"] < state.run["reachable"]

        if not is_short():
            return 0
        began = state.run["iteration"]
        state.run["serving_first"], state.run["temperature"] = True, _HOT * self._mean_leg()
        for _ in self._slices(budget, stop):
            if not is_short():
                break
        self.state = self._state_with(self.best_routes)
        return int(state.run["iteration"] - began)

    def _anneal(self, budget: Budget, stop: threading.Event) -> None:
        for progress, iterations in self._slices(budget, stop):
            effort = min(iterations / self.instance.num_customers / _AMPLE, 1.0)
            # Heat undoes a good start, and a short run has no time to make up for that.
            hot = _HOT * (effort if self.warm else effort**0.25)
            temperature = hot ** (1 - progress) * min(hot, _COLD) ** progress
            self.state.run["temperature"] = temperature * self._mean_leg()

    def _slices(self, budget: Budget, stop: threading.Event) -> Iterator[tuple[float, float]]:
        """Iterate in slices. Before each, yield the share of the budget used, and the number of
        iterations that all of it will hold."""
        done, began = 0, time.perf_counter()
        while (left := budget.left(done)) > 0 and not stop.is_set():
            if budget.timed:
                rate = done / (time.perf_counter() - began + 1e-9)
                total, longest = rate * budget.amount, rate * min(_SLICE_SECONDS, left)
            else:
                total, longest = budget.amount, min(_SLICE_ITERATIONS, left)
            yield 1 - left / budget.amount, total
            count = max(int(min(longest, total / _LEAST_SLICES)), 1)
            kernels.improve(self.state, count)
            done += count

    def _mean_leg(self) -> float:
        totals = self.state.totals[ACCEPTED]
        legs = totals["served"] + totals["routes"]
        return float(totals["distance"] / legs if legs else self.instance.scale)

    def _state_with(self, routes: Routes) -> State:
        state = State.of(self.instance, self.rules, self.seed)
        kernels.load(
            state, np.array([row for route in routes for row in (*route, DEPOT)], np.uint32)
        )
        return state
