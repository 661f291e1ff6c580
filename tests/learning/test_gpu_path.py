"""The GPU's way of training, as far as a CPU can stand in for one."""

import contextlib
import functools

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from agents.policy.attention import AttentionPolicy
from agents.training.distributed import Team
from agents.training.graphed_learner import GraphedLearner
from agents.training.graphs import WARM_UPS
from agents.training.imitation import Imitator
from agents.training.learner import Learner
from agents.training.settings import Settings

aten = torch.ops.aten
NEEDS_THE_HOST = (aten._local_scalar_dense, aten.nonzero, aten.is_nonzero, aten.item)


class RecordedGraph(TorchDispatchMode):
    """Like a CUDA graph, it repeats operations on the same memory, and runs no Python."""

    def __init__(self):
        super().__init__()
        self.calls, self.replays = [], 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        assert operation.overloadpacket not in NEEDS_THE_HOST
        assert operation.overloadpacket != aten.lift_fresh or args[0].ndim == 0
        result = operation(*args, **(kwargs or {}))
        self.calls.append((functools.partial(operation, *args, **(kwargs or {})), result))
        return result

    @torch.inference_mode()
    def replay(self):
        self.replays += 1
        for call, result in self.calls if self.replays > 1 else ():  # recording was the first
            for old, new in zip(tree_leaves(result), tree_leaves(call()), strict=True):
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.copy_(new)


@pytest.fixture
def graphs(monkeypatch):
    made = []
    stand_ins = {
        "CUDAGraph": lambda: made.append(RecordedGraph()) or made[-1],
        "graph": lambda graph, pool, stream: graph,
        "stream": contextlib.nullcontext,
        **dict.fromkeys(["Stream", "graph_pool_handle", "synchronize"], lambda: None),
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    monkeypatch.setattr("agents.policy.decoder.compiled.applies", lambda tensor: False)
    return made


def learner_of(kind, settings):
    torch.manual_seed(0)
    tasks = settings.tasks()
    policy = AttentionPolicy(settings.architecture.suited_to(tasks[0].rules))
    return kind(policy, tasks, settings, Team(torch.device("cpu")))


@pytest.mark.parametrize("algo", ["ppo", "imitation", "actor-critic", "reinforce"])
def test_the_tensor_step_and_bfloat16_learn(tiny, algo):
    learner = learner_of(
        Imitator if algo == "imitation" else Learner, Settings.of(tiny | {"algo": algo})
    )
    learner._on_gpu, before = True, learner.actor.policy.embed_nodes.weight.clone()
    metrics = learner.update(0, 0)
    if algo != "imitation":
        assert metrics["reward"] == pytest.approx(-metrics["cost"])
    assert not torch.equal(before, learner.actor.policy.embed_nodes.weight)


@pytest.mark.parametrize("env", ["TCVRP-v0", "VRPTW-v0"])
def test_a_replayed_graph_trains_as_the_code_would(tiny, graphs, monkeypatch, env):
    monkeypatch.setattr(torch, "compile", lambda function: function)
    settings = Settings.of(tiny | {"env": env, "env_options": {}, "sizes": [5, 7]})
    graphed, direct = (learner_of(GraphedLearner, settings) for _ in range(2))
    direct._graphed = direct._iterate
    for number in range(2 * (WARM_UPS + 3)):
        assert graphed.update(number, number / 10) == direct.update(number, number / 10)
    assert [graph.replays for graph in graphs] == [3, 3]


def test_static_shapes_play_the_same_episodes(tiny, graphs, monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda function: function)
    settings = Settings.of(tiny | {"minibatches": 1})
    static, usual = (learner_of(kind, settings).update(0, 0) for kind in (GraphedLearner, Learner))
    assert static == pytest.approx(usual, rel=1e-3, abs=1e-6)


def test_the_step_and_the_network_each_compile_whole(tiny, graphs, monkeypatch):
    whole = functools.partial(torch.compile, fullgraph=True, backend="eager")
    monkeypatch.setattr(torch, "compile", whole)
    learner = learner_of(GraphedLearner, Settings.of(tiny | {"env_options": {}, "sizes": [5, 7]}))
    learner._on_gpu = True
    assert all(learner.update(number, 0)["gradient_norm"] > 0 for number in range(2))


def test_focused_instances_come_in_few_shapes(tiny, graphs):
    learner = learner_of(GraphedLearner, Settings.of(tiny | {"env_options": {}, "sizes": [200]}))
    assert len({learner._host_inputs(number)["demand"].shape for number in range(12)}) <= 2
