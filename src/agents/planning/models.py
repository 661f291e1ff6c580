"""Which shipped model suits an instance."""

import numpy as np

from tcvrp_env import Instance, Rules

_MULTI_TASK = {"open_routes", "pickups", "max_distance"}
# In RouteFinder's kind of instance, every window and every service takes such a share of the day.
_NARROW = (0.03, 0.05)


def shipped_model(instance: Instance, rules: str | Rules = "vrptw") -> str:
    """The name of the one that `solve` uses if it is given no agent."""
    if (family := Rules.of(rules).family) != "vrptw":
        return family
    if instance.shipments:
        return "pdptw"
    if instance.features & _MULTI_TASK or np.isinf(instance.late).all():
        return "mtvrp"
    return "routefinder" if _is_narrow(instance) else "vrptw"


def _is_narrow(instance: Instance) -> bool:
    day, own = instance.late[0] - instance.opening, instance.customers
    spans = np.concatenate([(instance.late - instance.early)[own], instance.service[own]])
    return (
        not instance.features and _NARROW[0] * day < spans.min() <= spans.max() < _NARROW[1] * day
    )
