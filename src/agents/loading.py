"""`agents.load`, for either kind of agent."""

from os import PathLike

from agents.dispatch import agent as dispatch
from agents.policy import agent as routing
from agents.policy.cards import read_card
from tcvrp_env.tasks import DISPATCH


def load(
    name: str | PathLike[str], policy: routing.PolicyCode | None = None
) -> routing.Agent | dispatch.DispatchAgent:
    """A run's folder, or a shipped model's name. Nothing is unpickled.

    A run of your own policy needs `policy`, its class or "file.py:Class". Only that is imported.
    """
    is_dispatch = read_card(name)[1].get("env") == DISPATCH
    return (dispatch.load if is_dispatch else routing.load)(name, policy)
