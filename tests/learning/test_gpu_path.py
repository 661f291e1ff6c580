"""The GPU's way of training, as far as a CPU can stand in for one."""

import contextlib
import functools
import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch
from random_cases import random_variant
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import agents
from agents.episodes.builtin import DeviceEpisodes, StaticEpisodes
from agents.training import backend, start
from agents.training.backend import CPU
from agents.training.graphed_ppo import GraphedActorCritic, GraphedPPO
from agents.training.graphs import Graphs
from agents.training.metrics import read_metrics
from agents.training.ppo import PPO
from agents.training.settings import Settings
from tcvrp_env import Task
from tcvrp_env.problem.instance import FEATURES

COMPILE = torch.compile
PLAIN = replace(CPU, on_gpu=True)
GRAPHED = replace(PLAIN, has_graphs=True, graphs=True)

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
        for call, result in self.calls:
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
    monkeypatch.setattr(torch, "compile", lambda function, **_: function)
    return made


@pytest.fixture
def gpu(monkeypatch):
    """Makes `train` find a GPU, which is the CPU behaving as this backend."""

    def pretend(like):
        monkeypatch.setattr("agents.training.trainer.find_device", lambda _: torch.device("cuda"))
        monkeypatch.setattr(backend, "backend_on", lambda _: replace(like, graphs=False))

    return pretend


def algorithm_of(kind, on, values):
    settings = Settings.of(values)
    envs = start.environments(settings)
    return kind(start.first_agent(settings, envs, False)[0].policy, envs, settings, on)


def fail(*_, **__):
    raise RuntimeError("forced\nand more")


def figures(folder):
    return [(row["cost"], row["gradient_norm"]) for row in read_metrics(folder)]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"algo": "imitation", "learning_rate": 0.01},
        {"algo": "reinforce", "batch_size": 64, "episodes": 1, "baseline_every": 10},
        {"algo": "actor-critic", "batch_size": 64, "episodes": 1},
    ],
)
def test_the_tensor_step_and_bfloat16_lower_the_cost(tmp_path, tiny, gpu, capsys, changes):
    gpu(replace(PLAIN, bfloat16=True))
    longer = {"updates": 25, "batch_size": 32, "validation_instances": 64, "validations": 1}
    agents.train(tmp_path, **tiny | longer | changes)
    first, *_, last = read_metrics(tmp_path)
    assert last["validation_cost"] < 0.9 * first["validation_cost"]
    assert "on cpu in bfloat16." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("kind", "env"),
    [(GraphedActorCritic, "TCVRP-v0"), (GraphedPPO, "VRPTW-v0"), (GraphedPPO, "MTVRP-v0")],
)
def test_replayed_graphs_train_as_the_plain_update_does(tiny, graphs, kind, env):
    """So the trial updates before each recording leave no trace in weights or optimisers."""
    values = tiny | {"env": env, "env_options": {}, "sizes": [5, 7], "minibatches": 1}
    graphed, plain = algorithm_of(kind, GRAPHED, values), algorithm_of(kind.plain, PLAIN, values)
    for number in range(6):
        expected = plain.update(number, number / 10)
        assert graphed.update(number, number / 10) == pytest.approx(expected, rel=1e-3, abs=1e-5)
    assert [graph.replays for graph in graphs] == [4, 4]


def test_the_step_and_the_network_each_compile_whole(tiny, graphs, monkeypatch):
    whole = functools.partial(COMPILE, fullgraph=True, backend="eager")
    monkeypatch.setattr(torch, "compile", whole)
    values = tiny | {"env_options": {}, "sizes": [5, 7]}
    algorithm = algorithm_of(GraphedPPO, replace(GRAPHED, bfloat16=True), values)
    for number in range(2):
        episodes, _, inputs = algorithm._drawn(number)
        static = StaticEpisodes(episodes, inputs, len(inputs["noise"]))
        results = algorithm._compiled.learn(static, inputs["noise"].__getitem__, torch.ones(2))
        assert results["reward"].item() == pytest.approx(-results["cost"].item())


def test_every_feature_compiles_whole_and_reads_no_value_back(tiny, graphs):
    instances = [random_variant(np.random.default_rng(seed), 4, FEATURES) for seed in (0, 1)]
    values = tiny | {"env": "VRPTW-v0", "env_options": {"instances": instances}, "minibatches": 1}
    graphed, plain = algorithm_of(GraphedPPO, GRAPHED, values), algorithm_of(PPO, PLAIN, values)
    assert graphed.update(0, 0) == pytest.approx(plain.update(0, 0), rel=1e-3, abs=1e-5)
    assert [graph.replays for graph in graphs] == [2]

    fixed, changing = plain.draw(0)[0].reset(CPU.device)
    whole = COMPILE(plain.actor.forward, fullgraph=True, backend="eager")
    with replace(PLAIN, bfloat16=True).autocast():
        torch.testing.assert_close(whole(fixed, changing), plain.actor(fixed, changing))


@torch.inference_mode()
def test_the_step_with_shipments_is_compiled_only_once(monkeypatch):
    traced = []
    counting = functools.partial(
        COMPILE, fullgraph=True, backend=lambda graph, _: traced.append(graph) or graph
    )
    monkeypatch.setattr(torch, "compile", counting)
    task = Task.of("PDPTW-v0", num_customers=4)
    episodes = DeviceEpisodes(task.sample(2), task.rules, copies=3)
    static = StaticEpisodes(episodes, *episodes.inputs())
    _, obs = static.reset(CPU.device)
    while not static.is_over():
        obs, _ = static.step(obs["action_mask"].argmax(-1))
    assert len(traced) == 1 and static.outcomes()["done"].all()


def test_focused_instances_come_in_few_shapes(tiny, graphs):
    algorithm = algorithm_of(GraphedPPO, GRAPHED, tiny | {"env_options": {}, "sizes": [200]})
    assert len({algorithm.draw(number)[0].most_steps for number in range(12)}) <= 2


def test_graphs_end_with_the_run(tmp_path, tiny, graphs, gpu, capsys):
    gpu(GRAPHED)
    gc.disable()
    try:
        agents.train(tmp_path, **tiny)
        graph = weakref.ref(graphs.pop())
        assert graph() is None
    finally:
        gc.enable()
    out = capsys.readouterr().out
    assert "as CUDA graphs." in out and "outside the budget" in out and "failed" not in out


def wrong(function, **_):
    """As a compiler with a bug: right shapes, other numbers."""
    return (lambda *given: 5 * function(*given)) if function.__name__ == "logits" else function


@pytest.mark.parametrize(
    ("target", "stand_in", "reason"),
    [
        ("torch.compile", lambda function, **_: fail, "(forced)"),
        ("torch.cuda.graph", fail, "(forced)"),
        ("torch.compile", wrong, "(its "),
    ],
)
def test_a_graph_that_fails_gives_way_to_the_plain_update(
    tmp_path, tiny, graphs, gpu, monkeypatch, capsys, target, stand_in, reason
):
    gpu(GRAPHED)
    agents.train(tmp_path / "plain", **tiny, compile=False)
    monkeypatch.setattr(target, stand_in)
    agents.train(tmp_path / "run", **tiny)
    assert capsys.readouterr().out.count(f"The compiled update failed {reason}") == 1
    assert figures(tmp_path / "run") == figures(tmp_path / "plain")


def test_a_later_size_falls_back_too(tmp_path, tiny, graphs, gpu, monkeypatch, capsys):
    gpu(GRAPHED)
    settings = tiny | {"env_options": {}, "sizes": [5, 7]}
    agents.train(
        tmp_path, **settings, on_update=lambda *_: monkeypatch.setattr(Graphs, "record", fail)
    )
    assert len(figures(tmp_path)) == 4 and "failed (forced)" in capsys.readouterr().out


def test_an_update_too_large_for_a_graph_is_done_in_parts(tmp_path, tiny, graphs, gpu):
    gpu(replace(GRAPHED, memory=100_000))
    agents.train(tmp_path, **tiny)
    assert len(figures(tmp_path)) == 4 and not graphs


def test_a_device_that_cannot_update_gives_way_to_the_cpu(
    tmp_path, tiny, run, gpu, monkeypatch, capsys
):
    gpu(PLAIN)
    monkeypatch.setattr("agents.episodes.builtin.DeviceEpisodes.step", fail)
    agents.train(tmp_path / "fallen", **tiny)
    assert "on cpu, because cuda cannot train (forced)." in capsys.readouterr().out
    assert figures(tmp_path / "fallen") == figures(run)


@pytest.mark.parametrize(("kind", "asked"), [("cuda", "auto"), ("mps", "mps")])
def test_a_device_that_cannot_compute_in_float64_gives_way_to_the_cpu(
    tmp_path, tiny, monkeypatch, capsys, kind, asked
):
    """Like a card that torch has no kernels for, and Apple's."""
    ones, tried = torch.ones, []

    def ones_but_not_there(*shape, device="cpu", **options):
        if torch.device(device).type == kind:
            fail(tried.append(options["dtype"]))
        return ones(*shape, device=device, **options)

    monkeypatch.setattr(torch, "ones", ones_but_not_there)
    monkeypatch.setattr(getattr(torch, kind), "is_available", lambda: not tried)
    monkeypatch.setattr(getattr(torch, kind), "device_count", lambda: 1)
    agents.train(tmp_path, **tiny, device=asked)
    assert tried == [torch.float64]
    assert f"on cpu, because {kind} cannot train (forced)." in capsys.readouterr().out


@pytest.mark.parametrize("is_native", [True, False])
def test_bfloat16_is_used_only_where_the_card_has_it(monkeypatch, is_native):
    ones = torch.ones
    monkeypatch.setattr(torch, "ones", lambda *shape, dtype, device: ones(*shape, dtype=dtype))
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (2**30, 2**30))
    monkeypatch.setattr(
        torch.cuda,
        "is_bf16_supported",
        lambda including_emulation=True: is_native or including_emulation,
    )
    assert backend.backend_on(torch.device("cuda")).bfloat16 == is_native
