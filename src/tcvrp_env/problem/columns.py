"""The data of nodes as users give it, turned into checked, read-only arrays."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tcvrp_env.errors import InputError, check_count, check_number
from tcvrp_env.problem import geometry
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.matrices import NO_ROAD

MAX_MATRIX_CUSTOMERS = 5_000

# Each number that a node has, with its default. A depot has the default unless an array says more.
COLUMNS = {
    "demand": 0.0,
    "early": 0.0,
    "late": np.inf,
    "service": 0.0,
    "pickup": 0.0,
    "prize": np.inf,
    "release": -np.inf,
}
_TIMES = ("early", "late", "release")  # on a clock with any origin, so they may be negative


class Shipment(NamedTuple):
    """Goods that one vehicle takes from one customer to another."""

    origin: int
    target: int
    amount: float


def numbers(name: str, given: ArrayLike) -> Array:
    """A read-only float64 copy."""
    try:
        values = np.array(given, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None
    values.flags.writeable = False
    return values


def column(name: str, given: ArrayLike, ids: Sequence[str], depots: int) -> Array:
    """(nodes,), from an array or from one number for all customers."""
    values, default = numbers(name, given), COLUMNS[name]
    if values.ndim == 0:
        is_default, values = values == default, np.full(len(ids), values)
        values[:depots], values.flags.writeable = default, False
        if is_default:
            return values
    if values.shape != (len(ids),):
        nodes = f"{len(ids)} nodes, the depot first"
        raise InputError(f"{name} has shape {values.shape}, but there are {nodes}")
    wanted = "it must be a finite number" + (f", or {default:g} for none" if default else "")
    refuse(name, values, ~np.isfinite(values) & (values != default), wanted, ids)
    if name not in _TIMES:
        refuse(name, values, values < 0, "it must not be negative", ids)
    if name in ("demand", "pickup"):
        refuse(name, values, values[:depots] != 0, "a depot must have none", ids)
    return values


def matrix(name: str, given: ArrayLike, rounding: str) -> Array:
    """(nodes, nodes), rounded, with zeros on the diagonal and infinity for no road."""
    values = numbers(name, given)
    if values.ndim != 2 or values.shape[0] != values.shape[1]:
        raise InputError(f"{name} must be a square matrix, not of shape {values.shape}")
    check_count(f"the number of customers in {name}", len(values) - 1, most=MAX_MATRIX_CUSTOMERS)
    values = np.where(values >= NO_ROAD, np.inf, values)
    legs: Array = geometry.rounded(values, geometry.ROUNDINGS.index(rounding))
    np.fill_diagonal(legs, 0.0)
    legs.flags.writeable = False
    return legs


def labels(ids: Sequence[object] | None, nodes: int) -> list[str]:
    texts = [str(label) for label in (range(nodes) if ids is None else ids)]
    if len(texts) != nodes:
        raise InputError(f"there are {len(texts)} ids for {nodes} nodes")
    if len(set(texts)) != nodes:
        raise InputError(f"the id {Counter(texts).most_common(1)[0][0]!r} is used more than once")
    return texts


def details(given: Mapping[str, Sequence[object]] | None, nodes: int) -> dict[str, tuple[str, ...]]:
    if not isinstance(given or {}, Mapping):
        raise InputError("details must map headings to a text for each node")
    texts = {str(heading): tuple(map(str, cells)) for heading, cells in (given or {}).items()}
    for heading, cells in texts.items():
        if len(cells) != nodes:
            raise InputError(f"the details have {len(cells)} of {heading!r} for {nodes} nodes")
    return texts


def shipments(given: Iterable[Any], ids: Sequence[str], depots: int) -> tuple[Shipment, ...]:
    try:
        rows = [Shipment(*row) for row in given]
    except TypeError:
        raise InputError("shipments must be rows of (from, to, amount)") from None
    checked, taken = [], set[int]()
    for *ends, amount in rows:
        origin, target = (
            check_count("a shipment's customer", end, least=depots, most=len(ids) - 1)
            for end in ends
        )
        if origin == target:
            raise InputError(f"a shipment goes from node {ids[origin]} to itself")
        if shared := taken & {origin, target}:
            raise InputError(f"node {ids[min(shared)]} belongs to two shipments: list it twice")
        taken |= {origin, target}
        checked.append(Shipment(origin, target, check_number("a shipment's amount", amount)))
    return tuple(checked)


def refuse(name: str, values: Array, wrong: Array, requirement: str, ids: Sequence[str]) -> None:
    """Name the first node, or pair of nodes, whose value is `wrong`."""
    if wrong.any():
        index = tuple(np.argwhere(wrong)[0])
        place = " to ".join(ids[node] for node in index[: 1 if name == "coords" else 2])
        raise InputError(f"{name} of node {place} is {values[index]:g}: {requirement}")
