"""One search from start to end: its phases, temperature and penalties."""

import threading
import time
from collections.abc import Callable, Iterator

import numpy as np

from agents.planning.budget import Budget
from agents.reduction import Routes
from agents.search import kernels
from agents.search.building import is_large, new_state, sweep
from agents.search.state import BEST, BEST_TOUR, NONE, State
from tcvrp_env import Instance, Rules
from tcvrp_env.jit import kernel
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.plan import split_routes
from tcvrp_env.problem.tolerances import load_limit
from tcvrp_env.step.routes import Excess

_SLICE_SECONDS = 0.005  # between looks at the clock, the stop event and Ctrl-C
_SLICE_ITERATIONS = 1000
_SLICE_PAIRS = 10**6  # of a customer and a stop, in one slice of the first insertion
_LEAST_SLICES = 50  # the temperature falls in at least so many steps
_HOT, _COLD = 1.4, 0.04  # temperatures, in mean legs
_AMPLE = 500  # iterations for each customer, from which a run can afford to start hot
_FIRST_PENALTY = 10.0  # times the usual, so that even a short run stays near legal plans
# A penalty's step is its pace over √iterations. Loads come in few sizes, so a swinging penalty
# would overload many routes at once.
_PENALTY_PACES, _LARGEST_PENALTY_STEP = Excess(load=0.5, time=3.0, distance=3.0), 0.03
# Prizes seem so much higher at first, and are true from halfway on: a new route pays only once it
# has been improved, and emptying one is easier than filling one.
_PRIZE_BOOST = 0.8


class Annealing:
    def __init__(
        self,
        instance: Instance,
        rules: Rules,
        seed: int,
        start: Routes,
        vehicles: list[int],
        prepare: Callable[[State], None] = lambda state: None,
    ) -> None:
        """`prepare` may change a new state, before it gets its routes."""
        self.instance, self.rules, self.seed, self._prepare = instance, rules, seed, prepare
        self.state = self._state_with(start, vehicles)
        self.warm = bool(start)  # a warm start is annealed more gently
        self.heat, self.prize_boost = _HOT, _PRIZE_BOOST

    @property
    def best(self) -> tuple[Routes, list[int]]:
        """Routes, and their vehicles."""
        tour = self.state.lists[BEST_TOUR, : self.state.run["best_size"]]
        kinds_and_routes = sorted(split_routes(tour.tolist()), key=lambda each: each[0])
        vehicles = self.instance.vehicles_of(kind - 1 for kind, *_ in kinds_and_routes)
        return [route for _, *route in kinds_and_routes], vehicles

    def extend(self, stop: threading.Event | None = None, sweeps: bool = False) -> None:
        """Insert whoever is unserved and fits: by row, or in a `sweep` and beside neighbours."""
        order = sweep(self.instance) if sweeps else np.array(self.instance.customers)
        parts = np.array_split(order, 1 + len(order) ** 2 // _SLICE_PAIRS)
        # With a matrix, someone may be within reach only by way of a later customer.
        for customers in parts * (2 if self.instance.has_matrix else 1):
            kernels.extend(self.state, customers, sweeps)
            if stop and stop.is_set():
                break

    def run(self, budget: Budget, stop: threading.Event) -> None:
        if self.state.totals[BEST]["missing"] or not self.warm:  # else keep the start's customers
            self.extend(stop, sweeps=is_large(self.instance, self.rules))
        # Under the other rules, passing through illegal plans does not pay.
        if not (self.rules.capacity_penalty or self.rules.soft_windows):
            self._allow_excess()
        done = self._serve_everyone(budget.part(0.5), stop)
        rest = budget.part(1.0) if budget.timed else Budget(budget.left(done), timed=False)
        if self._is_short():
            # The fleet is too small. Were each customer to count above all else, none could ever
            # make room for two, so for most of the time they count at their unserved price.
            self.state.run["felt_missing_cost"] = 0
            self._anneal(rest.part(0.8), stop)
            rest = rest.part(1.0 if budget.timed else 0.2)
        if self._is_short() or self._needs_short_cuts():
            self.state, self.warm = self._state_with(*self.best), self.warm or self._is_short()
        self._anneal(rest, stop)

    def _is_short(self) -> bool:
        return bool(self.state.totals[BEST]["missing"] > self.state.run["unreachable"])

    def _needs_short_cuts(self) -> bool:
        """Whether someone whom no trip alone can serve might be served on another's route."""
        instance = self.instance
        is_possible = instance.has_matrix or instance.rounding != "exact"
        is_possible |= self.rules.clock == "fleet" and "max_duration" in instance.features
        return is_possible and not self.state.places["is_reachable"][instance.customers].all()

    def _allow_excess(self) -> None:
        """A mean customer's load too much, or a mean leg's time, usually costs a mean leg."""
        instance, run, (length, cost) = self.instance, self.state.run, self._mean_leg()
        shipped = sum(2 * each.amount for each in instance.shipments)
        amount = (instance.demand.sum() + instance.pickup.sum() + shipped) / instance.num_customers
        usual = Excess(load=amount or 1.0, time=length / instance.speed, distance=length)
        run["usual_penalty"] = cost / np.array(usual)
        # At first no such excess is worth a vehicle or a prize either.
        prize = instance.prize.max(where=np.isfinite(instance.prize), initial=0)
        first = max(_FIRST_PENALTY * cost, prize, self.state.fleet["fixed_cost"].max())
        run["penalty"], run["penalty_step"], run["is_strict"] = first / np.array(usual), 0.01, False

    def _serve_everyone(self, budget: Budget, stop: threading.Event) -> int:
        """Get a legal plan without anyone missing, if need be. Returns the iterations used."""
        state = self.state
        began, state.run["temperature"] = state.run["iteration"], _HOT * self._mean_leg()[1]
        wanted = state.places["is_required"] & state.places["is_reachable"]
        demand = state.places["node"]["demand"][wanted].sum()
        if demand <= load_limit(state.params["fleet_capacity"]):
            for _ in self._slices(budget, stop):
                if not self._is_short():
                    break
        return int(state.run["iteration"] - began)

    def _anneal(self, budget: Budget, stop: threading.Event) -> None:
        run = self.state.run
        for progress, iterations in self._slices(budget, stop):
            effort = min(iterations / self.instance.num_customers / _AMPLE, 1.0)
            # Heat undoes a good start, and a short run has no time to make up for that.
            hot = self.heat * (effort if self.warm else effort**0.25)
            temperature = hot ** (1 - progress) * min(hot, _COLD) ** progress
            run["temperature"] = temperature * self._mean_leg()[1]
            root = (iterations + 1) ** 0.5
            run["penalty_step"] = [min(p / root, _LARGEST_PENALTY_STEP) for p in _PENALTY_PACES]
            if not self.rules.capacity_penalty:
                run["prize_share"] = 1 + self.prize_boost * max(1 - 2 * progress, 0)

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

    def _mean_leg(self) -> tuple[float, float]:
        """Its length, and what driving it costs."""
        state, long_leg = self.state, float(self.instance.extent[0]) or 1.0
        routes = state.routes[: state.run["last_route"] + 1]
        length, cost = _mean_leg(routes, state.stops, state.fleet, self.instance.speed, long_leg)
        return length or long_leg, cost or length or long_leg

    def _state_with(self, routes: Routes, vehicles: list[int]) -> State:
        state = new_state(self.instance, self.rules, self.seed)
        self._prepare(state)
        tour = np.array([row for route in routes for row in (*route, NONE)], np.uint32)
        kernels.load(state, tour, np.array(list(map(self.instance.kind_of, vehicles)), np.uint32))
        return state


@kernel
def _mean_leg(
    routes: Array, stops: Array, fleet: Array, speed: float, long_leg: float
) -> tuple[float, float]:
    length = cost = legs = 0.0
    for route in routes:
        if route.stops:
            kind, driven = fleet[route.kind], stops[route.head + 1].before.distance
            driven = min(driven, long_leg * (route.stops + 1))
            length, legs = length + driven, legs + route.stops + 1
            cost += driven * (kind.distance_cost + kind.duration_cost / speed)
    return length / max(legs, 1), cost / max(legs, 1)
