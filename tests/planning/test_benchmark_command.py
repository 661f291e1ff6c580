"""`tcvrp benchmark`: whose rules it takes, and that no agent is dropped."""

import pytest
from typer.testing import CliRunner

from agents.cli import app
from tcvrp_env import InputError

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
