"""An instance's constants under given rules."""

import numpy as np

from tcvrp_env.errors import InputError
from tcvrp_env.problem.batch import HEADER, ROW, Batch
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.rules import Rules
from tcvrp_env.step.observation import OBSERVATION_LIMIT, PROBLEM

_RULES = ("serve_all", "soft_windows", "wait", "departure_floats")
PARAMS = np.dtype(
    [
        *((name, HEADER[name]) for name in HEADER.names or ()),
        *((name, np.bool_) for name in (*_RULES, "fleet_clock", "has_shipments")),
        ("is_plain", np.bool_),  # one depot, like vehicles, and no limits but capacity and windows
        ("matrix", np.int64),  # its index in `Tables.matrices`
        ("capacity", np.float64),  # the largest
        ("fleet_capacity", np.float64),
        ("vehicles", np.float64),
        ("customers", np.float64),
        ("total_demand", np.float64),
        ("horizon", np.float64),  # the span of time that observations are relative to
        ("early_rate", np.float64),  # cost per unit of time early
        ("late_rate", np.float64),  # cost per unit of time late
        ("balance_rate", np.float64),  # cost per unit of standard deviation
        ("unused_rate", np.float64),  # cost per unit of demand that could have been delivered
    ],
    align=True,
)


def instance_params(batch: Batch, rules: Rules) -> Array:
    """(instances,) of PARAMS."""
    rules.check_applies(batch.features)
    headers, first_kinds = batch.headers, batch.fleets[:, 0]
    capacity, scale, speed = batch.fleets["capacity"].max(1), headers["scale"], headers["speed"]
    own_capacity = first_kinds["count"] * first_kinds["capacity"]
    fields = {
        **{name: headers[name] for name in HEADER.names or ()},
        **{name: getattr(rules, name) for name in _RULES},
        "pickups_last": headers["pickups_last"] | rules.pickups_last,
        "fleet_clock": rules.clock == "fleet",
        "has_shipments": "shipments" in batch.features,
        "is_plain": batch.features <= {"prizes"},
        "capacity": capacity,
        "fleet_capacity": own_capacity + first_kinds["capacity_after"],
        "vehicles": first_kinds["count"] + first_kinds["vehicles_after"],
        "customers": batch.num_customers,
        "total_demand": batch.nodes[:, ROW.demand].sum(1),
        "horizon": _horizons(batch),
        "early_rate": rules.early_penalty * speed,
        "late_rate": rules.late_penalty * speed,
        "balance_rate": rules.balance_penalty * scale,
        "unused_rate": rules.capacity_penalty * scale / capacity,
    }
    params = np.zeros(len(batch), PARAMS)
    for name, values in fields.items():
        params[name] = values
    return params


def problem_entry(params: Array, rules: Rules) -> Array:
    """(instances, PROBLEM) float32."""
    fields = vars(rules) | {
        "horizon": params["horizon"] * params["speed"] / params["scale"],
        "fleet_size": params["vehicles"] / params["customers"],
        "fleet_clock": rules.clock == "fleet",
    }
    problem = np.empty((len(params), len(PROBLEM)))
    for index, name in enumerate(PROBLEM):
        problem[:, index] = fields[name]
    return np.minimum(problem, OBSERVATION_LIMIT).astype(np.float32)


def check_playable(rules: Rules, features: frozenset[str]) -> None:
    if rules.soft_windows and "release" in features:
        # A later release would change the price of every stop so far, which no segment can tell.
        raise InputError(
            "episodes cannot have release times under soft windows: "
            'use hard windows, or the method "search"'
        )


def _horizons(batch: Batch) -> Array:
    """The depots' day. If that has no end: until the last window or shift, or a map's crossing."""
    early, late = batch.nodes[:, ROW.early], batch.nodes[:, ROW.late]
    day: Array = late[:, : batch.depots].max(1)
    if (has_day := (day > 0) & (day < np.inf)).all():
        return day
    windows = np.where(late < np.inf, late, early).max(1)
    for limits in (batch.fleets["late"], batch.fleets["max_duration"]):
        windows = np.maximum(windows, limits.max(1, where=limits < np.inf, initial=0))
    crossing = batch.headers["scale"] / batch.headers["speed"]
    return np.where(has_day, day, np.maximum(windows, crossing))
