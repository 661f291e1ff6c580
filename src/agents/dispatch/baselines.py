"""Planners of a day that learn nothing."""

from collections.abc import Callable

import numpy as np

from agents.dispatch.routing import latest_departure, plan_wave, search_wave
from agents.planning.budget import Budget
from tcvrp_env.dispatch import Day, Wave
from tcvrp_env.dispatch.day import Routes
from tcvrp_env.dispatch.wave import planning_rng

type WavePlanner = Callable[[Wave, Budget], Routes]

_LOOKAHEAD = 2  # waves
_SCENARIOS = 8  # in a second. More time goes to their number and to each one's search alike.
_SECONDS_PER_ITERATION = 5e-6  # nominal, so that iterations give the same number on any machine
_FINAL_SHARE = 0.1  # of the budget, for the routes that leave
_START_SHARE = 0.05  # of hindsight's
_NEVER_LEAVES, _ALWAYS_LEAVES = 0.4, 3.9  # the prices of such orders, in price units


def greedy(wave: Wave, budget: Budget) -> Routes:
    """Send every order at once."""
    return plan_wave(wave, np.full(len(wave.orders), np.inf), budget)


def lazy(wave: Wave, budget: Budget) -> Routes:
    """Send only those that must leave."""
    return plan_wave(wave, np.zeros(len(wave.orders)), budget)


def scenarios(wave: Wave, budget: Budget) -> Routes:
    """Solve sampled futures, after Lan et al., and send what they agree on.

    The more often an order leaves now in them, the higher its price. A threshold on that share
    would send routes that are half empty.
    """
    if wave.must_leave.all() or not wave.must_leave.any():
        return lazy(wave, budget)
    seconds = budget.amount * (1 if budget.timed else _SECONDS_PER_ITERATION)
    count, rng = max(round(_SCENARIOS * seconds**0.5), 2), planning_rng()
    each, share = (1 - _FINAL_SHARE) * budget.left() / count, np.zeros(len(wave.orders))
    for seed in range(count):
        part, future = Budget(each, budget.timed), wave.sample_future(rng, _LOOKAHEAD)
        for route in _plan_all_waves(wave.joined(future), part, seed)[0]:
            share[wave.rows(route)] += 1 / count
    prices = wave.city.price_unit * np.interp(share, (0, 1), (_NEVER_LEAVES, _ALWAYS_LEAVES))
    return plan_wave(wave, prices, budget.part(1.0 if budget.timed else _FINAL_SHARE))


def hindsight(day: Day, budget: Budget) -> WavePlanner:
    """Reads the future of this new day, for its twin. It gets the `budget` of all waves at once."""
    first, count = day.wave, len(day.wave.departures)
    future = first.sample_future(day.rng, count)
    future["number"] = len(first.orders) + 1 + np.arange(len(future))
    whole = first.joined(future)
    start: Routes = []
    for departure in first.departures:  # sending each wave's orders at once makes a good start
        arrived = whole.subset(whole.orders["release"] == departure)
        start += greedy(arrived, Budget(_START_SHARE * budget.amount, budget.timed))
    rest = Budget((1 - _START_SHARE) * budget.amount * count, budget.timed)
    waves = _plan_all_waves(whole, rest, start=start)
    return lambda wave, _: waves[count - len(wave.departures)]


def _plan_all_waves(
    whole: Wave, budget: Budget, seed: int = 0, start: Routes | None = None
) -> list[Routes]:
    """The routes of each wave that is left, future orders included, each as late as it can go."""
    waves: list[Routes] = [[] for _ in whole.departures]
    for route in search_wave(whole, np.full(len(whole.orders), np.inf), budget, seed, start):
        latest = max(latest_departure(whole, route), *whole.orders["release"][whole.rows(route)])
        waves[max(whole.departures.searchsorted(latest, side="right") - 1, 0)].append(route)
    return waves
