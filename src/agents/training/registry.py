"""The algorithms by name. Each is imported when it is used, since one needs Stable-Baselines3."""

from dataclasses import dataclass, field
from typing import Any

_POLICY_GRADIENT = ("episodes", "clip", "entropy")
_LESSONS = ("lesson_iterations", "lesson_repeats", "lesson_order", "lesson_episodes")


@dataclass(frozen=True)
class Registered:
    code: str  # "module:Class"
    uses: tuple[str, ...]  # of the settings that not every algorithm uses
    defaults: dict[str, Any] = field(default_factory=dict)
    least_episodes: int = 1  # on each instance
    shares_updates: bool = True  # several processes can
    graphed: str | None = None  # the class that does the same as a CUDA graph
    dispatches: bool = False  # it trains on Dispatch-v0, and on nothing else


ALGORITHMS = {
    "ppo": Registered(
        "agents.training.ppo:PPO",
        (*_POLICY_GRADIENT, "leader_weight"),
        least_episodes=2,
        graphed="agents.training.graphed_ppo:GraphedPPO",
    ),
    "imitation": Registered(
        "agents.training.imitation:Imitation", _LESSONS, {"learning_rate": 4e-3}
    ),
    "imitation-ppo": Registered(
        "agents.training.imitation_ppo:ImitationThenPPO",
        (*_POLICY_GRADIENT, "leader_weight", *_LESSONS, "imitation_share"),
        {
            "batch_size": 96,
            "episodes": 16,
            "learning_rate": 4e-3,
            "entropy": 0.1,
            "leader_weight": 12,
            "lesson_repeats": 6,
        },
        least_episodes=2,
    ),
    "actor-critic": Registered(
        "agents.training.actor_critic:ActorCritic",
        (*_POLICY_GRADIENT, "gae_lambda"),
        {"batch_size": 256, "episodes": 1},
        graphed="agents.training.graphed_ppo:GraphedActorCritic",
    ),
    "reinforce": Registered(
        "agents.training.reinforce:Reinforce",
        (*_POLICY_GRADIENT, "baseline_every"),
        {"episodes": 1, "minibatches": 1},
    ),
    "maskable-ppo": Registered(
        "agents.sb3.maskable_ppo:SB3MaskablePPO",
        ("clip", "entropy", "gae_lambda"),
        {
            "batch_size": 64,
            "minibatches": 16,
            "optimizer": "adam",
            "learning_rate": 2e-3,
            "entropy": 0.0,
        },
        shares_updates=False,
    ),
    "fitted-value": Registered(
        "agents.dispatch.fitted_value:FittedValue",
        ("episodes",),
        {
            "batch_size": 8,
            "epochs": 4,
            "optimizer": "adam",
            "decay_share": 0.9,
            "validation_instances": 12,
            "validations": 10,
            "device": "cpu",  # where its searches run
        },
        least_episodes=2,
        dispatches=True,
    ),
}
DISPATCH_ALGORITHM = "fitted-value"
SPECIAL_SETTINGS = tuple(dict.fromkeys(name for each in ALGORITHMS.values() for name in each.uses))
USERS_OWN = Registered("", SPECIAL_SETTINGS)  # what is assumed of a subclass of `Algorithm`
