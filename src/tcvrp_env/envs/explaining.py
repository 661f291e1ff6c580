"""Why an action is masked, in the words of `evaluate`."""

from tcvrp_env.problem.evaluation import evaluate
from tcvrp_env.problem.instance import DEPOT, Instance
from tcvrp_env.problem.plan import split_actions
from tcvrp_env.problem.rules import Rules


def why_masked(instance: Instance, rules: Rules, so_far: list[int], action: int) -> str:
    is_home = not so_far or so_far[-1] == DEPOT
    if action == DEPOT:
        if is_home:
            return "the vehicle is at the depot, and empty trips are not allowed"
        return "a shipment is still on board"
    if action < instance.depots:
        return "it is a depot, and only action 0 ends a route"
    if action in so_far:
        return "the customer is already served"
    served = {*so_far, action}
    on_board = [each.target for each in instance.shipments if each.origin in served]
    deliveries = sorted(set(on_board) - served, key=lambda node: instance.late[node])
    routes, vehicles = split_actions([*so_far, action, *deliveries], instance.counts)
    violations = evaluate(instance, routes, rules, vehicles).violations
    if not violations:
        return "the route could not be finished after it"
    consequence = " and so misses its time window" if " late by " in violations[0] else ""
    return f"then {violations[0]}{consequence}"
