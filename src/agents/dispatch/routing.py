"""From prices of waiting to the routes that leave with a wave. Routes hold order numbers."""

import threading

import numpy as np

from agents.planning.budget import Budget
from agents.search import compile_search
from agents.search.annealing import Annealing
from tcvrp_env import Rules
from tcvrp_env.dispatch import Wave
from tcvrp_env.dispatch.day import Routes
from tcvrp_env.problem.geometry import Array

_PRIZE_BOOST = 0.3  # less than usual, since the orders that must leave already open routes
_HEAT_ACROSS_WAVES = 0.4  # more would scatter a start over many short routes, which seldom rejoin


def plan_wave(wave: Wave, prices: Array, budget: Budget) -> Routes:
    """The routes that leave now.

    `prices` is (open orders,). At 0 an order waits unless it must leave; at infinity it leaves.
    """
    is_sent = wave.must_leave | np.isinf(prices)
    if not is_sent.any():
        return []
    is_offered = is_sent | (prices > 0)
    routes = search_wave(wave.subset(is_offered), prices[is_offered], budget)
    # A route that could leave as it is with the next wave loses nothing by waiting for company.
    return [
        route
        for route in routes
        if is_sent[wave.rows(route)].any() or latest_departure(wave, route) < wave.next_departure
    ]


def search_wave(
    wave: Wave, prices: Array, budget: Budget, seed: int = 0, start: Routes | None = None
) -> Routes:
    """The routes of the least `wave_value`. Orders of `start` that are not open are left out.

    Unlike `agents.search.search` it does not judge them, since the simulator will.
    """
    if not len(wave.orders):
        return []
    compile_search()
    numbers = wave.orders["number"]
    nodes = {number: node for node, number in enumerate(numbers.tolist(), 1)}
    begun = [own for route in start or () if (own := [nodes[n] for n in route if n in nodes])]
    annealing = Annealing(wave.instance(prices), Rules(), seed, begun, list(range(len(begun))))
    annealing.prize_boost = _PRIZE_BOOST
    if begun and wave.orders["release"].max() > wave.departure:
        annealing.heat = _HEAT_ACROSS_WAVES
    annealing.run(budget, threading.Event())
    return [numbers[np.array(route) - 1].tolist() for route in annealing.best[0]]


def wave_value(wave: Wave, prices: Array, routes: Routes) -> float:
    """Their driving time, plus the prices of the orders that wait."""
    nodes = np.array([0, *(node for route in routes for node in (*(1 + wave.rows(route)), 0))])
    return float(
        wave.times[nodes[:-1], nodes[1:]].sum() + np.delete(np.append(0, prices), nodes).sum()
    )


def latest_departure(wave: Wave, route: list[int]) -> float:
    """Of a route that is legal."""
    rows = wave.rows(route)
    orders, nodes = wave.orders[rows], np.append(0, rows + 1)
    until_end = np.cumsum(wave.times[nodes[:-1], nodes[1:]] + orders["service"])
    by_windows = (orders["late"] + orders["service"] - until_end).min()
    return float(min(by_windows, wave.city.instance.late[0] - until_end[-1] - orders["home"][-1]))
