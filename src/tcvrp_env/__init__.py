"""Time-constrained vehicle routing: instances, rules, their judge and Gymnasium environments."""

from typing import TYPE_CHECKING

from tcvrp_env.errors import InputError, InvalidActionError, InvalidActionWarning
from tcvrp_env.files import read, read_plan, write_plan
from tcvrp_env.problem.evaluation import evaluate
from tcvrp_env.problem.fleet import Vehicle
from tcvrp_env.problem.instance import Instance
from tcvrp_env.problem.plan import Plan
from tcvrp_env.problem.rules import Rules
from tcvrp_env.tasks import Task, register_environments

if TYPE_CHECKING:
    from tcvrp_env.sets import KnownSet, load_set
else:

    def __getattr__(name):
        """The test sets are imported on first use, as an environment has no need of them."""
        if name not in ("KnownSet", "load_set"):
            raise AttributeError(f"module 'tcvrp_env' has no attribute {name!r}")
        from tcvrp_env import sets

        return getattr(sets, name)


__all__ = [
    "InputError",
    "Instance",
    "InvalidActionError",
    "InvalidActionWarning",
    "KnownSet",
    "Plan",
    "Rules",
    "Task",
    "Vehicle",
    "evaluate",
    "load_set",
    "read",
    "read_plan",
    "write_plan",
]

register_environments()
