"""Gaps to known costs, means over runs, and the table as CSV and LaTeX."""

import csv
import math
from dataclasses import dataclass, replace

import numpy as np
import pytest

import agents
from tcvrp_env import InputError, Instance, KnownSet, Rules, evaluate

LINES = [Instance([[0, 0], [far / 2, 0], [far, 0]], capacity=1) for far in (1, 4)]
KNOWN = KnownSet("lines", LINES, np.array([1.0, 8.0]), Rules())


@dataclass
class Fixed(agents.Planner):
    routes: list

    def plan(self, job):
        return evaluate(job.instance, self.routes, job.rules)


TOGETHER, APART = Fixed([[1, 2]]), Fixed([[1], [2]])  # costs of 2 and 8, and of 3 and 12


def test_a_gap_is_of_the_means_or_for_files_the_mean_of_gaps():
    assert agents.compare(KNOWN, {"a": TOGETHER}).gap("a") == pytest.approx((1 / 9, 1.4118), 1e-4)
    files = agents.compare(replace(KNOWN, mean_of_gaps=True), {"a": TOGETHER})
    assert files.gap("a") == pytest.approx((0.5, 6.3531), 1e-4)
    assert "+50.00% ± 635.31" in str(files) and "| best known | 4.500 |" in str(files)


def test_runs_have_a_mean_and_a_spread():
    comparison = agents.compare(KNOWN, {"ours": [TOGETHER, APART]})
    assert comparison.gap("ours")[0] == pytest.approx((1 / 9 + 6 / 9) / 2)
    assert comparison.spread("ours") == pytest.approx(5 / 9 / math.sqrt(2))
    assert "| ours, mean of 2 | 6.250 |" in str(comparison)
    against = agents.compare(LINES, {"one": TOGETHER, "ours": [TOGETHER, APART]})
    assert against.gap("one")[0] == pytest.approx(-0.2)


def test_one_failed_run_leaves_its_group_without_a_mean():
    comparison = agents.compare(KNOWN, {"ours": [TOGETHER, Fixed([[1]])]})
    assert math.isnan(comparison.gap("ours")[0]) and "2 of 4 not feasible" in str(comparison)


@pytest.mark.parametrize(
    ("planners", "rules", "message"),
    [
        ({"a": APART}, "soft", "own rules"),
        ({"a": []}, None, "without runs"),
        ({"best known": APART}, None, "two rows"),
        ({"a": [APART], "a, run 1": APART}, None, "two rows"),
    ],
)
def test_what_would_mislead_is_refused(planners, rules, message):
    with pytest.raises(InputError, match=message):
        agents.compare(KNOWN, planners, rules)


def test_a_csv_has_full_numbers_and_no_formula(tmp_path):
    comparison = agents.compare(replace(KNOWN, name="@set"), {'=1+1;"\n=2': TOGETHER})
    comparison.write(tmp_path / "table.csv")
    with (tmp_path / "table.csv").open(encoding="utf-8-sig", newline="") as file:
        row, best = csv.DictReader(file, quoting=csv.QUOTE_NONNUMERIC)
    assert (row["set"], row["planner"], row["rules"]) == ("'@set", "'=1+1;\" =2", "vrptw")
    gap = row["against best known"], row["against best known margin"]
    assert gap == comparison.gap(*comparison.results) and best["cost"] == 4.5


def test_a_name_stays_text_in_latex_and_markdown():
    comparison = agents.compare(KNOWN, {"[a]\\input{x}_5% & b|--\n\n": TOGETHER})
    name = r"{[}a{]}\textbackslash{}input\{x\}\_5\% \& b\textbar{}-{}-"
    assert rf"{name} & $5.000$ & $+11.11\% \pm 141.18$ & " in comparison.to_latex()
    assert r"& b\|-- | 5.000 |" in str(comparison)
    with pytest.raises(InputError, match=r"\.csv or \.tex"):
        comparison.write("table.xlsx")
