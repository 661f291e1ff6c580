"""`tcvrp benchmark`: its sets, whose rules it takes, its rows, and its files."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from small_runs import FROZEN_AGENT
from typer.testing import CliRunner

from agents.cli import app
from tcvrp_env import InputError, load_set

SOLOMON = """tiny

VEHICLE
NUMBER CAPACITY
2 10

CUSTOMER
CUST NO. XCOORD. YCOORD. DEMAND READY TIME DUE DATE SERVICE TIME

0 0 0 0 0 100 0
1 30 0 6 0 40 0
2 0 30 6 0 40 0
"""


def benchmark(*arguments):
    arguments = ["benchmark", "--seconds", "0.02", *map(str, arguments)]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


def test_files_are_judged_under_vrptw_unless_an_agent_brings_its_rules(tmp_path):
    (tmp_path / "tiny.txt").write_text(SOLOMON)
    table = benchmark("--instances", tmp_path)
    assert "Rules: vrptw\n" in table and table.count("| 120.000 |") >= 4
    assert "Rules: tcvrp\n" in benchmark("--instances", tmp_path, "--agent", "tcvrp")


def test_each_agent_gets_its_rows():
    both = ["--agent", "vrptw", "--agent", "soft-wait", "--customers", 5, "--count", 2]
    table = benchmark(*both, "--env", "VRPTW-v0", "--method", "hybrid")
    for row in ("vrptw, best", "soft-wait, best", "vrptw, hybrid", "soft-wait, hybrid"):
        assert f"| {row} " in table
    with pytest.raises(InputError, match="different rules"):
        benchmark(*both)


def test_sets_give_gaps_to_their_costs_in_one_file(tmp_path):
    (folder := tmp_path / "files").mkdir()
    (folder / "tiny.txt").write_text(SOLOMON)
    (folder / "tiny.sol").write_text("Route #1: 1\nRoute #2: 2\nCost 120\n")
    outputs = ["--out", tmp_path / "gaps.csv", "--out", tmp_path / "gaps.tex"]
    table = benchmark(folder, "ovrpb50", "--count", 2, "--method", "insertion", *outputs)
    assert "+0.00%" in table and "policy" not in table and "pickups_last=True" in table
    rows = csv.DictReader((tmp_path / "gaps.csv").read_text("utf-8-sig").splitlines())
    best = {row["set"]: float(row["cost"]) for row in rows if row["planner"] == "best known"}
    assert best == {str(folder): 120, "ovrpb50": load_set("ovrpb50", 2).costs.mean()}
    assert (tmp_path / "gaps.tex").read_text().count(r"\begin{tabular}") == 2


def test_a_set_without_solutions_is_compared_with_a_solver(tmp_path):
    (tmp_path / "tiny.txt").write_text(SOLOMON)
    assert "against PyVRP" in benchmark(tmp_path)


def test_runs_that_differ_only_in_their_seed_are_averaged(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, changes in {"a": {"seed": 1}, "b": {"clip": 0.1}, "c": {"seed": 2}}.items():
        settings = Path(shutil.copytree(FROZEN_AGENT, name), "settings.json")
        settings.write_text(json.dumps(json.loads(settings.read_text()) | changes))
    flags = ["tcvrp50", "--count=2", "--decoding=greedy", "--agent=a", "--agent=b", "--agent=c"]
    table = benchmark(*flags)
    assert "| a to c, greedy, mean of 2 " in table and table.count("mean of") == 1
    assert "mean of 3" in benchmark(*flags, "--group")
    with pytest.raises(InputError, match="would overwrite"):
        benchmark(*flags, "--out", "a/metrics.csv")


def test_the_reference_runs_once_if_it_is_also_named():
    flags = "--customers 5 --count 2 --seconds 0.01 --decoding greedy --method pyvrp"
    assert benchmark(*flags.split()).lower().count("| pyvrp") == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("cvrp50 --customers 20", "has its instances"),
        ("cvrp50 --out gaps.pdf", "must end in"),
        ("--instances . --count -3", "--count"),
        (". --out gaps.csv", "among the instances"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(flags, message):
    with pytest.raises(InputError, match=message):
        benchmark(*flags.split())
