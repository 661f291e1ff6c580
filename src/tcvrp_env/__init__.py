"""Time-constrained vehicle routing: instances, rules, their judge and Gymnasium environments."""

from tcvrp_env.errors import InputError, InvalidActionError, InvalidActionWarning
from tcvrp_env.files import read, read_plan, write_plan
from tcvrp_env.problem.evaluation import evaluate
from tcvrp_env.problem.fleet import Vehicle
from tcvrp_env.problem.instance import Instance
from tcvrp_env.problem.plan import Plan
from tcvrp_env.problem.rules import Rules
from tcvrp_env.sets import KnownSet, load_set
from tcvrp_env.tasks import Task, register_environments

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
