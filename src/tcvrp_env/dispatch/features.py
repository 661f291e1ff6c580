"""What a policy sees of a wave.

Clock spans are in intervals, and driving is the logarithm of price units. The constants bring
typical values near 0.
"""

import numpy as np

from tcvrp_env.dispatch.company import RANKS, closeness, proximities
from tcvrp_env.dispatch.wave import Wave, planning_rng
from tcvrp_env.problem.geometry import Array

_GROUPS = ("future", "next_wave", "waiting", "leaving")
ORDER_FEATURES = (
    *("out", "home", "round_trip", "demand", "service", "load_share", "time_share"),
    *("opens_in", "closes_in", "width", "slack", "last_slack", "idle"),
    *("waves_left", "waits_1", "waits_2", "waits_3"),
    *(f"{group}_{rank}" for group in _GROUPS for rank in RANKS),
)
DAY_FEATURES = (
    *("waves_left", "is_last_but_one", "price_unit", "open", "loads_leaving", "loads_due_next"),
    *("share_waits_1", "share_waits_2", "share_waits_3", "arrivals", "arrivals_due"),
    *("round_trip", "demand", "service"),
)
LIMIT = 10.0  # of every feature's size
_HORIZON = 8.0  # intervals; what is further off looks the same
_FUTURE_WAVES, _SAMPLES = 3, 2


def features(wave: Wave) -> tuple[Array, Array]:
    """float32 (open orders, ORDER_FEATURES) and (DAY_FEATURES,)."""
    future = wave.sample_future(planning_rng(), _FUTURE_WAVES, _SAMPLES)
    own = _own_features(wave) | _closeness_features(wave, future)
    day = _day_features(wave, own, future)
    rows = np.stack([own[name] for name in ORDER_FEATURES], axis=1)
    values = np.array([day[name] for name in DAY_FEATURES])
    return bounded(rows), bounded(values)


def bounded(values: Array) -> Array:
    return values.clip(-LIMIT, LIMIT).astype(np.float32)


def _own_features(wave: Wave) -> dict[str, Array]:
    city, orders, now = wave.city, wave.orders, wave.departure
    round_trip, load = orders["out"] + orders["home"], orders["demand"] / city.instance.capacity
    waves_left = wave.departures[1:].searchsorted(orders["latest"], side="right")

    def span(time: Array) -> Array:
        return np.clip(time / city.interval, 0, _HORIZON) / 2 - 1

    def driving(time: Array) -> Array:
        return np.log(0.1 + time / city.price_unit)

    return {
        "out": span(4 * orders["out"]),
        "home": span(4 * orders["home"]),
        "round_trip": driving(round_trip / 8),
        "demand": np.log(0.1 + 20 * load),
        "service": np.log(0.1 + 6 * orders["service"] / city.interval),
        "load_share": driving(2 * round_trip * load),
        "time_share": driving(round_trip * orders["service"] / (2 * city.interval)),
        "opens_in": span(orders["early"] - now),
        "closes_in": span(orders["late"] - now),
        "width": span(orders["late"] - orders["early"]),
        "slack": span(orders["latest"] - now),
        "last_slack": span(2 * (orders["latest"] - wave.departures[waves_left])),
        "idle": span(orders["early"] - orders["out"] - now - city.interval),
        "waves_left": np.minimum(waves_left, _HORIZON) / 2 - 1,
        **{f"waits_{count}": waves_left >= count for count in (1, 2, 3)},
    }


def _closeness_features(wave: Wave, future: Array) -> dict[str, Array]:
    orders, among, later = wave.orders, wave.times[1:, 1:], wave.next_departure
    here, there = orders["place"][:, None], future["place"]
    legs = wave.city.times(here, there), wave.city.times(there, here)
    to_future = proximities(orders, future, *legs, later)
    to_open = proximities(orders, orders, among, among.T, wave.departure)
    groups = {
        "future": (to_future, _SAMPLES),
        "next_wave": (to_future[:, future["release"] == later], _SAMPLES),
        "waiting": (proximities(orders, orders, among, among.T, later), 1),
        "leaving": (to_open[:, wave.must_leave], 1),
    }
    found, farthest = dict[str, Array](), orders["out"] + orders["home"]
    for group, (pairs, samples) in groups.items():
        means = np.log(0.1 + closeness(pairs, farthest, samples) / wave.city.price_unit)
        found |= {f"{group}_{rank}": each for rank, each in zip(RANKS, means.T, strict=True)}
    return found


def _day_features(wave: Wave, own: dict[str, Array], future: Array) -> dict[str, float]:
    city, count = wave.city, max(len(wave.orders), 1)
    loads = wave.orders["demand"] / city.instance.capacity
    arrivals = future[future["release"] == wave.next_departure]
    due = arrivals["latest"] < np.append(wave.departures, [np.inf] * 2)[2]
    return {
        "waves_left": min(len(wave.departures) - 1, _HORIZON) / 2 - 1.5,
        "is_last_but_one": len(wave.departures) == 2,
        "price_unit": np.log(6 * city.price_unit / city.interval),
        "open": np.log(count / 100),
        "loads_leaving": np.log1p(loads[wave.must_leave].sum()),
        "loads_due_next": np.log1p(loads[own["waits_1"] & ~own["waits_2"]].sum()),
        **{f"share_waits_{k}": own[f"waits_{k}"].sum() / count for k in (1, 2, 3)},
        "arrivals": np.log(0.1 + len(arrivals) / _SAMPLES / 100),
        "arrivals_due": np.log(0.1 + due.sum() / _SAMPLES / 25),
        **{name: own[name].sum() / count for name in ("round_trip", "demand", "service")},
    }
