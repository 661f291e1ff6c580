"""A wave of real orders, whose places need not be the city's, and what is decided of them."""

from dataclasses import dataclass

import numpy as np

from tcvrp_env.dispatch.city import (
    MAX_ORDERS,
    ORDER,
    City,
    check_plain,
    check_waves,
    latest_departures,
)
from tcvrp_env.dispatch.day import Routes
from tcvrp_env.dispatch.wave import Wave
from tcvrp_env.errors import InputError, check_count, check_number
from tcvrp_env.files.formatting import format_time
from tcvrp_env.problem import geometry
from tcvrp_env.problem.evaluation import evaluate
from tcvrp_env.problem.fleet import Vehicle
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT, Instance, listed_instances
from tcvrp_env.problem.plan import Plan


@dataclass(frozen=True)
class Decision:
    """Orders are named by their rows in the instance of open orders."""

    plan: Plan  # an order that waits has a prize of 0; those `missing` can no longer be served
    waiting: list[int]
    next_departure: float  # infinite after the last wave

    @staticmethod
    def of(orders: Instance, wave: Wave, routes: Routes) -> "Decision":
        waiting = sorted(set(wave.orders["number"].tolist()).difference(*routes))
        prize, early = np.full(orders.num_nodes, np.inf), orders.early.copy()
        prize[waiting], early[DEPOT] = 0, max(early[DEPOT], wave.departure)
        fleet = [Vehicle(orders.capacity, orders.num_customers)]
        plan = evaluate(orders.replace(prize=prize, early=early, fleet=fleet), routes)
        return Decision(plan, waiting, wave.next_departure)


def real_wave(orders: Instance, city: City | Instance, now: float) -> Wave:
    """Of those `orders` that can still be served, numbered by their rows.

    Later waves follow an interval apart, up to the city's last. The orders' own instance gives the
    capacity and the depot's hours.
    """
    [orders], now = listed_instances([orders]), check_number("now", now, signed=True)
    city = city if isinstance(city, City) else City(city)
    _check(orders, city, now)
    early, late = city.instance.early.copy(), city.instance.late.copy()
    early[DEPOT], late[DEPOT] = orders.early[DEPOT], orders.late[DEPOT]
    past = city.instance.replace(early=early, late=late, fleet=[Vehicle(orders.capacity)])
    city = City(past, city.interval, city.orders_per_wave)

    own, times = np.zeros(orders.num_customers, ORDER), orders.matrices()[1]
    own["number"], own["place"], own["release"] = orders.customers, _places(orders, past), now
    own["out"], own["home"] = times[DEPOT, 1:], times[1:, DEPOT]
    for name in ("demand", "early", "late", "service"):
        own[name] = getattr(orders, name)[1:]
    own["latest"] = latest_departures(own, orders)
    later = max((city.departures[-1] - now) // city.interval, 0)
    check_waves(later + 1, city.interval)
    wave = Wave(city, now + city.interval * np.arange(later + 1), own, times)
    return wave.subset(own["latest"] >= now)


def _check(orders: Instance, city: City, now: float) -> None:
    check_plain(orders)
    check_count("the number of open orders", orders.num_customers, most=MAX_ORDERS)
    opens, closes, shown = (format_time(orders, t) for t in (orders.early[0], orders.late[0], now))
    if now > orders.late[DEPOT]:
        raise InputError(f"it is {shown}, and the depot has closed at {closes}")
    if now <= orders.early[DEPOT] - city.interval:
        problem = f"it is {shown}, and no wave can leave before {opens}"
        if orders.clock_times:
            problem += ": write 2 pm as 14:00, and 1 am of the next day as 25:00"
        raise InputError(problem)
    for name, what in {"clock_times": "clock times", "geographic": "latitudes"}.items():
        if getattr(orders, name) != getattr(city.instance, name):
            raise InputError(f"of the open orders and the city, only one has {what}")


def _places(orders: Instance, past: Instance) -> Array:
    """(orders,) the city's place that stands for each where sampled futures are concerned."""
    if orders.coords is not None and past.coords is not None:
        x, y = past.coords[1:].T
        own, usual = (
            geometry.leg_length(a, b, x, y, past.geographic, 0)
            for a, b in (orders.coords[DEPOT], past.coords[DEPOT])
        )
        if own.min() > 2 * usual.max():
            raise InputError("the city lies far from the open orders' depot: is it the right file?")
        legs = (geometry.leg_length(a, b, x, y, past.geographic, 0) for a, b in orders.coords[1:])
        return np.array([1 + each.argmin() for each in legs])
    rows = {label: row for row, label in enumerate(past.ids)}
    if unknown := [label for label in orders.ids[1:] if label not in rows]:
        raise InputError(
            f"order {unknown[0]} has no place in the city: give both coordinates, or the same ids"
        )
    return np.array([rows[label] for label in orders.ids[1:]])
