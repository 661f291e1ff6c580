"""Behaviour cloning from search: every stop of its plans is a labelled decision.

A reward tells a policy one number for a whole episode, so a CPU gets much further this way.
"""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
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
    kinds: list[int]  # of each route's vehicle
    passes: list[int]  # in the episode's order: the kinds passed over just before each route
    reach: Array  # (routes,) from the depot; infinite for those that must keep their early turn
    metrics: dict[str, float]

    @staticmethod
    def of(plan: Plan, customers: int) -> "Demonstration":
        """`customers` includes those who were left out of the plan's instance."""
        instance, routes = plan.instance, plan.routes
        reach = np.zeros(len(routes))
        for index, (route, trip) in enumerate(zip(plan.routes, plan.trips, strict=True)):
            depot, waits = trip.vehicle.start, any(stop.earliness for stop in trip.stops)
            reach[index] = instance.legs(depot, route)[0].max()
            if _is_clockwise(instance, depot, route) and not waits:
                turned = [*routes[:index], route[::-1], *routes[index + 1 :]]
                cost = evaluate(instance, turned, plan.rules, plan.vehicles).cost
                routes = turned if math.isclose(cost, plan.cost) else routes
        if plan.rules.clock == "fleet" and routes:
            end = plan.schedule[-1][-1].arrival
            is_urgent = np.array([instance.late[route].min() < end for route in routes])
            may_be_early = instance.early.max() > instance.early[DEPOT]
            reach[is_urgent | may_be_early | bool(instance.features)] = np.inf
        metrics = plan.parts | {"cost": plan.cost, "served_share": plan.served / customers}
        kinds = [instance.kind_of(vehicle) for vehicle in plan.vehicles]
        return Demonstration(instance, routes, kinds, _passes(plan.actions), reach, metrics)

    def actions(self, coords: Array, order: str, rng: np.random.Generator) -> Array:
        """Up to the last route's end. `coords` are as the policy is shown them."""
        noise = rng.uniform(-_ORDER_NOISE, _ORDER_NOISE, len(self.routes))
        if order == "far":
            turns = -self.reach * (1 + noise)
        elif order == "around":
            x, y = (coords - coords[DEPOT]).T
            angles = np.array([np.arctan2(y[own].sum(), x[own].sum()) for own in self.routes])
            turns = (angles - rng.permutation(angles)[:1]) % (2 * np.pi)
        else:
            along = coords @ _SWEEP
            turns = np.array([along[route].mean() for route in self.routes]) + noise * along.std()
        ranks = np.lexsort([np.where(np.isinf(self.reach), -np.inf, turns), np.array(self.kinds)])
        tour = []
        for passes, index in zip(self.passes, ranks, strict=True):
            tour += [*[DEPOT] * passes, *self.routes[index], DEPOT]
        return np.array(tour, np.int64)


def _passes(actions: list[int]) -> list[int]:
    """For each route, how often the episode takes action 0 at home just before it."""
    stops = np.flatnonzero(actions)
    between: Array = np.diff(stops, prepend=-2) - 2  # one of those actions ends the route before
    return [int(count) for count in between[between >= 0]]


def _is_clockwise(instance: Instance, depot: int, route: list[int]) -> bool:
    x, y = (instance.positions[route] - instance.positions[depot]).T
    return bool(x[:-1] @ y[1:] < y[:-1] @ x[1:])


class Imitation(Algorithm):
    """An update searches a few new instances, and learns from a sample of the recent ones."""

    def set_up(self) -> None:
        self._envs = [env for env in self.envs if isinstance(env, BuiltinEnvironment)]
        self._tasks = [env.task for env in self._envs]
        if not self._tasks or self._tasks[0].reward:
            own = "reward" if self._tasks else "environment"
            raise InputError(f"imitation learns search's plans, and would ignore your {own}")
        self._recent: dict[int, list[Demonstration]] = {}  # by the update that they were new in

    def update(self, number: int, progress: float) -> dict[str, float]:
        rng = self.rng(number)
        shown = self._sample(number, rng)
        rotations = rng.choice(_ROTATIONS, len(shown))
        buffer, steps = (
            self._replay(shown, self._envs[number % len(self._envs)], rotations, rng),
            [],
        )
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
        env, decoding = (
            self._envs[number % len(self._envs)],
            Decoding(self.settings.lesson_episodes),
        )
        task = env.task
        return decode(
            self.actor, instances, task.rules, decoding, pairs=task.pairs, layout=env.layout
        )
