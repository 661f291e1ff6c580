"""A city: the places and past orders that a day's orders are drawn from, and its waves' times."""

from functools import cached_property

import numpy as np

from tcvrp_env.errors import InputError, check_count, check_number
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT, MAX_MATRIX_CUSTOMERS, Instance, listed_instances

MAX_WAVES, MAX_ORDERS = 200, MAX_MATRIX_CUSTOMERS  # in a day

ORDER = np.dtype(
    [
        ("number", np.int64),  # from 1, in the order of arrival
        ("place", np.int64),  # a row of the city
        *((name, np.float64) for name in ("demand", "early", "late", "service")),
        *((name, np.float64) for name in ("out", "home")),  # travel times from and to the depot
        ("release", np.float64),  # the departure of the first wave that can take it
        ("latest", np.float64),  # departure of a legal trip for it alone; -inf if there is none
    ]
)


class City:
    """Times are in the instance's own unit, on its own clock.

    Args:
        instance: one depot, like vehicles and deliveries. The number of vehicles is ignored.
        interval: between waves. By default an hour: 60 with clock times, and else 3,600.
        orders_per_wave: drawn before each wave. Those that it could not serve are dropped.

    Attributes:
        departures: (waves,)
    """

    def __init__(
        self, instance: Instance, interval: float | None = None, orders_per_wave: int = 100
    ) -> None:
        [self.instance] = listed_instances([instance])
        check_plain(instance)
        hour = 60 if instance.clock_times else 3600
        self.interval = check_number(
            "interval", hour if interval is None else interval, positive=True
        )
        self.orders_per_wave = check_count("orders_per_wave", orders_per_wave)
        nodes = np.arange(instance.num_nodes)
        self._out, self._home = self.times(DEPOT, nodes), self.times(nodes, DEPOT)
        self.departures = self._departures()
        if (waves := len(self.departures)) * self.orders_per_wave > MAX_ORDERS:
            raise InputError(
                f"a day has up to {MAX_ORDERS:,} orders, not {waves} waves of "
                f"{self.orders_per_wave:,}: give fewer orders_per_wave, or a longer interval"
            )

    def __repr__(self) -> str:
        places = self.instance.num_customers
        return f"<City {self.instance.name!r}: {places} places, {len(self.departures)} waves>"

    def times(self, origins: Array | int, targets: Array | int) -> Array:
        """Travel times between places. The two index arrays broadcast."""
        return self.instance.legs(origins, targets)[1]

    def draw(self, rng: np.random.Generator, departure: float, samples: int = 1) -> Array:
        """Of ORDER, not yet numbered: what arrives before the wave that leaves at `departure`.

        Several independent `samples` of that are joined.
        """
        city, size = self.instance, samples * self.orders_per_wave
        place, window, demand, service = (
            rng.integers(city.num_customers, size=size) + 1 for _ in range(4)
        )
        orders = np.zeros(size, ORDER)
        orders["place"], orders["release"] = place, departure
        orders["out"], orders["home"] = self._out[place], self._home[place]
        orders["early"], orders["late"] = city.early[window], city.late[window]
        orders["demand"], orders["service"] = city.demand[demand], city.service[service]
        orders["latest"] = latest_departures(orders, city)
        return orders[orders["latest"] >= departure]

    @cached_property
    def price_unit(self) -> float:
        """A rough driving time for one order: its share of a round trip, and a leg to the next."""
        city, trips = self.instance, (self._out + self._home)[1:]
        places = 1 + np.flatnonzero(np.isfinite(trips))
        some = places[:: 1 + len(places) // 100]
        # The fewer orders come, the farther apart they lie, and the fewer share a trip.
        scarcity = 1 / max(self.orders_per_wave, 5)
        legs = np.quantile(self.times(some[:, None], some), 5 * scarcity, axis=1, method="higher")
        share = max(city.demand[1:].mean() / city.capacity, 2 * scarcity)
        unit = share * trips[places - 1].mean() + np.minimum(legs, trips[some - 1]).mean() / 2
        return float(unit) or 1.0

    def _departures(self) -> Array:
        city, interval = self.instance, self.interval
        openings = city.early[1:].min(), city.early[1:].max()
        first, last = (int(max((each - interval) // interval, 0)) for each in openings)
        check_waves(last - first + 1, interval)
        departures = interval * np.arange(first + 1, last + 2)
        if departures[0] + self._out[1:].min() > min(city.late[1:].max(), city.late[DEPOT]):
            raise InputError(
                f"the first wave leaves at {departures[0]:g}, too late for every customer: give "
                f"an interval in the instance's unit of time, in place of {interval:g}"
            )
        if not np.isfinite(self._out + self._home)[1:].any():
            raise InputError("no place of the city has a road from the depot and back")
        return departures


def check_waves(count: float, interval: float) -> None:
    if count > MAX_WAVES:
        raise InputError(
            f"an interval of {interval:g} makes {count:,.0f} waves, and a day has up to "
            f"{MAX_WAVES}: give a longer interval"
        )


def check_plain(instance: Instance) -> None:
    if features := sorted(instance.features):
        raise InputError(
            "waves have one depot, like vehicles and deliveries alone, but "
            f"{instance.name or 'this instance'} has {', '.join(features)}"
        )


def latest_departures(orders: Array, depot: Instance) -> Array:
    """Of a legal trip for each order alone, with the capacity and hours that `depot` has."""
    out, rest = orders["out"], orders["service"] + orders["home"]
    is_legal = np.isfinite(out + rest) & (orders["demand"] <= depot.capacity)
    out, rest = np.where(is_legal, out, 0), np.where(is_legal, rest, 0)
    latest_start = np.minimum(orders["late"], depot.late[DEPOT] - rest)
    is_legal &= np.maximum(orders["early"], depot.early[DEPOT] + out) <= latest_start
    return np.where(is_legal, latest_start - out, -np.inf)
