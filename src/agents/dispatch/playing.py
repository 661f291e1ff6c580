"""`run_day` and `dispatch_wave`: a simulated day, or a real wave, by an agent or a baseline."""

from os import PathLike
from typing import TYPE_CHECKING

from agents.dispatch import baselines
from agents.dispatch.baselines import WavePlanner
from agents.planning.budget import Budget
from agents.search import compile_search
from tcvrp_env import InputError, Instance
from tcvrp_env.dispatch import City, Day
from tcvrp_env.dispatch.real import Decision, real_wave
from tcvrp_env.errors import check_choice, check_count

if TYPE_CHECKING:
    from agents.dispatch.agent import DispatchAgent

type AgentSource = DispatchAgent | str | PathLike[str] | None
_BASELINES = {"greedy": baselines.greedy, "lazy": baselines.lazy, "scenarios": baselines.scenarios}
METHODS = ("policy", *_BASELINES, "hindsight")


def run_day(
    city: Instance | City,
    seed: int = 0,
    *,
    agent: AgentSource = None,
    method: str = "policy",
    seconds: float | None = None,
    iterations: int | None = None,
) -> Day:
    """Play the day that `seed` draws. Give a `City` for another interval or rate of orders.

    Args:
        agent: for the method "policy": a run's folder or an agent; by default the shipped model.
        seconds: for each wave; 1 by default. Hindsight has those of all waves for its one search.
        iterations: instead of seconds; the day then repeats exactly.
    """
    day, budget = Day(city, check_count("seed", seed, least=0)), Budget.of(seconds, iterations)
    if method == "hindsight" and agent is None:
        compile_search()
        planner = baselines.hindsight(Day(day.city, seed), budget)
    else:
        planner = _wave_planner(agent, method)
    while not day.is_over:
        day.dispatch(planner(day.wave, Budget.of(seconds, iterations)))
    return day


def dispatch_wave(
    orders: Instance,
    city: Instance | City,
    now: float,
    *,
    agent: AgentSource = None,
    method: str = "policy",
    seconds: float | None = None,
    iterations: int | None = None,
) -> Decision:
    """Which of the open `orders` leave `now`, and on what routes. `city` has past orders."""
    if method == "hindsight":
        raise InputError("hindsight needs the day's later orders, which a real wave does not have")
    planner, wave = _wave_planner(agent, method), real_wave(orders, city, now)
    return Decision.of(orders, wave, planner(wave, Budget.of(seconds, iterations)))


def _wave_planner(agent: AgentSource, method: str) -> WavePlanner:
    check_choice("method", method, METHODS)
    if method != "policy" and agent is not None:
        raise InputError(f"the method {method} uses no agent: give one or the other")
    compile_search()
    if method != "policy":
        return _BASELINES[method]
    from agents.dispatch.agent import DispatchAgent, load
    from agents.policy.cards import SHIPPED

    if isinstance(agent, str | PathLike | None):
        agent = load(SHIPPED / "dispatch" if agent is None else agent)
    if not isinstance(agent, DispatchAgent):
        raise InputError(f"the agent ({type(agent).__name__}) was not trained on Dispatch-v0")
    return agent.plan
