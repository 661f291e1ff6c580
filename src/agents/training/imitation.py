"""Behaviour cloning from search: every stop of its plans is a labelled decision.

A reward tells a policy one number for a whole episode, so a CPU gets much further this way.
"""

import threading
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import torch

from agents.episodes.builtin import BuiltinEnvironment, HostEpisodes, check_size
from agents.episodes.protocol import EpisodeBatch, Tensors
from agents.planning.candidates import focus_batch
from agents.policy.rollout import Rollout, mirrored, replay
from agents.search import search
from agents.training.algorithm import Algorithm, as_numbers, means
from agents.training.buffer import Batch, RolloutBuffer
from tcvrp_env import InputError, Instance, Plan, Task, evaluate
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT

_REMEMBERED = 200  # updates of each size whose demonstrations are still drawn
_ROTATIONS = (0, 3, 5, 6)  # the symmetries that keep a route anticlockwise
# Along this oblique line, each of the square's 8 symmetries meets the routes in another order.
# Then their episodes make different mistakes, and the best of them is much better.
_SWEEP = np.array([np.cos(np.pi / 8), np.sin(np.pi / 8)])
_ORDER_NOISE = 0.15  # a policy that starts elsewhere, as in multistart, must still know its way


@dataclass(frozen=True)
class Demonstration:
    """A plan in the one form that the policy is taught, of the many that cost the same.

    Routes run anticlockwise where they can, and take their turns in a regular order.
    """

    instance: Instance
    routes: list[list[int]]
    reach: Array  # (routes,) from the depot; infinite for those that must keep their early turn
    metrics: dict[str, float]

    @staticmethod
    def of(plan: Plan, customers: int) -> "Demonstration":
        """`customers` includes those who were left out of the plan's instance."""
        instance, routes = plan.instance, plan.routes
        way_out = instance.legs(DEPOT, np.arange(instance.num_customers + 1))[0]
        for index, (route, stops) in enumerate(zip(routes, plan.schedule, strict=True)):
            if _is_clockwise(instance, route) and not any(stop.earliness for stop in stops):
                turned = [*routes[:index], route[::-1], *routes[index + 1 :]]
                if evaluate(instance, turned, plan.rules).cost <= plan.cost * (1 + 1e-9):
                    routes = turned
        reach = np.array([way_out[route].max() for route in routes])
        if plan.rules.clock == "fleet" and routes:
            end = plan.schedule[-1][-1].arrival
            is_urgent = np.array([instance.late[route].min() < end for route in routes])
            may_be_early = instance.early.max() > instance.early[DEPOT]
            reach[is_urgent | may_be_early] = np.inf
        metrics = plan.parts | {"cost": plan.cost, "served_share": plan.served / customers}
        return Demonstration(instance, routes, reach, metrics)

    def actions(self, coords: Array, order: str, rng: np.random.Generator) -> Array:
        """(2 · nodes,), padded with the depot. `coords` are as the policy is shown them."""
        noise = rng.uniform(-_ORDER_NOISE, _ORDER_NOISE, len(self.routes))
        if order == "far":
            turns = -self.reach * (1 + noise)
        else:
            along = coords @ _SWEEP
            turns = np.array([along[route].mean() for route in self.routes]) + noise * along.std()
        ranks = np.argsort(np.where(np.isinf(self.reach), -np.inf, turns), kind="stable")
        tour = [node for index in ranks for node in (*self.routes[index], DEPOT)]
        return np.array(tour + [DEPOT] * (2 * (self.instance.num_customers + 1) - len(tour)))


def _is_clockwise(instance: Instance, route: list[int]) -> bool:
    x, y = (instance.positions[route] - instance.positions[DEPOT]).T
    return bool(x[:-1] @ y[1:] < y[:-1] @ x[1:])


class Imitation(Algorithm):
    """An update searches a few new instances, and learns from a sample of the recent ones."""

    def set_up(self) -> None:
        self._tasks = [env.task for env in self.envs if isinstance(env, BuiltinEnvironment)]
        if not self._tasks or self._tasks[0].reward:
            own = "reward" if self._tasks else "environment"
            raise InputError(f"imitation learns search's plans, and would ignore your {own}")
        self._recent: dict[int, list[Demonstration]] = {}  # by the update that they were new in

    def update(self, number: int, progress: float) -> dict[str, float]:
        rng = self.rng(number)
        shown = self._sample(number, rng)
        rotations = rng.choice(_ROTATIONS, len(shown))
        buffer, steps = self._replay(shown, self._task(number), rotations, rng), []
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
        for number in range(max(updates - _REMEMBERED * len(self._tasks), 0), updates):
            self._recent[number] = self._new_demonstrations(number)

    def _replay(
        self, shown: list[Demonstration], task: Task, rotations: Array, rng: np.random.Generator
    ) -> RolloutBuffer:
        positions = torch.from_numpy(np.stack([each.instance.positions for each in shown]))
        tours = [
            each.actions(coords, self.settings.lesson_order, rng)
            for each, coords in zip(
                shown, mirrored(positions, rotations.tolist()).numpy(), strict=True
            )
        ]
        actions = torch.from_numpy(np.stack(tours, 1)[..., None]).to(self.backend.device)
        episodes = HostEpisodes([each.instance for each in shown], task.rules, pairs=task.pairs)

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

    def _task(self, number: int) -> Task:
        return self._tasks[number % len(self._tasks)]

    def _sample(self, number: int, rng: np.random.Generator) -> list[Demonstration]:
        """From new demonstrations, and recent ones of their size."""
        known, recent = self._recent, range(number, -1, -len(self._tasks))[:_REMEMBERED]
        known[number] = self._new_demonstrations(number)
        known.pop(recent[-1] - len(self._tasks), None)
        size = known[number][0].instance.num_customers
        alike = [k for k in recent if known[k][0].instance.num_customers == size]
        updates = rng.choice(alike, self.instance_count(number))
        return [known[k][rng.integers(len(known[k]))] for k in updates]

    def _new_demonstrations(self, number: int) -> list[Demonstration]:
        settings, task, stop = self.settings, self._task(number), threading.Event()
        count = -(-self.instance_count(number) // settings.lesson_repeats)
        batch = task.source.draw(self.rng(number, stream=3), count)
        shown = focus_batch(batch, task.rules, self.actor.policy)
        check_size(shown)
        iterations = settings.lesson_iterations * shown.num_customers
        plans = [
            search(instance, task.rules, iterations=iterations, stop=stop)
            for instance in shown.instances()
        ]
        if stop.is_set():
            raise KeyboardInterrupt
        return [Demonstration.of(plan, batch.num_customers) for plan in plans]
