"""`tcvrp solve` and `tcvrp check`, as a user runs them."""

import json
import re
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from agents.cli import planning
from tcvrp_env import InputError, Rules, evaluate

ORDERS = """\
id,x,y,demand,late,phone
depot,0,0,0,,
[bold]007[/],3,4,6,10,1
Žďár,1,6,6,,2
"""
QUICK = "orders.csv --capacity 10 --method insertion"


@pytest.fixture
def tcvrp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "orders.csv").write_text(ORDERS, encoding="utf-8")
    app = typer.Typer()
    app.command()(planning.solve)
    app.command()(planning.check)
    return lambda line, charset="utf-8": CliRunner(charset).invoke(
        app, line.split(), catch_exceptions=False
    )


def test_solve_prints_a_summary_and_writes_every_file(tcvrp, tmp_path):
    result = tcvrp(f"solve {QUICK} --out out/p.json --out out/p.sol --plot out/p.png")
    assert result.exit_code == 0
    assert "2 of 2 customers" in result.stdout and "[bold]007[/]" in result.stdout
    assert result.stderr.startswith("Note: orders.csv: columns not used: 'phone'\n")
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"p.json", "p.sol", "p.png"}
    document = json.loads((tmp_path / "out/p.json").read_text(encoding="utf-8"))
    assert document["cost"] == pytest.approx(10 + 2 * 37**0.5)


@pytest.mark.parametrize("rules, code", [("vrptw", 1), ("tcvrp", 0)])
def test_an_unserved_customer_fails_only_if_all_must_be_served(tcvrp, rules, code):
    result = tcvrp(f"solve {QUICK} --vehicles 1 --rules {rules}")
    assert result.exit_code == code
    assert "the day is 2 over the fleet's capacity" in result.stdout


def test_flags_reach_the_solver(tcvrp, monkeypatch):
    received = {}

    def solve(instance, **settings):
        received.update(settings, speed=instance.speed)
        return evaluate(instance, [[1], [2]], settings["rules"])

    monkeypatch.setattr("agents.planning.solving.solve", solve)
    flags = "--speed 2 --rules soft --late-penalty 3 --balance-penalty 0 --seconds 1.5 --seed 4"
    tcvrp(f"solve orders.csv --capacity 10 {flags}")
    assert received["rules"] == Rules.of("soft", late_penalty=3, balance_penalty=0)
    assert [received[key] for key in ("speed", "seconds", "seed")] == [2, 1.5, 4]
    assert type(received["method"]).__name__ == "Search"


def test_the_command_names_a_shipped_model_only_if_it_was_used(tcvrp):
    line = "solve orders.csv --capacity 10 --speed 2 --iterations 5000"
    assert "Shipped model" not in tcvrp(line).stdout
    line += " --decoding greedy"
    assert tcvrp(line).stdout.startswith("Shipped model: ")
    assert "Shipped model" not in tcvrp(f"{line} --fixed-cost 5").stdout


@pytest.mark.parametrize(
    "flags, expected",
    [
        ("--out p.xlsx", "must end in"),
        ("--out p.geojson", "latitude"),
        ("--out orders.csv", "would overwrite"),
        ("--out results/../orders.csv", "would overwrite the input orders.csv"),
        ("--plot link.png", "would overwrite the input orders.csv"),
        ("--agent run --out run/agent.json", "would overwrite the input"),
        ("--out p.json --out new/../P.json", "would overwrite each other"),
        ("--out p.json --plot p.json/p.png", "would overwrite each other"),
        ("--out good.csv --out orders.csv/p.json", "orders.csv is not a folder"),
        ("--plot folder.png", "is not a file"),
        (f"--out new/{'long' * 99}.json", "cannot be written"),
        ("--column phone", "HEADING=FIELD"),
        ("--plot p.doc", "must end in"),
        ("--rules vrptv", "did you mean 'vrptw'"),
        ("--policy mine.py:Mine", "--agent"),
    ],
)
def test_mistakes_are_found_before_solving(tcvrp, tmp_path, monkeypatch, flags, expected):
    (tmp_path / "link.png").symlink_to("orders.csv")
    (tmp_path / "folder.png").mkdir()
    (tmp_path / "run").mkdir()
    (tmp_path / "run/agent.json").touch()
    before = set(tmp_path.rglob("*"))
    monkeypatch.setattr(
        "agents.planning.solving.solve", lambda *_, **__: pytest.fail("it began to solve")
    )
    with pytest.raises(InputError, match=expected):
        tcvrp(f"solve {QUICK} {flags}")
    assert set(tmp_path.rglob("*")) == before


def test_check_does_not_overwrite_the_plan(tcvrp):
    tcvrp(f"solve {QUICK} --out p.json")
    with pytest.raises(InputError, match=r"would overwrite the input p\.json"):
        tcvrp("check orders.csv p.json --capacity 10 --out ./new/../p.json")


@pytest.mark.parametrize(
    "flags, named",
    [("", "soft, "), ("--late-penalty 3", "soft (late_penalty=3.0), "), ("--rules vrptw", "vrptw")],
)
def test_an_agent_brings_its_rules_and_the_summary_names_them(tcvrp, flags, named):
    result = tcvrp(f"solve orders.csv --capacity 10 --method policy --agent soft {flags}")
    assert re.search(rf"Rules +{re.escape(named)}", result.stdout)


def test_flags_settle_a_sheet(tcvrp, tmp_path):
    rows = "id,x,y,Boxes=n,late,eta\ndepot,4.9,52.37,0,,\na,4.9,52.46,1,930,9:00\n"
    (tmp_path / "orders.csv").write_text(rows)
    flags = "--column Boxes=n=demand --column eta=ignore --coordinates lon-lat --time-unit hhmm"
    result = tcvrp(f"solve {QUICK} --speed 60 --day 09:00-17:00 --far-places {flags}")
    assert "20.015 km" in result.stdout and "back at 09:20" in result.stdout


@pytest.mark.parametrize(
    "stated, flags, note",
    [
        ("22.166", "", None),
        ("22.166", "--rounding dimacs", "which is the cost with --rounding exact"),
        ("220", "", "which is 10 times the cost with --rounding dimacs"),
        ("22166", "", "which is 1000 times this cost"),
        ("23", "", "which no rounding gives"),
    ],
)
def test_check_explains_a_stated_cost(tcvrp, tmp_path, stated, flags, note):
    (tmp_path / "p.sol").write_text(f"Route #1: 1\nRoute #2: 2\nCost: {stated}\n")
    notes = tcvrp(f"check orders.csv p.sol --capacity 10 --column phone=ignore {flags}").stderr
    assert f"states a cost of {stated}, {note}" in notes if note else not notes


def test_check_uses_the_plans_own_rounding_unless_told_otherwise(tcvrp):
    tcvrp(f"solve {QUICK} --rounding dimacs --out p.json")
    assert "Cost      22\n" in tcvrp("check orders.csv p.json --capacity 10").stdout
    assert "22.166" in tcvrp("check orders.csv p.json --capacity 10 --rounding exact").stdout


def test_check_names_broken_rules_on_any_terminal(tcvrp, tmp_path):
    (tmp_path / "p.sol").write_text("Route #1: 2 1\n")
    result = tcvrp("check orders.csv p.sol --capacity 10", charset="cp1252")
    assert result.exit_code == 1
    assert "route 1 carries 12, over capacity 10" in result.stdout


def test_the_commands_import_nothing_heavy_until_they_run():
    program = "import sys, agents.cli; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"


def test_solve_by_its_default_method_does_not_import_torch(tcvrp):
    program = (
        "import sys; from agents.cli import app; app(standalone_mode=False);"
        "print('torch' in sys.modules)"
    )
    words = ["solve", "orders.csv", "--capacity=10", "--iterations=10", "--out=plan.json"]
    output = subprocess.check_output([sys.executable, "-c", program, *words], encoding="utf-8")
    assert "2 of 2 customers" in output and output.split()[-1] == "False"


@pytest.mark.parametrize(
    "problem, flags, code", [("VRPB", "", 1), ("VRPSPD", "", 0), ("VRPSPD", "--pickups-last", 1)]
)
def test_pickups_come_last_by_a_files_type_or_by_the_flag(tcvrp, tmp_path, problem, flags, code):
    nodes = "NODE_COORD_SECTION\n1 0 0\n2 1 0\n3 2 0\nDEMAND_SECTION\n1 0\n2 0\n3 1\n"
    text = f"TYPE: {problem}\nDIMENSION: 3\nCAPACITY: 5\n{nodes}BACKHAUL_SECTION\n1 0\n2 1\n3 0\n"
    (tmp_path / "a.vrp").write_text(text)
    (tmp_path / "a.sol").write_text("Route #1: 1 2\n")
    assert tcvrp(f"check a.vrp a.sol {flags}").exit_code == code
