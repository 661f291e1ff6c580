"""One instance in the layout of RL4CO's CVRP, CVRPTW or MTVRP, which RouteFinder shares."""

from typing import Any

import numpy as np

from tcvrp_env.errors import InputError, check_count
from tcvrp_env.problem.fleet import Vehicle
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import Instance

_COLUMNS = {
    "demand": "demand",
    "demand_linehaul": "demand",
    "demand_backhaul": "pickup",
    "durations": "service",
    "service_time": "service",
}
_NUMBERS = {  # with their defaults
    "capacity": 1.0,
    "vehicle_capacity": 1.0,
    "backhaul_class": 1,  # deliveries first; with 2, in any order
    "distance_limit": np.inf,
    "open_route": False,
    "speed": 1.0,
    "num_depots": 1,
}
KEYS = ("locs", "depot", "time_windows", *_COLUMNS, *_NUMBERS)


def instance(row: dict[str, Array]) -> Instance:
    if not row.keys() & {"demand", "demand_linehaul"}:
        raise InputError("it has neither demand nor demand_linehaul")
    numbers: dict[str, Any] = dict(_NUMBERS)
    for key in numbers.keys() & row:
        if row[key].size != 1:
            raise InputError(f"{key} must be one number, not {row[key].size}")
        numbers[key] = row[key].item()
    coords = np.vstack([row["depot"], row["locs"]]) if "depot" in row else row["locs"]
    nodes = len(coords)
    depots = check_count("num_depots", numbers["num_depots"], most=nodes - 1)

    def per_node(key: str, values: Array, at_depots: float = 0.0) -> Array:
        if values.shape not in ((nodes,), (nodes - depots,)):
            raise InputError(f"{key} does not fit {nodes - depots} customers: {row[key].shape}")
        return np.append(np.full(nodes - len(values), at_depots), values)

    columns: dict[str, Any] = {
        name: per_node(key, row[key]) for key, name in _COLUMNS.items() if key in row
    }
    if "time_windows" in row:
        if row["time_windows"].shape[1:] != (2,):
            raise InputError("time_windows must have a start and an end for each node")
        early, late = row["time_windows"].T
        columns["early"] = per_node("time_windows", early)
        columns["late"] = per_node("time_windows", late, np.inf)

    # CVRP's generator divides the demands by `capacity`, and its test files do not.
    demand = columns["demand"]
    is_divided = "capacity" not in row or (demand.max() <= 1 and (demand % 1).any())
    fleet = [
        Vehicle(
            numbers["vehicle_capacity" if is_divided else "capacity"],
            count=nodes - depots,
            start=depot,
            end=None if numbers["open_route"] else depot,
            max_distance=numbers["distance_limit"],
        )
        for depot in range(depots)
    ]
    return Instance(
        coords,
        **columns,
        depots=depots,
        fleet=fleet,
        speed=numbers["speed"],
        pickups_last=numbers["backhaul_class"] == 1 and np.any(columns.get("pickup", 0)).item(),
    )
