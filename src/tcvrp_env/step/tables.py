"""Instances under given rules, laid out as the step and the search read them."""

from collections.abc import Sequence

import numpy as np

from tcvrp_env.jit import formula, kernel, maximum, minimum
from tcvrp_env.problem.batch import Batch
from tcvrp_env.problem.geometry import EXACT, Array, leg_length, straight_line
from tcvrp_env.problem.instance import DEPOT, Instance
from tcvrp_env.problem.rules import Rules
from tcvrp_env.step import formulas
from tcvrp_env.step.formulas import OBSERVATION_LIMIT, TERMS, Record, relative
from tcvrp_env.step.observation import FIXED_ROWS, NO_DEADLINE, PROBLEM, Observation, fixed_entries

X, Y, DEMAND, EARLY, LATE, SERVICE, LATEST, PRICE = range(8)  # rows of `Tables.nodes`
DISTANCE, TRAVEL_TIME = range(2)  # planes of `Tables.matrices`


class Tables:
    """Slots that each hold one instance. Times count from its depot's opening.

    Attributes:
        terms: (slots,) of TERMS.
        nodes: (slots, 8, nodes) float64. LATEST is the latest legal arrival, PRICE the unserved
            price.
        matrices: (slots, 2, nodes, nodes) once an instance has a matrix; until then empty.
        fixed, problem: the part of the observation that is fixed in an episode.
    """

    def __init__(self, slots: int, num_customers: int, rules: Rules) -> None:
        nodes = num_customers + 1
        self.rules = rules
        self.terms = np.zeros(slots, TERMS)
        self.nodes = np.empty((slots, PRICE + 1, nodes))
        self.matrices = np.empty((slots, 2, 0, 0))
        self.fixed = np.empty((slots, 2 + len(FIXED_ROWS), nodes), np.float32)
        self.problem = np.empty((slots, len(PROBLEM)), np.float32)
        flags = (rules.serve_all, rules.soft_windows, rules.wait, rules.clock == "fleet")
        penalties = [getattr(rules, name) for name in PROBLEM if name.endswith("_penalty")]
        self._rules_row = np.array([*flags, *penalties], np.float64)

    @staticmethod
    def of(instances: Batch | Sequence[Instance], rules: Rules) -> "Tables":
        batch = instances if isinstance(instances, Batch) else Batch.of(instances)
        tables = Tables(len(batch), batch.num_customers, rules)
        tables.load(np.arange(len(batch)), batch)
        return tables

    def load(self, slots: Array, batch: Batch, first: int = 0) -> None:
        """Put the batch's instances, from the `first` on, into `slots`."""
        for slot, instance in zip(slots, batch.originals[first:], strict=False):
            if instance.has_matrix:
                if not self.matrices.size:
                    nodes = self.nodes.shape[-1]
                    self.matrices = np.zeros((len(self.terms), 2, nodes, nodes))
                self.matrices[slot, DISTANCE], self.matrices[slot, TRAVEL_TIME] = (
                    instance.matrices()
                )
        _load(
            slots, first, batch.headers, batch.coords, batch.positions,
            batch.demand, batch.early, batch.late, batch.service, self._rules_row,
            self.terms, self.nodes, self.matrices, self.fixed, self.problem,
        )  # fmt: skip

    def all_legs(self) -> Array:
        """(slots, 2, nodes, nodes): distance and travel time from row to column."""
        nodes = self.nodes.shape[-1]
        legs = np.empty((len(self.terms), 2, nodes, nodes))
        _fill_all_legs(self.terms, self.nodes, self.matrices, legs)
        return legs

    def observe(self, pairs: bool = False) -> Observation:
        """Fresh copies of the observation's fixed entries, (slots, ...)."""
        entries = fixed_entries(self.fixed.copy(), self.problem.copy())
        return entries | self.observe_pairs() if pairs else entries

    def observe_pairs(self) -> Observation:
        legs = self.all_legs()
        scale, horizon = (self.terms[name][:, None, None] for name in ("scale", "horizon"))
        return {
            "distances": relative(legs[:, DISTANCE], scale).astype(np.float32),
            "travel_times": relative(legs[:, TRAVEL_TIME], horizon).astype(np.float32),
        }


@formula
def leg(
    terms: Record, nodes: Array, matrices: Array, slot: int, origin: int, target: int
) -> tuple[float, float]:
    """The distance and travel time of one leg of the instance in `slot`."""
    if terms.has_matrix:
        return matrices[slot, DISTANCE, origin, target], matrices[slot, TRAVEL_TIME, origin, target]
    x, y = nodes[slot, X, origin], nodes[slot, Y, origin]
    distance = leg_length(
        x, y, nodes[slot, X, target], nodes[slot, Y, target], terms.geographic, terms.rounding
    )
    return distance, distance * (1.0 / terms.speed)


@formula
def fill_legs(
    terms: Record, nodes: Array, matrices: Array, slot: int, origin: int, legs: Array
) -> None:
    """Write the legs from `origin` to every node into `legs`, (2, nodes)."""
    if terms.has_matrix or terms.geographic or terms.rounding != EXACT:
        for node in range(nodes.shape[2]):
            legs[DISTANCE, node], legs[TRAVEL_TIME, node] = leg(
                terms, nodes, matrices, slot, origin, node
            )
        return
    # The common case has a loop of its own, which the compiler can vectorise.
    x, y, pace = nodes[slot, X, origin], nodes[slot, Y, origin], 1.0 / terms.speed
    for node in range(nodes.shape[2]):
        distance = straight_line(x, y, nodes[slot, X, node], nodes[slot, Y, node])
        legs[DISTANCE, node], legs[TRAVEL_TIME, node] = distance, distance * pace


@kernel
def _fill_all_legs(all_terms: Array, nodes: Array, matrices: Array, legs: Array) -> None:
    for slot in range(len(all_terms)):
        for origin in range(nodes.shape[2]):
            fill_legs(all_terms[slot], nodes, matrices, slot, origin, legs[slot, :, origin])


@kernel
def _load(
    slots: Array,
    first: int,
    headers: Array,
    coords: Array,
    positions: Array,
    demand: Array,
    early: Array,
    late: Array,
    service: Array,
    rules: Array,
    all_terms: Array,
    nodes: Array,
    matrices: Array,
    fixed: Array,
    problem: Array,
) -> None:
    count = nodes.shape[2]
    out, home = np.empty((2, count)), np.empty((2, count))
    for offset, slot in enumerate(slots):
        row, terms = first + offset, all_terms[slot]
        opening = early[row, DEPOT]
        for node in range(count):
            nodes[slot, X, node], nodes[slot, Y, node] = coords[row, node, 0], coords[row, node, 1]
        for node in range(count):
            nodes[slot, DEMAND, node] = demand[row, node]
            nodes[slot, SERVICE, node] = service[row, node]
        for node in range(count):
            nodes[slot, EARLY, node] = early[row, node] - opening
            nodes[slot, LATE, node] = late[row, node] - opening
        _set_terms(terms, headers[row], rules, nodes[slot])

        fill_legs(terms, nodes, matrices, slot, DEPOT, out)
        back = out
        if terms.has_matrix:
            back = home
            for node in range(count):
                home[DISTANCE, node], home[TRAVEL_TIME, node] = leg(
                    terms, nodes, matrices, slot, node, DEPOT
                )
        _set_limits_and_prices(terms, nodes[slot], out, back)
        _set_fixed_entries(terms, nodes[slot], positions[row], back, fixed[slot])
        problem[slot, 0] = relative(terms.horizon * terms.speed, terms.scale)
        problem[slot, 1] = relative(terms.vehicles, terms.customers)
        for index in range(len(rules)):
            problem[slot, 2 + index] = minimum(rules[index], OBSERVATION_LIMIT)


@formula
def _set_terms(terms: Record, header: Record, rules: Array, nodes: Array) -> None:
    terms.capacity, terms.vehicles = header.capacity, header.vehicles
    terms.speed, terms.scale, terms.rounding = header.speed, header.scale, header.rounding
    terms.has_matrix, terms.geographic = header.has_matrix, header.geographic
    terms.customers, terms.total_demand = nodes.shape[1] - 1, nodes[DEMAND].sum()
    terms.serve_all, terms.soft_windows = rules[0] > 0, rules[1] > 0
    terms.wait, terms.fleet_clock = rules[2] > 0, rules[3] > 0
    terms.unused_rate = rules[4] * header.scale / header.capacity
    terms.early_rate, terms.late_rate = rules[5] * header.speed, rules[6] * header.speed
    terms.balance_rate = rules[7] * header.scale

    # The depot's day. If that has no end: until the last window, and at least one map's crossing.
    terms.horizon = nodes[LATE, DEPOT]
    if not 0 < terms.horizon < np.inf:
        terms.horizon = header.scale / header.speed
        for node in range(nodes.shape[1]):
            bound = nodes[LATE if nodes[LATE, node] < np.inf else EARLY, node]
            terms.horizon = max(terms.horizon, bound)


@formula
def _set_limits_and_prices(terms: Record, nodes: Array, out: Array, back: Array) -> None:
    closing = nodes[LATE, DEPOT]
    for node in range(nodes.shape[1]):
        early, late, service = nodes[EARLY, node], nodes[LATE, node], nodes[SERVICE, node]
        time_out, time_home = out[TRAVEL_TIME, node], back[TRAVEL_TIME, node]
        round_trip = out[DISTANCE, node] + back[DISTANCE, node]
        nodes[LATEST, node] = formulas.latest_arrival(
            terms, early, late, service, time_home, closing
        )
        nodes[PRICE, node] = formulas.unserved_price(
            terms, round_trip, time_out, time_home, early, late, service, closing
        )


@formula
def _clip(value: float, low: float, high: float) -> float:
    return float(maximum(minimum(value, high), low))


@formula
def _set_fixed_entries(
    terms: Record, nodes: Array, positions: Array, back: Array, fixed: Array
) -> None:
    count, flat = nodes.shape[1], fixed[-2:].reshape(-1)
    capacity, scale, horizon = terms.capacity, terms.scale, terms.horizon
    for node in range(count):
        for axis in range(2):
            offset = (positions[node, axis] - positions[DEPOT, axis]) * (1.0 / scale)
            flat[2 * node + axis] = _clip(offset, -OBSERVATION_LIMIT, OBSERVATION_LIMIT)
    for node in range(count):
        fixed[0, node] = minimum(nodes[DEMAND, node] * (1.0 / capacity), NO_DEADLINE)
        fixed[1, node] = _clip(nodes[EARLY, node] * (1.0 / horizon), 0.0, NO_DEADLINE)
        fixed[2, node] = _clip(nodes[LATE, node] * (1.0 / horizon), -NO_DEADLINE, NO_DEADLINE)
    for node in range(count):
        fixed[3, node] = relative(nodes[SERVICE, node], horizon)
        fixed[4, node] = relative(back[DISTANCE, node], scale)
        fixed[5, node] = relative(back[TRAVEL_TIME, node], horizon)
