"""`run_live_day`: a day of `LiveVRPTW-v0`, by an agent or a baseline."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agents.live.hindsight import hindsight
from agents.live.replanning import Replanner, Reserves
from agents.live.scenarios import ScenarioPlanner
from agents.live.steering import Steering
from agents.live.stepping import nearest_neighbour, play
from tcvrp_env import InputError
from tcvrp_env.errors import check_choice, check_count
from tcvrp_env.live.envs import LiveEnv
from tcvrp_env.live.observation import OWN_AT, is_live
from tcvrp_env.step.observation import Observation

if TYPE_CHECKING:
    from agents.policy.agent import Agent

METHODS = ("nearest", "insertion", "replanning", "scenarios", "policy", "steered", "hindsight")
_HINDSIGHT_SHARE = 50  # its one search has the iterations of so many replannings
_SCENARIO_SHARE = 3  # so many scenarios together have the iterations of one replanning


def run_live_day(
    seed: int = 0,
    method: str = "steered",
    *,
    agent: "Agent | Steering | str | PathLike[str] | None" = None,
    iterations: int = 300,
    **options: Any,
) -> dict[str, Any]:
    """The last `info` of the day that `seed` draws. The `options` are those of `gym.make`.

    Args:
        agent: for "policy" a run's folder or an agent, for "steered" a `Steering` or its file. By
            default the shipped ones.
        iterations: of the search at each new order.
    """
    check_choice("method", method, METHODS)
    if agent is not None and method not in ("policy", "steered"):
        raise InputError(f'the method {method} uses no agent: choose "policy" or "steered"')
    env, seed = LiveEnv(**{"on_invalid": "raise"} | options), check_count("seed", seed, least=0)
    iterations = check_count("iterations", iterations)
    if method == "hindsight":
        env.reset(seed=seed)
        plan = hindsight(env, _HINDSIGHT_SHARE * iterations)
        names = ("cost", "distance", "lateness", "unserved_price", "served", "routes", "unserved")
        return {name: getattr(plan, name) for name in names}
    if method == "policy":
        return play(env, seed, live_agent(agent).predict)
    if method == "steered":
        return play(env, seed, Replanner(env, iterations, _steering(agent)))
    if method == "replanning":
        return play(env, seed, Replanner(env, iterations, _buffers))
    if method == "scenarios":
        return play(env, seed, ScenarioPlanner(env, -(-iterations // _SCENARIO_SHARE), _buffers))
    if method == "insertion":
        return play(env, seed, Replanner(env, 0, _buffers, strictness=3))
    return play(env, seed, nearest_neighbour)


def _buffers(obs: Observation) -> Reserves:
    """The baselines' reserves, which take no account of orders to come."""
    noise = float(obs["vehicle"][OWN_AT.travel_noise])
    return Reserves(margin=0.06, closing=0.1 * noise, windows=0.05 * noise)


def _steering(agent: object) -> Steering:
    if isinstance(agent, str | PathLike) and Path(agent).is_file():
        return Steering.load(agent)
    if not isinstance(agent, Steering | None):
        raise InputError('"steered" takes a Steering or its file: for an agent, choose "policy"')
    return agent or Steering.load()


def live_agent(agent: object) -> "Agent":
    """From an agent, a run's folder, or None for the shipped model."""
    from agents.policy.agent import Agent, load
    from agents.policy.cards import SHIPPED

    if isinstance(agent, str | PathLike | None):
        agent = load(SHIPPED / "live" if agent is None else agent)
    if not (isinstance(agent, Agent) and plays_live(agent)):
        raise InputError("the agent was not trained on LiveVRPTW-v0")
    return agent


def plays_live(agent: "Agent") -> bool:
    """By the observation that it was built for, since its policy may be a user's own."""
    return agent.observation_space is not None and is_live(agent.observation_space)
