"""Behaviour cloning from search: every stop of its plans is a labelled decision.

A reward tells a policy one number for a whole episode, so a CPU gets much further this way.
"""

import threading
from collections.abc import Sequence
from statistics import fmean

import numpy as np
import torch

from agents.episodes.builtin import BuiltinEnvironment, HostEpisodes, check_size
from agents.episodes.protocol import EpisodeBatch, Tensors
from agents.planning.candidates import focus_batch
from agents.planning.decoding import Decoding, decode
from agents.policy.rollout import Rollout, mirrored, replay
from agents.search import search
from agents.training.algorithm import Algorithm, as_numbers, means
from agents.training.buffer import Batch, RolloutBuffer
from agents.training.demonstration import Demonstration
from tcvrp_env import InputError, Instance, Plan
from tcvrp_env.problem.geometry import Array

_REMEMBERED = 200  # updates of each size whose demonstrations are still drawn
_ROTATIONS = (0, 3, 5, 6)  # the symmetries that keep a route anticlockwise


class Imitation(Algorithm):
    """An update searches a few new instances, and learns from a sample of the recent ones."""

    def set_up(self) -> None:
        self._envs = [env for env in self.envs if isinstance(env, BuiltinEnvironment)]
        if not self._envs or self._envs[0].task.reward:
            own = "reward" if self._envs else "environment"
            raise InputError(f"imitation learns search's plans, and would ignore your {own}")
        self._recent: dict[int, list[Demonstration]] = {}  # by the update that they were new in

    def update(self, number: int, progress: float) -> dict[str, float]:
        rng = self.rng(number)
        shown = self._sample(number, rng)
        rotations = rng.choice(_ROTATIONS, len(shown))
        buffer, steps = self._replay(shown, self._env(number), rotations, rng), []
        minibatches = buffer.minibatches * self.settings.epochs
        for minibatch, lr_scale in zip(minibatches, self.lr_scales(number, progress), strict=True):
            parts = (self._loss(batch, rotations) for batch in buffer.batches(minibatch))
            steps.append(self.optimizer_step(parts, lr_scale))
        metrics = {name: fmean(each.metrics[name] for each in shown) for name in shown[0].metrics}
        metrics |= {"instances": len(shown), "steps": int(buffer.is_decision.sum())}
        return metrics | as_numbers(means(steps))

    def restore(self, tensors: Tensors, updates: int) -> None:
        """Demonstrations are not saved, so the recent ones are searched again."""
        super().restore(tensors, updates)
        for number in range(max(updates - _REMEMBERED * len(self._envs), 0), updates):
            self._recent[number] = self._new_demonstrations(number)

    def _replay(
        self,
        shown: list[Demonstration],
        env: BuiltinEnvironment,
        rotations: Array,
        rng: np.random.Generator,
    ) -> RolloutBuffer:
        positions = torch.from_numpy(np.stack([each.instance.positions for each in shown]))
        tours = [
            each.actions(coords, self.settings.lesson_order, rng)
            for each, coords in zip(
                shown, mirrored(positions, rotations.tolist()).numpy(), strict=True
            )
        ]
        instances = [each.instance for each in shown]
        episodes = HostEpisodes(instances, env.task.rules, pairs=env.task.pairs, layout=env.layout)
        padded = [np.pad(tour, (0, episodes.most_steps + 1 - len(tour))) for tour in tours]
        actions = torch.from_numpy(np.stack(padded, 1)[..., None]).to(self.backend.device)

        def follow(some: EpisodeBatch, rows: slice, keep: bool) -> Rollout:
            return replay(some, actions[:, rows], keep_observations=keep)

        return RolloutBuffer(
            episodes, follow, self.memory.limits(episodes), self.settings.minibatches
        )

    def _loss(self, batch: Batch, rotations: Array) -> Tensors:
        coords = mirrored(batch.fixed["coords"], rotations[batch.instances.tolist()].tolist())
        with self.backend.autocast():
            log_probs, _ = self.actor(batch.fixed | {"coords": coords}, batch.changing)
        # Search may keep a vehicle at home where an episode cannot.
        is_legal = batch.taken(batch.changing["action_mask"])
        loss = batch.mean(-batch.taken(log_probs) * is_legal)
        return {"loss": loss, "imitation_loss": loss}

    def _env(self, number: int) -> BuiltinEnvironment:
        return self._envs[number % len(self._envs)]

    def _sample(self, number: int, rng: np.random.Generator) -> list[Demonstration]:
        """From new demonstrations, and recent ones of their size."""
        known, recent = self._recent, range(number, -1, -len(self._envs))[:_REMEMBERED]
        known[number] = self._new_demonstrations(number)
        known.pop(recent[-1] - len(self._envs), None)
        size = known[number][0].instance.num_customers
        alike = [k for k in recent if known[k][0].instance.num_customers == size]
        updates = rng.choice(alike, self.instance_count(number))
        return [known[k][rng.integers(len(known[k]))] for k in updates]

    def _new_demonstrations(self, number: int) -> list[Demonstration]:
        settings, task, stop = self.settings, self._env(number).task, threading.Event()
        count = -(-self.instance_count(number) // settings.lesson_repeats)
        batch = task.source.draw(self.rng(number, stream=3), count)
        shown = focus_batch(batch, task.rules, self.actor.policy)
        check_size(shown)
        iterations = settings.lesson_iterations * shown.num_customers
        instances = shown.instances()
        plans = [
            search(instance, task.rules, iterations=iterations, start=start, stop=stop)
            for instance, start in zip(instances, self._starts(instances, number), strict=True)
        ]
        if stop.is_set():
            raise KeyboardInterrupt
        return [Demonstration.of(plan, batch.num_customers) for plan in plans]

    def _starts(self, instances: list[Instance], number: int) -> Sequence[Plan | None]:
        """The policy's own plans. Polished, they are better lessons, and nearer to what it does."""
        if not self.settings.lesson_episodes:
            return [None] * len(instances)
        env, decoding = self._env(number), Decoding(self.settings.lesson_episodes)
        task = env.task
        return decode(
            self.actor, instances, task.rules, decoding, pairs=task.pairs, layout=env.layout
        )
