"""The simulator of one day: orders arrive, and the routes that it is given leave."""

from collections.abc import Iterable

import numpy as np

from tcvrp_env.dispatch.city import ORDER, City
from tcvrp_env.dispatch.wave import Wave
from tcvrp_env.errors import InputError, check_count
from tcvrp_env.problem.evaluation import evaluate
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import Instance

type Routes = list[list[int]]


class Day:
    """An order is drawn only when it appears, so there is no future in here to peek at.

    Attributes:
        wave: the one to dispatch next. Once the day is over, it has no orders.
        orders: of ORDER, all that have appeared. Order number k is in row k - 1.
        waves, costs: for each wave that has left, its routes of order numbers and its driving time.
    """

    def __init__(self, city: City | Instance, seed: int | np.random.Generator = 0) -> None:
        self.city = city if isinstance(city, City) else City(city)
        if not isinstance(seed, np.random.Generator):
            seed = check_count("seed", seed, least=0)
        self.rng = np.random.default_rng(seed)
        self.orders = np.zeros(0, ORDER)
        self.waves: list[Routes] = []
        self.costs: list[float] = []
        self.wave = self._next_wave(self.orders)

    def __repr__(self) -> str:
        waves = f"{len(self.waves)} of {len(self.city.departures)} waves"
        return f"<Day: {waves}, {len(self.orders)} orders, cost {self.cost:g}>"

    @property
    def cost(self) -> float:
        return sum(self.costs)

    @property
    def is_over(self) -> bool:
        return len(self.waves) == len(self.city.departures)

    def dispatch(self, routes: Iterable[Iterable[int]]) -> float:
        """Send these routes of order numbers, and return their driving time.

        Routes that break a rule, or leave behind an order that must leave, change nothing.
        """
        if self.is_over:
            raise InputError("the day is over")
        wave, numbers = self.wave, self.wave.orders["number"]
        try:
            routes = [route for each in routes if (route := list(each))]
            unknown = set().union(*routes).difference(numbers.tolist())
        except TypeError:
            raise InputError("routes must be lists of order numbers, as [[3, 1], [2]]") from None
        if unknown:
            raise InputError(f"order {unknown.pop()!r} is not open")
        leaves = np.isin(numbers, [number for route in routes for number in route])
        if (left_behind := numbers[wave.must_leave & ~leaves]).size:
            raise InputError(f"order {left_behind[0]} must leave with this wave")
        cost = 0.0
        if routes:
            leaving = wave.subset(leaves)
            nodes = [(1 + leaving.rows(route)).tolist() for route in routes]
            plan = evaluate(leaving.instance(), nodes)
            if plan.violations:
                raise InputError(f"the wave breaks the rules: {plan.violations[0]}")
            cost = plan.distance
        self.waves.append([[int(number) for number in route] for route in routes])
        self.costs.append(cost)
        self.wave = self._next_wave(wave.orders[~leaves])
        return cost

    def _next_wave(self, waiting: Array) -> Wave:
        if self.is_over:
            return Wave(self.city, self.city.departures[-1:], waiting)
        departures = self.city.departures[len(self.waves) :]
        new = self.city.draw(self.rng, departures[0])
        new["number"] = len(self.orders) + 1 + np.arange(len(new))
        self.orders = np.concatenate([self.orders, new])
        return Wave(self.city, departures, np.concatenate([waiting, new]))
