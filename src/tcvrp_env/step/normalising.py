"""The numbers in an observation, free of units."""

from tcvrp_env.jit import Elementwise, formula, maximum, minimum, where
from tcvrp_env.problem.batch import OPEN
from tcvrp_env.records import Record
from tcvrp_env.step import durations
from tcvrp_env.step.episodes import capacity_left, spread, vehicles_left
from tcvrp_env.step.observation import NO_DEADLINE, NO_LIMIT, OBSERVATION_LIMIT
from tcvrp_env.step.routes import Segment


@formula
def relative(value: Elementwise, unit: Elementwise) -> Elementwise:
    """A non-negative value as an observation shows it."""
    return minimum(value * (1.0 / unit), OBSERVATION_LIMIT)


@formula
def bounded(value: Elementwise, unit: Elementwise, low: float, high: float) -> Elementwise:
    return maximum(minimum(value * (1.0 / unit), high), low)


@formula
def urgency(
    clock: Elementwise, unserved: Elementwise, travel_time: Elementwise, late: Elementwise
) -> Elementwise:
    time_left = late - clock
    return where(unserved, where(time_left > travel_time, travel_time / time_left, 1.0), 0.0)


@formula
def vehicle_entry(
    params: Record, vehicle: Record, state: Record, route: Segment
) -> tuple[Elementwise, ...]:
    """In the order of `observation.VEHICLE`."""
    finished_stops = state.served - state.stops
    fleet_room = maximum(capacity_left(vehicle, state) - route.load.peak, 0.0)
    demand_left = maximum(params.total_demand - state.delivered, 0.0)
    return (
        maximum(vehicle.capacity - route.load.peak, 0.0) / params.capacity,
        relative(route.time.finish, params.horizon),
        vehicles_left(vehicle, state) / params.vehicles,
        demand_left / (demand_left + fleet_room + 1e-6 * params.capacity),
        state.stops / params.customers,
        state.routes / params.customers,
        finished_stops / maximum(state.routes, 1.0) / params.customers,
        spread(state.routes, finished_stops, state.squared_stops) / params.customers,
    )


@formula
def kind_entry(params: Record, vehicle: Record) -> tuple[Elementwise, ...]:
    """In the order of `observation.KIND`."""
    return (
        vehicle.capacity / params.capacity,
        vehicle.count / params.vehicles,
        1.0 * (vehicle.end == OPEN),
        bounded(vehicle.early + vehicle.loading, params.horizon, 0.0, NO_DEADLINE),
        bounded(vehicle.late, params.horizon, 0.0, NO_DEADLINE),
        bounded(vehicle.max_distance, params.scale, 0.0, NO_LIMIT),
        bounded(vehicle.max_duration, params.horizon, 0.0, NO_DEADLINE),
        relative(vehicle.fixed_cost, params.scale),
        minimum(vehicle.distance_cost, OBSERVATION_LIMIT),
        relative(vehicle.duration_cost, params.speed),
    )


@formula
def route_entry(
    params: Record, vehicle: Record, state: Record, route: Segment
) -> tuple[Elementwise, ...]:
    """In the order of `observation.ROUTE`."""
    load, time = route.load, route.time
    duration_left = vehicle.max_duration - durations.duration(params, vehicle, time)
    own = (
        bounded(vehicle.capacity - load.pickup - load.shipped, params.capacity, 0.0, 1.0),
        1.0 * ~(params.pickups_last & (load.pickup > 0)),
        1.0 * params.pickups_last,
        bounded(vehicle.max_distance - route.distance, params.scale, 0.0, NO_LIMIT),
        bounded(duration_left, params.horizon, 0.0, NO_DEADLINE),
        bounded(time.latest - time.release - vehicle.loading, params.horizon, 0.0, NO_DEADLINE),
        (params.kinds - state.kind) / params.kinds,
        (vehicle.count - state.gone) / params.vehicles,
    )
    return own + kind_entry(params, vehicle)
