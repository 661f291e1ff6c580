"""All that a planner knows before a wave leaves."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from tcvrp_env.dispatch.city import MAX_ORDERS, City
from tcvrp_env.errors import check_count
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT, Instance


def planning_rng() -> np.random.Generator:
    """For sampling futures. It is always the same stream, and one that no day's seed gives."""
    return np.random.default_rng(np.random.SeedSequence(0, spawn_key=(2**32 - 1,)))


@dataclass(frozen=True, eq=False)
class Wave:
    city: City
    departures: Array  # (waves left,) this wave's first
    orders: Array  # (open orders,) of ORDER
    own_times: Array | None = None  # in place of the city's, for orders at places that it lacks

    @property
    def departure(self) -> float:
        return float(self.departures[0])

    @property
    def next_departure(self) -> float:
        """Infinite at the last wave."""
        return float(self.departures[1]) if len(self.departures) > 1 else np.inf

    @cached_property
    def must_leave(self) -> Array:
        """(open orders,) bool"""
        return (self.orders["latest"] < self.next_departure) | (len(self.departures) == 1)

    @cached_property
    def times(self) -> Array:
        """(1 + open orders, 1 + open orders) travel times, the depot first."""
        if self.own_times is not None:
            return self.own_times
        check_count("the number of orders to plan", len(self.orders), least=0, most=MAX_ORDERS)
        places = np.append(DEPOT, self.orders["place"])
        return self.city.times(places[:, None], places)

    @cached_property
    def _row_of(self) -> dict[int, int]:
        return {number: row for row, number in enumerate(self.orders["number"].tolist())}

    def rows(self, numbers: Iterable[int]) -> Array:
        """Of the open orders with these numbers."""
        return np.array([self._row_of[number] for number in numbers], int)

    def subset(self, rows: Array) -> "Wave":
        """With these of its orders, which may be flags or indices."""
        nodes = np.append(DEPOT, 1 + np.arange(len(self.orders))[rows])
        times = None if self.own_times is None else self.own_times[np.ix_(nodes, nodes)]
        return Wave(self.city, self.departures, self.orders[rows], times)

    def joined(self, others: Array) -> "Wave":
        """With further orders after its own."""
        wave = Wave(self.city, self.departures, np.concatenate([self.orders, others]))
        if self.own_times is not None:
            wave.times[: len(self.own_times), : len(self.own_times)] = self.own_times
            return Wave(wave.city, wave.departures, wave.orders, wave.times)
        return wave

    def instance(self, prices: ArrayLike = np.inf) -> Instance:
        """The static problem, in which order k is node k + 1 and length is travel time.

        An order that need not leave now has its price as a prize. There must be an order.
        """
        city, orders = self.city.instance, self.orders
        closing = city.late[DEPOT]
        opening = min(max(self.departure, city.early[DEPOT]), closing)
        return Instance(
            city.positions[np.append(DEPOT, orders["place"])],
            np.append(0, orders["demand"]),
            np.append(opening, orders["early"]),
            np.append(closing, orders["late"]),
            np.append(0, orders["service"]),
            prize=np.append(np.inf, np.where(self.must_leave, np.inf, prices)),
            release=np.append(-np.inf, orders["release"]),
            capacity=city.capacity,
            durations=self.times,
            clock_times=city.clock_times,
            ids=["depot", *orders["number"].tolist()],
        )

    def sample_future(self, rng: np.random.Generator, waves: int, samples: int = 1) -> Array:
        """Of ORDER, numbered below 0: what might arrive before each of the next `waves`."""
        drawn = [self.city.draw(rng, each, samples) for each in self.departures[1 : 1 + waves]]
        future = np.concatenate([self.orders[:0], *drawn])
        future["number"] = -1 - np.arange(len(future))
        return future
