"""Instances under given rules, laid out as the step and the search read them."""

from collections import namedtuple
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tcvrp_env.jit import formula, kernel, minimum, routine
from tcvrp_env.problem.batch import DEFAULTS, ROW, VEHICLE, Batch
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT, Instance
from tcvrp_env.problem.rules import Rules
from tcvrp_env.problem.tolerances import time_limit
from tcvrp_env.records import Record
from tcvrp_env.step import durations, episodes, routes
from tcvrp_env.step.durations import duration_at, merge_durations
from tcvrp_env.step.extra_entries import extra_entries
from tcvrp_env.step.normalising import bounded, relative
from tcvrp_env.step.observation import (
    FIXED_ROWS,
    NO_DEADLINE,
    OBSERVATION_LIMIT,
    PROBLEM,
    Layout,
    Observation,
    fixed_entries,
)
from tcvrp_env.step.params import PARAMS, instance_params, problem_entry
from tcvrp_env.step.places import DISTANCE, TRAVEL_TIME, Places, fill_legs, leg, node_at

LATEST = len(ROW)  # a further row of `Tables.nodes`: the latest arrival that passes the screen
_FIXED: Any = namedtuple("Rows", [*FIXED_ROWS, "coords"])(*range(len(FIXED_ROWS) + 1))
_NEVER = 1e300  # later than any arrival, but for one where there is no road


class Tables:
    """Slots that each hold one instance.

    Attributes:
        params: (slots,) of PARAMS.
        fleets: (slots, kinds) of VEHICLE.
        nodes: (slots, ROW + 1, nodes) float64, with LATEST last.
        matrices: (matrices, 2, nodes, nodes), one for all the slots that hold the same instance.
        fixed, problem, extras: the part of the observation that is fixed in an episode.
    """

    def __init__(self, slots: int, num_customers: int, rules: Rules, layout: Layout) -> None:
        nodes = num_customers + layout.depots
        self.rules, self.layout = rules, layout
        self.params = np.zeros(slots, PARAMS)
        self.fleets = np.zeros((slots, layout.kinds), VEHICLE)
        self.nodes = np.empty((slots, LATEST + 1, nodes))
        self.nodes[:, :LATEST] = DEFAULTS
        self.matrices = np.empty((0, 2, nodes, nodes))
        self.fixed = np.empty((slots, 2 + len(FIXED_ROWS), nodes), np.float32)
        self.problem = np.empty((slots, len(PROBLEM)), np.float32)
        self.extras: Observation = {}
        self.features = frozenset[str]()  # of all instances so far
        self._matrix_owners: list[Instance] = []
        self._prepared: tuple[Batch, Array, Array, Observation] | None = None

    @staticmethod
    def of(
        instances: Batch | Sequence[Instance], rules: Rules, shown: Iterable[str] = ()
    ) -> "Tables":
        """The observation has the entries that the instances need, and those `shown`."""
        batch = instances if isinstance(instances, Batch) else Batch.of(instances)
        tables = Tables(len(batch), batch.num_customers, rules, layout_of(batch).showing(shown))
        tables.load(np.arange(len(batch)), batch)
        return tables

    def load(self, slots: Array, batch: Batch, first: int = 0) -> None:
        """Put the batch's instances, from the `first` on, into `slots`."""
        if self._prepared is None or self._prepared[0] is not batch:
            params = instance_params(batch, self.rules)
            extras = extra_entries(batch, params, self.layout)
            self._prepared = batch, params, problem_entry(params, self.rules), extras
            self.features |= batch.features
        _, params, problem, extras = self._prepared
        rows = slice(first, first + len(slots))
        if batch.originals and params["has_matrix"][rows].any():
            params["matrix"][rows] = self._hold_matrices(slots, batch.originals[rows])
        for key, values in extras.items():
            if key not in self.extras:
                self.extras[key] = np.zeros((len(self.params), *values.shape[1:]), values.dtype)
            self.extras[key][slots] = values[rows]
        nodes = batch.all_rows if self.features else batch.nodes  # else the defaults still stand
        _load(
            slots, first, params, batch.fleets, nodes, batch.positions, problem,
            self.params, self.fleets, self.nodes, self.matrices, self.fixed, self.problem,
        )  # fmt: skip

    @property
    def most_steps(self) -> int:
        """Of an episode on any of the instances: customers, routes and kinds passed over."""
        params = self.params
        routes = np.minimum(params["vehicles"], params["customers"])
        return int((params["customers"] + routes + params["kinds"] - 1).max())

    def all_legs(self) -> Array:
        """(slots, 2, nodes, nodes): distance and travel time from row to column."""
        nodes = self.nodes.shape[-1]
        legs = np.empty((len(self.params), 2, nodes, nodes))
        _fill_all_legs(self.params, self.nodes, self.matrices, legs)
        return legs

    def observe(self, pairs: bool = False, copy: bool = True) -> Observation:
        """The observation's fixed entries, (slots, ...). An edit must not outlast a step."""
        if copy:
            entries = fixed_entries(self.fixed.copy(), self.problem.copy())
            entries |= {key: values.copy() for key, values in self.extras.items()}
        else:
            entries = fixed_entries(_read_only(self.fixed), _read_only(self.problem))
            entries |= {key: _read_only(values) for key, values in self.extras.items()}
        return entries | self.observe_pairs() if pairs else entries

    def observe_pairs(self) -> Observation:
        distances, times = self.all_legs().swapaxes(0, 1)
        params = self.params[:, None, None]
        distances = relative(np.minimum(distances, params["length_cap"]), params["scale"])
        times = relative(np.minimum(times, params["time_cap"]), params["horizon"])
        return {"distances": distances.astype(np.float32), "travel_times": times.astype(np.float32)}

    def _hold_matrices(self, slots: Array, instances: Sequence[Instance]) -> list[int]:
        """Each instance's index in `matrices`. Those that no slot holds any longer make room."""
        owners, holds = self._matrix_owners, self.params["has_matrix"].copy()
        holds[slots] = False
        wanted = {each for each in instances if each.has_matrix}
        kept = wanted | {owners[index] for index in self.params["matrix"][holds]}
        index_of = {owner: index for index, owner in enumerate(owners) if owner in kept}
        free = [index for index in range(len(kept)) if index not in index_of.values()]
        if len(kept) > len(self.matrices):
            grown = np.empty((len(kept), *self.matrices.shape[1:]))
            grown[: len(owners)], self.matrices = self.matrices, grown
            owners += [instances[0]] * (len(kept) - len(owners))
        for index, instance in zip(free, wanted - index_of.keys(), strict=False):
            self.matrices[index, DISTANCE], self.matrices[index, TRAVEL_TIME] = instance.matrices()
            owners[index], index_of[instance] = instance, index
        return [index_of.get(each, 0) for each in instances]


def _read_only(values: Array) -> Array:
    view = values.view()
    view.flags.writeable = False
    return view


def layout_of(batch: Batch) -> Layout:
    return Layout.of(batch.features, batch.depots, batch.fleets.shape[1])


@routine
def dearest_unserved_price(places: Places, fleet: Array, customer: int) -> float:
    price = 0.0
    for kind in range(places.params.kinds):
        price = max(price, episodes.unserved_price(places, fleet[kind], customer))
    return price


@kernel
def _fill_all_legs(params: Array, nodes: Array, matrices: Array, legs: Array) -> None:
    for slot in range(len(params)):
        places = Places(params[slot], nodes[slot], matrices)
        for origin in range(nodes.shape[2]):
            fill_legs(places, origin, legs[slot, :, origin])


@kernel
def _load(
    slots: Array,
    first: int,
    new_params: Array,
    new_fleets: Array,
    new_nodes: Array,
    positions: Array,
    new_problem: Array,
    params: Array,
    fleets: Array,
    nodes: Array,
    matrices: Array,
    fixed: Array,
    problem: Array,
) -> None:
    for offset in range(len(slots)):
        slot, row = slots[offset], first + offset
        params[slot] = new_params[row]
        for kind in range(new_fleets.shape[1]):
            fleets[slot, kind] = new_fleets[row, kind]
        for index in range(problem.shape[1]):
            problem[slot, index] = new_problem[row, index]
        for field in range(new_nodes.shape[1]):
            source, target = new_nodes[row, field], nodes[slot, field]
            for node in range(len(source)):
                target[node] = source[node]
        places = Places(params[slot], nodes[slot], matrices)
        _set_ways_home(places, fleets[slot, 0], fixed[slot])
        _set_fixed_entries(params[slot], nodes[slot], positions[row], fixed[slot])


@formula
def _set_ways_home(places: Places, vehicle: Record, fixed: Array) -> None:
    """The legs to the nearest depot and, on a plain instance, the last arrival that gets there."""
    params, nodes = places.params, places.nodes
    end = duration_at(routes.end_node(vehicle))
    for node in range(nodes.shape[1]):
        way = leg(places, node, DEPOT)
        for depot in range(1, params.depots):
            other = leg(places, node, depot)
            way = other if other.distance < way.distance else way
        fixed[_FIXED.home_distance, node] = relative(
            minimum(way.distance, params.length_cap), params.scale
        )
        fixed[_FIXED.home_time, node] = relative(minimum(way.time, params.time_cap), params.horizon)

        onward = duration_at(node_at(places, node))
        if params.is_plain:
            onward = merge_durations(onward, way.time, end)
        latest = time_limit(onward.latest, params.long_leg, params.opening)
        misses = durations.beyond_rounding(params, onward, onward.warp) > 0
        if params.soft_windows:
            latest, misses = np.inf, False
        misses |= params.is_plain and way.distance == np.inf
        nodes[LATEST, node] = -np.inf if misses else min(latest, _NEVER)


@formula
def _set_fixed_entries(params: Record, nodes: Array, positions: Array, fixed: Array) -> None:
    count, limit = nodes.shape[1], OBSERVATION_LIMIT
    capacity, scale, horizon = params.capacity, params.scale, params.horizon
    for index in range(2 * count):  # the coordinates run on into the next row
        offset = positions[index // 2, index % 2] - positions[DEPOT, index % 2]
        fixed[_FIXED.coords, index] = bounded(offset, scale, -limit, limit)
    for node in range(count):
        fixed[_FIXED.demand, node] = bounded(nodes[ROW.demand, node], capacity, 0.0, NO_DEADLINE)
        fixed[_FIXED.early, node] = bounded(nodes[ROW.early, node], horizon, 0.0, NO_DEADLINE)
    for node in range(count):
        fixed[_FIXED.late, node] = bounded(
            nodes[ROW.late, node], horizon, -NO_DEADLINE, NO_DEADLINE
        )
        fixed[_FIXED.service, node] = relative(nodes[ROW.service, node], horizon)
