"""The policy's plan, at an effort that the budget can spare, as the start of the search."""

import threading
from typing import TYPE_CHECKING

from agents.planning.budget import Budget
from agents.reduction import Routes
from agents.search import search
from tcvrp_env import Instance, Plan, Rules

if TYPE_CHECKING:
    from agents.planning.decoding import Decoding
    from agents.policy.agent import Agent

_POLICY_SHARE = 0.1  # of the budget, at most
_SECONDS_PER_ITERATION = (
    1e-5  # nominal, so that a budget of iterations picks the same effort anywhere
)


def policy_then_search(
    instance: Instance,
    start: Routes | None,
    stop: threading.Event,
    *,
    rules: Rules,
    agent: "Agent | None",
    decoding: "str | Decoding",
    seconds: float | None,
    iterations: int | None,
    seed: int,
) -> Plan:
    """With a start, without an agent, or with no time for one, this is the search alone."""
    budget = Budget.of(seconds, iterations)
    if agent is not None and start is None and not stop.is_set():
        from agents.planning.decoding import affordable_decoding

        spare = _POLICY_SHARE * budget.amount * (1 if budget.timed else _SECONDS_PER_ITERATION)
        if effort := affordable_decoding(agent.policy, instance, rules, decoding, spare):
            start = agent.plans([instance], rules, effort, seed)[0].routes
    seconds = budget.left() if budget.timed else None
    return search(
        instance, rules, seconds=seconds, iterations=iterations, seed=seed, start=start, stop=stop
    )
