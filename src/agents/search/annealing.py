"""One search from start to end: its phases, its temperature and its pace."""

import threading
import time
from collections.abc import Iterator

import numpy as np

from agents.planning.budget import Budget
from agents.reduction import Routes
from agents.search import kernels
from agents.search.building import new_state
from agents.search.state import BEST, BEST_TOUR, NONE, State
from tcvrp_env import Instance, Rules
from tcvrp_env.problem.plan import split_routes

_SLICE_SECONDS = 0.005  # between looks at the clock, the stop event and Ctrl-C
_SLICE_ITERATIONS = 1000
_SLICE_PAIRS = 10**6  # of a customer and a stop, in one slice of the first insertion
_LEAST_SLICES = 50  # the temperature falls in at least so many steps

T = dict(  # noqa: C408
    near=15,
    scan=60,
    open=0.1,
    choosy=0.3,
    blink=0.02,
    kinds=1.0,
    whole=30,
    focus=0.25,
    short=3,
    removed=10,
    longest=10,
    kept=1000,
    cross=0,
    offers=16,
    least=0.005,
    step=0.02,
    legal=0.4,
    floor=0.02,
    wild=0.02,
    fills=3,
    eager=0.05,
    adapt=0.0,
)
P = dict(  # noqa: C408
    hot=1.0,
    cold=0.04,
    ample=500,
    strict=0,
    w0=1,
    w1=1.2,
    w2=0.2,
    w3=0.8,
    w4=0.2,
    w5=0.05,
    w6=0.5,
    first=10,
    load=1.0,
    time=1.0,
)


class Annealing:
    def __init__(
        self, instance: Instance, rules: Rules, seed: int, start: Routes, vehicles: list[int]
    ) -> None:
        self.instance, self.rules, self.seed = instance, rules, seed
        self.state = self._state_with(start, vehicles)
        self.warm = bool(start)

    @property
    def best(self) -> tuple[Routes, list[int]]:
        """Routes, and their vehicles."""
        tour = self.state.lists[BEST_TOUR, : self.state.run["best_size"]]
        kinds_and_routes = sorted(split_routes(tour.tolist()), key=lambda each: each[0])
        next_vehicle, vehicles = list(self.instance.first_vehicles), []
        for kind, *_ in kinds_and_routes:
            vehicles.append(next_vehicle[kind - 1])
            next_vehicle[kind - 1] += 1
        return [route for _, *route in kinds_and_routes], vehicles

    def extend(self, stop: threading.Event | None = None) -> None:
        """Insert whoever is unserved and fits."""
        customers = self.instance.customers
        size = max(_SLICE_PAIRS // len(customers), 1)
        for first in customers[::size]:
            kernels.extend(self.state, first, min(first + size, customers.stop))
            if stop and stop.is_set():
                break

    def run(self, budget: Budget, stop: threading.Event) -> None:
        if self.state.totals[BEST]["missing"] or not self.warm:  # else it has chosen its customers
            self.extend(stop)
        if not self.rules.capacity_penalty and not self.rules.soft_windows and not P["strict"]:
            self._allow_excess()
        done = self._serve_everyone(budget.part(0.5), stop)
        rest = budget.part(1.0) if budget.timed else Budget(budget.left(done), timed=False)
        self._anneal(rest, stop)

    def _allow_excess(self) -> None:
        """Penalties begin where a mean customer's load, or a mean leg's time, costs a mean leg."""
        instance, run, leg = self.instance, self.state.run, self._mean_leg()
        shipped = sum(2 * each.amount for each in instance.shipments)
        amount = (instance.demand.sum() + instance.pickup.sum() + shipped) / instance.num_customers
        rate = leg / self._mean_leg(of_cost=False)
        usual = [P["load"] * leg / (amount or 1.0), P["time"] * rate * instance.speed, rate]
        run["penalty"], run["usual_penalty"] = np.multiply(usual, P["first"]), usual
        run["is_strict"] = False

    def _serve_everyone(self, budget: Budget, stop: threading.Event) -> int:
        """Get a legal plan without anyone missing, if need be. Returns the iterations used."""
        state = self.state

        def is_short() -> bool:
            return bool(state.totals[BEST]["missing"] > state.run["unreachable"])

        began = state.run["iteration"]
        state.run["temperature"] = P["hot"] * self._mean_leg()
        if is_short() and (
            self.instance.demand[self.rules.required(self.instance)].sum()
            <= state.params["fleet_capacity"]
        ):
            for _ in self._slices(budget, stop):
                if not is_short():
                    break
        # Only legal plans can show who best stays out, or whom a short cut gets there in time.
        has_short_cuts = self.instance.has_matrix or self.instance.rounding != "exact"
        if is_short() or (state.run["unreachable"] and has_short_cuts):
            self.state = self._state_with(*self.best)
        return int(state.run["iteration"] - began)

    def _anneal(self, budget: Budget, stop: threading.Event) -> None:
        for progress, iterations in self._slices(budget, stop):
            effort = min(iterations / self.instance.num_customers / P["ample"], 1.0)
            # Heat undoes a good start, and a short run has no time to make up for that.
            hot = P["hot"] * (effort if self.warm else effort**0.25)
            temperature = hot ** (1 - progress) * min(hot, P["cold"]) ** progress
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

    def _mean_leg(self, of_cost: bool = True) -> float:
        """What driving it costs, or its length."""
        state = self.state
        routes = state.routes[: state.run["last_route"] + 1]
        routes = routes[routes["stops"] > 0]
        lengths = state.stops["before"]["distance"][routes["head"] + 1]
        longest = self.instance.extent[0]
        lengths = np.minimum(lengths, longest * (routes["stops"] + 1))
        if of_cost:
            lengths = lengths * self._rates[routes["kind"]]
        return float(lengths.sum() / (routes["stops"].sum() + len(routes) or 1)) or longest or 1.0

    def _state_with(self, routes: Routes, vehicles: list[int]) -> State:
        state = new_state(self.instance, self.rules, self.seed)
        state.run["t"][: len(T)] = list(T.values())
        state.run["success"] = [0.05 * P[f"w{k}"] ** 0.5 for k in range(7)]
        if state.run["has_optional"]:
            state.run["t"][9] *= 0.7
        fleet = state.fleet
        self._rates = fleet["distance_cost"] + fleet["duration_cost"] / self.instance.speed
        tour = np.array([row for route in routes for row in (*route, NONE)], np.uint32)
        kernels.load(state, tour, np.array(list(map(self.instance.kind_of, vehicles)), np.uint32))
        return state
