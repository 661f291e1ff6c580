"""What a run on `Dispatch-v0` begins with, and the days that it is validated on."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from agents.dispatch.agent import DispatchAgent, load
from agents.dispatch.env import DispatchEnv
from agents.dispatch.network import PricePolicy
from agents.dispatch.playing import run_day
from agents.plugins import name_of
from agents.policy.agent import build_policy, load_weights
from agents.training.settings import Settings
from agents.training.start import policy_options
from agents.training.validation import SEED, split_held_out
from tcvrp_env import InputError, Instance
from tcvrp_env.dispatch import City
from tcvrp_env.tasks import DISPATCH


class TrainingEnv(DispatchEnv):
    """Some of a user's cities are kept out of it."""

    held_out: Sequence[Instance] = ()

    def validation_days(self, count: int) -> list[tuple[City, int]]:
        """Each one's city and seed."""
        rng, own = np.random.default_rng(SEED), self.held_out or self.cities.given
        cities = (self.cities.draw(rng, own[n % len(own)] if own else None) for n in range(count))
        return [(city, SEED + number) for number, city in enumerate(cities)]

    def kind_of_cities(self) -> str:
        if self.held_out:
            return f"{len(self.held_out)} of your cities that were held out"
        return "the training cities" if self.cities.given else "cities that training never saw"


def environments(settings: Settings) -> list[TrainingEnv]:
    for name in ("sizes", "reward"):
        if getattr(settings, name):
            raise InputError(f"the setting {name} does not apply to {DISPATCH}")
    if "architecture" in settings.model_fields_set:
        raise InputError(f"architecture does not apply to {DISPATCH}: give policy_options.width")
    env = TrainingEnv(**settings.env_keywords()[0])
    rest, env.held_out = split_held_out(env.cities.given, settings)
    env.cities = env.cities._replace(given=rest)
    return [env]


def first_agent(
    settings: Settings, envs: Sequence[TrainingEnv], restores: bool
) -> tuple[DispatchAgent, Settings]:
    start = load(settings.init, settings.policy) if settings.init and not restores else None
    options = policy_options(settings, start.policy_options if start else None)
    with torch.random.fork_rng([]):
        torch.manual_seed(settings.seed)
        code = settings.policy or PricePolicy
        policy = build_policy(code, None, envs[0].observation_space, options)  # type: ignore[arg-type]
    if start:
        load_weights(policy, start.policy.state_dict(), settings.init)
    agent = DispatchAgent(policy, settings.own_parts().get("policy"), options)
    return agent, settings.model_copy(update={"policy_options": options})


def suits_processes(envs: Sequence[TrainingEnv]) -> bool:
    return True


def opening_lines(
    settings: Settings, envs: Sequence[TrainingEnv], agent: DispatchAgent, where: str
) -> str:
    weights, given = sum(each.numel() for each in agent.policy.parameters()), envs[0].cities.given
    cities = f"{len(given)} of your cities" if given else "generated cities"
    return (
        f"Training {agent.policy_name or 'the price network'} ({weights:,} weights) by "
        f"{name_of(settings.algo)} on {DISPATCH} ({cities}) for {settings.budget_label()}, "
        f"on {where}.\nValidation plays days in {envs[0].kind_of_cities()}."
    )


def validation(
    envs: Sequence[TrainingEnv], count: int
) -> Callable[[DispatchAgent], dict[str, float]]:
    days, iterations = envs[0].validation_days(count), envs[0].iterations

    def measure(agent: DispatchAgent) -> dict[str, float]:
        costs = [run_day(*day, agent=agent, iterations=iterations).cost for day in days]
        return {"validation_cost": float(np.mean(costs))}

    return measure
