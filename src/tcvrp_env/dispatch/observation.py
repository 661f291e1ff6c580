"""A wave as an observation of fixed size, and an action as its orders' prices of waiting."""

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from tcvrp_env.dispatch.features import DAY_FEATURES, LIMIT, ORDER_FEATURES, bounded, features
from tcvrp_env.dispatch.wave import Wave
from tcvrp_env.errors import InvalidActionError
from tcvrp_env.problem.geometry import Array

ROWS = 400  # by default
type Observation = dict[str, Array]


def observation_space(rows: int = ROWS) -> spaces.Dict:
    return spaces.Dict(
        orders=spaces.Box(-LIMIT, LIMIT, (rows, len(ORDER_FEATURES))),
        positions=spaces.Box(-LIMIT, LIMIT, (rows, 2)),
        day=spaces.Box(-LIMIT, LIMIT, (len(DAY_FEATURES),)),
        open=spaces.MultiBinary(rows),
        must_leave=spaces.MultiBinary(rows),
    )


def shown_orders(wave: Wave, rows: int) -> Array:
    """Indices, ascending. If there are too many, those whose price matters most are shown."""
    by_need = np.lexsort((wave.orders["latest"], wave.must_leave))
    return np.sort(by_need[:rows])


def observe(wave: Wave, rows: int | None = None) -> Observation:
    """Padded with zeros to `rows`; by default there is one for each open order."""
    rows = len(wave.orders) if rows is None else rows
    (orders, day), shown = features(wave), shown_orders(wave, rows)

    def padded(values: Array) -> Array:
        block = np.zeros((rows, *values.shape[1:]), values.dtype)
        block[: len(shown)] = values[shown]
        return block

    return {
        "orders": padded(orders),
        "positions": padded(bounded(_positions(wave))),
        "day": day,
        "open": padded(np.ones(len(orders), np.int8)),
        "must_leave": padded(wave.must_leave.astype(np.int8)),
    }


def _positions(wave: Wave) -> Array:
    """From the depot, in ten price units of driving."""
    city = wave.city.instance
    ways: Array = city.positions[wave.orders["place"]] - city.positions[0]
    return ways / (10 * city.speed * wave.city.price_unit)


def prices_of(wave: Wave, action: ArrayLike, rows: int) -> Array:
    """(open orders,) from an action in [-1, 1]: -1 is 0, 0 is the price unit, and 1 is infinite."""
    try:
        values = np.asarray(action, np.float64)
    except (TypeError, ValueError):
        raise InvalidActionError(f"expected {rows} prices, not {action!r:.80}") from None
    if values.shape != (rows,):
        raise InvalidActionError(f"expected {rows} prices, not an array of shape {values.shape}")
    if np.isnan(values).any():
        raise InvalidActionError(f"price {np.isnan(values).argmax()} of the action is NaN")
    shown, prices = shown_orders(wave, rows), np.zeros(len(wave.orders))
    values = values[: len(shown)].clip(-1, 1)
    with np.errstate(divide="ignore"):
        prices[shown] = wave.city.price_unit * (1 + values) / (1 - values)
    return prices


def action_of(log_prices: Array) -> Array:
    """The action for these logarithms of prices in price units."""
    action: Array = np.tanh(log_prices / 2).astype(np.float32)
    return action
