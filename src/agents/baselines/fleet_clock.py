"""Routes that were planned side by side, put one after another on the fleet's clock."""

import math

from agents.reduction import Routes
from tcvrp_env import Instance, Rules
from tcvrp_env.problem.driving import Driver, Trip


def in_sequence(instance: Instance, rules: Rules, routes: Routes) -> Routes:
    """Turn and order the routes by urgency, and leave out whoever is still reached too late."""
    driver, [vehicle] = Driver(instance, rules), instance.fleet

    def drive(route: list[int], ready: float = -math.inf) -> Trip:
        return driver.trip(route, vehicle, next(driver.visits([route], [vehicle])), ready)

    def latest_end(route: list[int]) -> float:
        """When it ends if it leaves as much later as its deadlines allow."""
        stops = drive(route).stops
        slack = min(instance.late[stop.node] - stop.arrival for stop in stops[1:])
        return float(stops[-1].departure + slack)

    def less_urgent_way(route: list[int]) -> list[int]:
        there, back = drive(route), drive(route[::-1])
        is_as_good = not back.violations and back.distance <= there.distance * (1 + 1e-9)
        return max(route, route[::-1], key=latest_end) if is_as_good else route

    ready, sequence = -math.inf, []
    for route in sorted(map(less_urgent_way, routes), key=latest_end):
        while route and (trip := drive(route, ready)).violations:
            late = (stop.node for stop in trip.stops[1 : len(route) + 1] if stop.lateness)
            dropped = next(late, route[-1])
            route = [each for each in route if each not in (dropped, instance.partner[dropped])]
        if route:
            ready = trip.stops[-1].departure
            sequence.append(route)
    return sequence
