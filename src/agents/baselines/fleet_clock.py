"""Routes that were planned side by side, put one after another on the fleet's clock."""

from agents.baselines.model import Model
from agents.reduction import Routes
from tcvrp_env.problem.instance import DEPOT


def in_sequence(model: Model, routes: Routes) -> Routes:
    """Turn and order the routes by urgency, and leave out whoever is still reached too late."""
    turned = [_less_urgent_way(model, route) for route in routes]
    turned.sort(key=lambda route: _latest_return(model, route))
    clock, sequence = 0, []
    for route in turned:
        here, kept = DEPOT, []
        for customer in route:
            arrival = clock + model.durations[here, customer]
            departure = max(arrival, model.early[customer]) + model.service[customer]
            back_home = departure + model.durations[customer, DEPOT]
            if arrival <= model.late[customer] and back_home <= model.late[DEPOT]:
                here, clock = customer, departure
                kept.append(customer)
        clock += model.durations[here, DEPOT]
        sequence.append(kept)
    return [route for route in sequence if route]


def _less_urgent_way(model: Model, route: list[int]) -> list[int]:
    tour = [DEPOT, *route, DEPOT]
    there, back = model.distances[tour[:-1], tour[1:]], model.distances[tour[1:], tour[:-1]]
    if back.sum() > there.sum() or model.early[route].any():  # waiting makes turning unsafe
        return route
    return max(route, route[::-1], key=lambda way: _latest_return(model, way))


def _latest_return(model: Model, route: list[int]) -> int:
    """When the vehicle is home if it leaves as late as its deadlines allow, and never waits."""
    tour = [DEPOT, *route, DEPOT]
    arrivals = (model.durations[tour[:-1], tour[1:]] + model.service[tour[:-1]]).cumsum()
    return int((model.late[tour[1:]] - arrivals).min() + arrivals[-1])
