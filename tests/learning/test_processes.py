"""Training in several processes, and how they end."""

import json
import signal
import subprocess
import sys
import tempfile
import textwrap
import time

import pytest
from filelock import FileLock

import agents
from agents.training.metrics import read_metrics
from tcvrp_env import InputError

# In a worker, importing it runs {action}.
REWARD = """
import os, pathlib, signal, time
from filelock import FileLock
print("what a user prints is no message")
here = pathlib.Path(__file__).parent
if "RANK" in os.environ:
    {action}
reward = lambda step: -step.cost
"""


def reward_in(folder, action):
    (folder / "own.py").write_text(REWARD.format(action=action))
    return f"{folder / 'own.py'}:reward"


def test_two_processes_under_torchrun_agree_on_weights_and_not_on_instances(tmp_path, tiny):
    script = f"""
        import json, os, agents, tcvrp_env
        drawn = []
        def generator(rng):
            drawn.append(rng.random((6, 2)))
            return tcvrp_env.Instance(drawn[-1], 1, capacity=3)
        agent = agents.train("run", **{tiny | {"env_options": {}}}, generator=generator)
        weights = [each.tolist() for each in agent.policy.parameters()]
        with open(os.environ["RANK"], "w") as file:
            json.dump([weights, [coords.sum() for coords in drawn[-4:]]], file)
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(script))
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    local = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    subprocess.run([*torchrun, *local, "script.py"], cwd=tmp_path, check=True, timeout=300)
    (weights, drawn), (other_weights, other_drawn) = (
        json.loads((tmp_path / rank).read_text()) for rank in "01"
    )
    assert weights == other_weights and not set(drawn) & set(other_drawn)
    assert [row["update"] for row in read_metrics(tmp_path / "run")] == [1, 2, 3, 4]


def test_local_processes_keep_the_same_weights(tmp_path, tiny, monkeypatch):
    (spaced := tmp_path / "with space").mkdir()
    monkeypatch.setenv("TMPDIR", str(spaced))
    monkeypatch.setattr(tempfile, "tempdir", None)
    (spaced / "own.py").write_text(
        textwrap.dedent("""
        import os, pathlib
        from agents.training.ppo import PPO

        class Noted(PPO):
            def update(self, number, progress):
                metrics = super().update(number, progress)
                weights = [each.tolist() for each in self.actor.parameters()]
                note = pathlib.Path(__file__).with_name(f"{self.group.rank}-{number}")
                note.write_text(f"{metrics['cost']}\\n{weights}")
                print("what a user prints is no message")
                return metrics
        """)
    )
    agents.train(spaced / "run", **tiny, processes=2, algo=f"{spaced / 'own.py'}:Noted")
    (cost, weights), (other_cost, other_weights) = (
        (spaced / f"{rank}-3").read_text().split("\n") for rank in "01"
    )
    assert weights == other_weights and cost != other_cost
    mean = (float(cost) + float(other_cost)) / 2
    assert read_metrics(spaced / "run")[-1]["cost"] == pytest.approx(mean)


@pytest.mark.parametrize(
    ("action", "named"),
    [("raise KeyError('lost')", "KeyError: 'lost'"), ("os.kill(os.getpid(), 9)", "code was -9")],
)
def test_a_workers_end_before_they_meet_is_reported(tmp_path, tiny, action, named):
    with pytest.raises(agents.PolicyError, match=f"a training process stopped: .*{named}"):
        agents.train(tmp_path / "run", **tiny, processes=2, reward=reward_in(tmp_path, action))
    assert not (tmp_path / "run").exists()


def test_a_worker_ends_with_a_main_process_that_is_terminated_before_they_meet(tmp_path, tiny):
    action = "(lock := FileLock(here / 'alive')).acquire(); (here / 'up').touch(); time.sleep(120)"
    settings = tiny | {"processes": 2, "reward": reward_in(tmp_path, action)}
    program = f"import agents; agents.train('run', **{settings})"
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path) as main:
        while not (tmp_path / "up").exists():
            assert main.poll() is None
            time.sleep(0.05)
        main.terminate()
    with FileLock(tmp_path / "alive", timeout=30):  # the worker's end frees it
        assert main.returncode == -signal.SIGTERM


def test_code_in_the_main_program_trains_in_one_process(tmp_path, tiny, monkeypatch, capsys):
    monkeypatch.setattr(sys.modules["__main__"], "mine", lambda step: -step.cost, raising=False)
    monkeypatch.setattr("torch.get_num_threads", lambda: 2)
    settings = tiny | {"reward": "__main__:mine", "updates": None, "device": "cpu"}
    with pytest.raises(InputError, match="__main__"):
        agents.train(tmp_path, **settings, processes=2)
    agents.train(tmp_path, **settings, on_update=lambda *_: True)
    assert "for 300 s, on cpu." in capsys.readouterr().out
