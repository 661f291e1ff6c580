"""Fitted value iteration, on the costs of the policy's own waves.

An order's price of waiting should be what it adds to the rest of the day. So after each wave, the
next one is planned several times with the same new orders, each time with another random half of
some that could have waited. A plan's value is its driving plus the prices of those that it holds
back in turn. The earlier prices are fitted to the differences between those values.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from agents.dispatch.agent import log_prices, stacked
from agents.dispatch.algorithm import DispatchAlgorithm
from agents.dispatch.routing import plan_wave, search_wave, wave_value
from agents.episodes.protocol import Tensors
from agents.planning.budget import Budget
from agents.training.algorithm import as_numbers, means
from agents.training.losses import explained_variance
from tcvrp_env.dispatch import Day, Wave
from tcvrp_env.dispatch.observation import Observation, observe
from tcvrp_env.problem.geometry import Array

_VARIED = 50  # orders of each wave
_REPLAN_SHARE = 0.2  # of a wave's iterations, for a variation that starts from a like plan
_MINIBATCH = 48  # waves, over all processes
_MOST_KEPT, _DROP_EVERY = 8_000, 4  # one old sample goes for so many new: its prices were worse
_OUTLIER = 8.0  # price units; a larger error counts linearly

# A wave's observation, with "present" (orders, variations), whether each order waited, and "values"
# (variations,) in price units.
Sample = Observation


class Variations(NamedTuple):
    present: Array  # (orders, variations) bool
    values: Array  # (variations,)


class FittedValue(DispatchAlgorithm):
    def set_up(self) -> None:
        super().set_up()
        self.samples: list[Sample] = []

    def update(self, number: int, progress: float) -> dict[str, float]:
        rng = self.rng(number)
        days = self.new_days(rng)
        new = [sample for day in days for sample in self._play(day, rng)]
        metrics = {"explained_variance": self._explained_variance(new)}  # before it has seen them
        self.samples = [*self.samples[len(new) // _DROP_EVERY :], *new][-_MOST_KEPT:]

        size, steps = -(-_MINIBATCH // self.group.size), []
        for lr_scale in self.lr_scales(number, progress):
            chosen = rng.integers(len(self.samples) or 1, size=size if self.samples else 0)
            loss = self._loss([self.samples[index] for index in chosen])
            steps.append(self.optimizer_step([{"loss": loss, "value_loss": loss}], lr_scale))
        return as_numbers(metrics | means(steps)) | {
            "cost": float(np.mean([day.cost for day in days])),
            "instances": len(days),
            "steps": sum(len(day.waves) for day in days),
        }

    def state(self) -> Tensors:
        samples = {
            f"samples/{index}/{key}": torch.from_numpy(values)
            for index, sample in enumerate(self.samples)
            for key, values in sample.items()
        }
        return super().state() | samples

    def restore(self, tensors: Tensors, updates: int) -> None:
        samples: dict[int, Sample] = {}
        for name in [name for name in tensors if name.startswith("samples/")]:
            _, index, key = name.split("/")
            samples.setdefault(int(index), {})[key] = tensors.pop(name).numpy()
        self.samples = [samples[index] for index in sorted(samples)]
        super().restore(tensors, updates)

    def _play(self, day: Day, rng: np.random.Generator) -> Iterator[Sample]:
        # These plans only lead on to the next state, so a short search will do.
        budget = Budget(self.source.iterations // 2, timed=False)
        while not day.is_over:
            wave, obs = day.wave, observe(day.wave)
            day.dispatch(plan_wave(wave, self.agent.prices(wave, obs), budget))
            if not wave.must_leave.all():
                present, values = self._vary(wave, day.wave, rng)
                half = {"orders": obs["orders"].astype(np.float16)}  # of most of a checkpoint
                yield obs | half | {"present": present, "values": values.astype(np.float32)}

    def _vary(self, wave: Wave, following: Wave, rng: np.random.Generator) -> Variations:
        count, iterations = self.settings.episodes, self.source.iterations
        varied = np.sort(rng.permutation(np.flatnonzero(~wave.must_leave))[:_VARIED])
        others = ~np.isin(following.orders["number"], wave.orders["number"][varied])
        orders = np.concatenate([wave.orders[varied], following.orders[others]])
        whole = Wave(wave.city, following.departures, orders)
        prices = self.agent.prices(whole)

        # Each order is in half of the variations. They start from a plan for yet another half, so
        # that adding an order and taking one away are judged alike.
        present = np.ones((len(orders), 1 + count), bool)
        present[: len(varied), 0] = rng.random(len(varied)) < 0.5
        halves = np.tile(np.arange(count) % 2 == 0, (len(varied), 1))
        present[: len(varied), 1:] = rng.permuted(halves, axis=1)
        first, *rest = ((whole.subset(rows), prices[rows]) for rows in present.T)
        start = search_wave(*first, Budget(iterations, timed=False))
        budget, values = Budget(int(_REPLAN_SHARE * iterations), timed=False), []
        for seed, (some, own) in enumerate(rest):
            values.append(wave_value(some, own, search_wave(some, own, budget, seed, start)))

        waited = np.zeros((len(wave.orders), count), bool)
        waited[varied] = present[: len(varied), 1:]
        return Variations(waited, np.array(values) / wave.city.price_unit)

    def _predicted_and_true(self, samples: list[Sample]) -> tuple[Tensor, Tensor]:
        """(samples, variations) each, less their mean, which no price explains."""
        batch = stacked(samples)
        present, values = batch.pop("present").float(), batch.pop("values")
        prices = log_prices(self.agent.policy, batch | {"orders": batch["orders"].float()}).exp()
        predicted = (prices[:, None] @ present)[:, 0]
        return predicted - predicted.mean(1, keepdim=True), values - values.mean(1, keepdim=True)

    def _loss(self, samples: list[Sample]) -> Tensor:
        if not samples:  # no order could wait so far, but every process must take the step
            return 0 * torch.stack([each.sum() for each in self.actor.parameters()]).sum()
        return nn.functional.huber_loss(*self._predicted_and_true(samples), delta=_OUTLIER)

    @torch.no_grad()
    def _explained_variance(self, samples: list[Sample]) -> Tensor:
        if not samples:
            return torch.tensor(torch.nan)
        return explained_variance(*self._predicted_and_true(samples))
