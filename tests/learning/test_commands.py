"""`tcvrp train` and `tcvrp benchmark`."""

import json
import re
import sys
from datetime import datetime
from types import SimpleNamespace

import pytest

from agents.cli import main

SMALL = "--customers 6 --updates 2 --set batch_size=4 --set validation_instances=2"


@pytest.fixture
def tcvrp(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(line):
        monkeypatch.setattr(sys, "argv", ["tcvrp", *line.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return call


def test_training_ends_with_a_table_and_a_curve(tcvrp, monkeypatch):
    monkeypatch.setattr("agents.cli.summary.COMPARED_INSTANCES", 2)
    monkeypatch.setattr("agents.cli.summary.SOLVER_SECONDS", 0.02)
    lines = []
    monkeypatch.setattr("matplotlib.axes.Axes.axhline", lambda _, y, **style: lines.append(y))
    code, out, _ = tcvrp(f"train {SMALL} --device cpu --out run")
    assert code == 0 and "| policy, best" in out and "run/curve.png" in out
    assert "by ppo on TCVRP-v0 (6 customers; rules: tcvrp) for 2 updates, on cpu." in out
    assert "TCVRP-v0 (6 customers; rules: tcvrp), trained on cpu." in out
    # Here the table has all the validation instances, so the line is at the solver's cost.
    assert lines == [pytest.approx(float(re.search(r"\| PyVRP +\| +([\d.]+)", out)[1]), abs=1e-3)]
    function = "agents.stepwise:nearest_neighbour"
    code, out, _ = tcvrp(f"benchmark --agent run --count 2 --seconds 0.02 --function {function}")
    assert code == 0 and "2 new instances of 6 customers" in out and "| agents.stepwise" in out


def test_flags_override_the_settings_file(tcvrp, tmp_path):
    toml = 'seed = 3\nenv = "VRPTW-v0"\narchitecture = "paper"\n[env_options]\ncapacity = 20\n'
    (tmp_path / "settings.toml").write_text(toml)
    flags = "--seed 4 --set architecture.layers=1 -e speed=2 --no-compare --out run"
    assert tcvrp(f"train --config settings.toml {SMALL} {flags}")[0] == 0
    saved = json.loads((tmp_path / "run/settings.json").read_text())
    assert (saved["seed"], saved["env"], saved["format_version"]) == (4, "VRPTW-v0", 1)
    assert saved["env_options"] == {"capacity": 20, "num_customers": 6, "speed": 2}
    assert saved["architecture"]["plain"] and saved["architecture"]["layers"] == 1
    assert tcvrp("train --resume --out run --updates 3 --no-compare")[0] == 0


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("train --seconds -5", "-5"),
        ("train -e num_custmers=5", "num_custmers"),
        ("train --algo dqn", "dqn"),
        ("train --config absent.toml", "absent.toml"),
        ("train --resume --out absent", "absent"),
        ("train --instances absent", "absent"),
        ("benchmark --agent absent", "absent"),
        ("benchmark --count 0", "count"),
    ],
)
def test_a_mistake_gets_one_line(tcvrp, line, named):
    code, _, error = tcvrp(line)
    assert code == 2 and named in error and error.count("\n") == 1


def test_a_benchmark_uses_the_runs_own_instances(tcvrp):
    assert tcvrp(f"train {SMALL} -e num_vehicles=1 -e capacity=0.5 --no-compare --out run")[0] == 0
    code, out, _ = tcvrp("benchmark --agent run --count 2 --seconds 0.01")
    assert code == 0 and out.count(" 0.0 |") == 4  # no demand fits, so nobody is served


def test_runs_begun_in_the_same_second_each_get_a_folder(tcvrp, tmp_path, monkeypatch):
    frozen = SimpleNamespace(now=lambda: datetime(2030, 1, 2))
    monkeypatch.setattr("agents.cli.training.datetime", frozen)
    (tmp_path / "runs/2030-01-02-000000").mkdir(parents=True)  # as a run that has just begun
    codes = [tcvrp(f"train {SMALL} --no-compare --seed {seed}")[0] for seed in (1, -1, 2)]
    found = {path.name: (path / "agent.json").exists() for path in (tmp_path / "runs").iterdir()}
    assert codes == [0, 2, 0]
    assert found == {f"2030-01-02-000000{end}": bool(end) for end in ("", "-2", "-3")}


def test_an_own_environment_is_trained_and_benchmarked_by_its_return(tcvrp, tmp_path, monkeypatch):
    monkeypatch.setattr("agents.cli.summary.COMPARED_INSTANCES", 2)
    monkeypatch.setattr("agents.cli.summary.SOLVER_SECONDS", 0.02)
    env = "examples.range_limit:make"
    code, out, _ = tcvrp(f"train {SMALL} --env {env} -e limit=2.9 --out run")
    assert code == 0 and re.search(r"\| policy, greedy +\| +-\d", out) and "| PyVRP" in out
    code, _, error = tcvrp("benchmark --agent run")
    assert code == 2 and f"--env {env}" in error
    code, out, _ = tcvrp(f"benchmark --agent run --env {env} --count 2 --out t.csv")
    assert f"{env} num_customers=6 limit=2.9," in out
    assert code == 0 and re.search(r"\| policy, best +\| +-\d", out)
    assert '"return"' in (tmp_path / "t.csv").read_text()
    flags = "--count 2 --decoding greedy --agent vrptw --group --customers 5"
    code, out, _ = tcvrp(f"benchmark --agent run --env {env} {flags}")
    assert "limit=2.9 num_customers=5," in out and "| run to vrptw, greedy, mean of 2 " in out
