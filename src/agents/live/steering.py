"""Learning what to keep in hand while replanning, from the cost of whole days.

Each reserve is linear in a few numbers of the observation. Evolution strategies fit the weights:
a day is played twice, with opposite changes to them, and they move towards the cheaper one.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from agents.live.replanning import Replanner, Reserves
from agents.live.stepping import play
from tcvrp_env import InputError
from tcvrp_env.files.atomic import write_atomically
from tcvrp_env.live.envs import LiveEnv
from tcvrp_env.live.observation import OWN_AT
from tcvrp_env.problem.geometry import Array
from tcvrp_env.step.observation import Observation

SHIPPED = Path(__file__).parents[1] / "pretrained" / "live" / "steering.json"
_FEATURES = 4
_UNITS = np.array(
    Reserves(margin=0.05, closing=0.06, service=0.012, room=0.15, windows=0.02, surcharge=0.2)
)
_MOST = np.array(
    Reserves(margin=1.0, closing=0.5, service=0.1, room=0.7, windows=0.2, surcharge=1.0)
)
_PAIRS, _CHANGE, _RATE, _ITERATIONS = 24, 0.45, 0.12, 100  # of an update
_LARGEST_GAIN = 0.3  # so that one unserved order does not decide an update


@dataclass(frozen=True)
class Steering:
    weights: Array  # (_FEATURES, reserves), in _UNITS

    def __call__(self, obs: Observation) -> Reserves:
        hidden, noise = 2 * obs["vehicle"][OWN_AT.hidden], 5 * obs["vehicle"][OWN_AT.travel_noise]
        features = np.array([1, hidden, noise, hidden * obs["shipped"].any()])
        return Reserves(*(features @ self.weights * _UNITS).clip(0, _MOST).tolist())

    def save(self, path: str | PathLike[str]) -> None:
        weights = dict(zip(Reserves._fields, self.weights.T.round(3).tolist(), strict=True))
        write_atomically(path, json.dumps({"format_version": 1, "weights": weights}) + "\n")

    @staticmethod
    def load(path: str | PathLike[str] = SHIPPED) -> "Steering":
        try:
            stored = json.loads(Path(path).read_bytes())["weights"]
            weights = np.array([stored[name] for name in Reserves._fields], float)
            return Steering(weights.reshape(len(_UNITS), _FEATURES).T)
        except (LookupError, TypeError, ValueError):
            raise InputError(f"{path} holds no weights that `Steering.save` wrote") from None


class Update(NamedTuple):
    steering: Steering
    cost: float  # the mean of the days that it played


def learn_steering(env: LiveEnv, updates: int, seed: int = 0) -> Iterator[Update]:
    """Each update plays 48 new days."""
    rng, weights = np.random.default_rng([seed, 17]), np.zeros((_FEATURES, len(_UNITS)))
    weights[0, 0] = weights[1] = 1
    for number in range(updates):
        changes = _CHANGE * rng.choice([-1, 1], (_PAIRS, *weights.shape))
        changes[:, 0, 1:] /= 3  # once all is known, little reserve can pay
        costs = np.array(
            [
                [_cost(env, day, Steering(weights + sign * change)) for sign in (1, -1)]
                for day, change in zip(rng.integers(2**32, 2**62, _PAIRS), changes, strict=True)
            ]
        )
        gains = np.log(costs[:, 1] / costs[:, 0]).clip(-_LARGEST_GAIN, _LARGEST_GAIN)
        direction = np.tensordot(gains, changes, 1) / (_CHANGE * np.linalg.norm(gains) + 1e-12)
        weights = weights + _RATE * (1 - number / updates) * direction
        yield Update(Steering(weights), float(costs.mean()))


def _cost(env: LiveEnv, seed: int, steering: Steering) -> float:
    return float(play(env, int(seed), Replanner(env, _ITERATIONS, steering))["cost"])
