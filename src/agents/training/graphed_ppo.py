"""PPO on one GPU: each update is compiled, and replayed as a single CUDA graph."""

import functools
import math
from dataclasses import replace
from typing import NamedTuple

import torch

from agents.episodes.builtin import DeviceEpisodes, StaticEpisodes, fused
from agents.episodes.protocol import Tensors
from agents.training.actor_critic import ActorCritic
from agents.training.algorithm import as_numbers
from agents.training.backend import first_line
from agents.training.graphs import WARM_UPS, Graphs
from agents.training.ppo import PPO, Noise

# By what factor the two updates may differ. Rounding makes them sample partly different episodes.
_TOLERANCES = {"cost": 1.1, "entropy": 1.1, "gradient_norm": 3.0, "weight_change": 2.0}


class _Drawn(NamedTuple):
    episodes: DeviceEpisodes
    noise: Noise
    inputs: Tensors  # the same two, as a graph takes them


class GraphedPPO(PPO):
    """Each new shape's graph must repeat the plain update, which takes over if anything fails.

    While the device works on an update, the host draws the next one's instances.
    """

    plain = PPO

    def set_up(self) -> None:
        self._graphs: Graphs | None = None
        self._ahead: dict[int, _Drawn] = {}

    def update(self, number: int, progress: float) -> dict[str, float]:
        if not self.backend.graphs:
            return super().update(number, progress)
        drawn, lr_scales = self._drawn(number), self.lr_scales(number, progress)
        inputs = drawn.inputs | {"lr_scales": lr_scales}
        if drawn.inputs and (graphs := self._proven_graphs(drawn, inputs)):
            results = graphs.replay(inputs)
            self._ahead = {number + 1: self._drawn(number + 1)}
        else:
            results = self.learn(drawn.episodes, drawn.noise, lr_scales)
        metrics = as_numbers(results)
        if metrics.pop("done", 1) < 1:
            self._fall_back("an episode outlasted its graph")
        del metrics["first_kl"]
        return metrics

    def close(self) -> None:
        """A graph that was freed later, during another's recording, would break that."""
        if self._graphs:
            self._graphs.close()
        self._graphs = None

    def _drawn(self, number: int) -> _Drawn:
        """Without inputs if the update is too large for a graph."""
        if number in self._ahead:
            return self._ahead.pop(number)
        episodes, noise = self.draw(number)
        assert isinstance(episodes, DeviceEpisodes)
        if not self.memory.limits(episodes).keeps_observations:
            return _Drawn(episodes, noise, {})
        inputs, steps = episodes.inputs()
        return _Drawn(episodes, noise, inputs | {"noise": torch.stack([*map(noise, range(steps))])})

    def _proven_graphs(self, drawn: _Drawn, inputs: Tensors) -> Graphs | None:
        if not (self._graphs and self._graphs.has(inputs)):
            self.group.say("Compiling the update for the GPU, outside the budget.")
            with self.clock.paused():
                before = {name: tensor.clone() for name, tensor in self.state().items()}
                try:
                    self._record_and_compare(drawn, inputs, before)
                except Exception as error:  # compilers raise all kinds
                    self._fall_back(first_line(error))
                self._rewind(before)
        return self._graphs

    def _record_and_compare(self, drawn: _Drawn, inputs: Tensors, before: Tensors) -> None:
        self._graphs = graphs = self._graphs or Graphs(self.backend.device)
        # Steps that are small, and never 0, so that the weights move but do not run apart.
        lr_scales = torch.full_like(inputs["lr_scales"], 0.1)
        inputs = inputs | {"lr_scales": lr_scales}
        plain = self._measured(self._twin().learn(drawn.episodes, drawn.noise, lr_scales), before)

        def learn(given: Tensors) -> Tensors:
            episodes = StaticEpisodes(drawn.episodes, given, len(given["noise"]))
            results = self._compiled.learn(episodes, given["noise"].__getitem__, given["lr_scales"])
            return results | {"done": episodes.outcomes()["done"].min()}

        for _ in range(WARM_UPS):
            graphs.warm_up(learn, inputs)
        graphs.record(learn, inputs)
        self._rewind(before)
        graphed = self._measured(graphs.replay(inputs), before)
        for name, factor in _TOLERANCES.items():
            if not math.isclose(graphed[name], plain[name], rel_tol=1 - 1 / factor, abs_tol=1e-6):
                raise RuntimeError(f"its {name} is {graphed[name]:.3g}, not {plain[name]:.3g}")

    def _twin(self) -> PPO:
        """The plain algorithm with static shapes, on the same weights and optimisers."""
        twin = self.plain(self.actor.policy, self.envs, self.settings, self.backend)
        twin.static_shapes, twin.optimizers, twin.memory = True, self.optimizers, self.memory
        return twin

    @functools.cached_property
    def _compiled(self) -> PPO:
        twin = self._twin()
        twin.actor.forward = fused(twin.actor.forward)  # type: ignore[method-assign]
        twin.actor.logits = fused(twin.actor.logits)  # type: ignore[method-assign]
        return twin

    def _measured(self, results: Tensors, before: Tensors) -> dict[str, float]:
        changes = [each.dist(before[name]) for name, each in self.modules().state_dict().items()]
        return as_numbers(results | {"weight_change": torch.stack(changes).norm()})

    def _rewind(self, before: Tensors) -> None:
        """In place, since graphs hold these tensors' addresses. New moments start at zero."""
        for name, tensor in self.state().items():
            tensor.copy_(before.get(name, torch.zeros(())))

    def _fall_back(self, reason: str) -> None:
        self.close()
        self.backend = replace(self.backend, graphs=False)
        self.group.say(f"The compiled update failed ({reason}). Training on {self.backend}.")


class GraphedActorCritic(GraphedPPO, ActorCritic):
    plain = ActorCritic
