"""Plans out in each format, and plans in from any solver."""

import csv
import json
import os
import re
import stat

import pytest

from tcvrp_env import InputError, Instance, Rules, evaluate, read_plan, write_plan
from tcvrp_env.files import read_plan_settings
from tcvrp_env.files.atomic import write_atomically
from tcvrp_env.files.unserved import unserved_reasons


@pytest.fixture
def written(instance, tmp_path):
    """The text of a plan that leaves <b>Café</b> out, in the format of a suffix."""

    def write(suffix):
        write_plan(evaluate(instance, [[2, 1], [3]]), tmp_path / f"plan{suffix}")
        return (tmp_path / f"plan{suffix}").read_text(encoding="utf-8-sig")

    return write


def test_json(instance, written):
    document = json.loads(written(".json"))
    assert document["routes"] == [["Bäckerei Groß", "007"], ["=2+2"]]
    assert (document["unserved"], document["feasible"]) == (["<b>Café</b>"], False)
    assert (document["rules"], document["rounding"]) == ("vrptw", "exact")
    assert document["cost"] == evaluate(instance, [[2, 1], [3]]).cost
    assert document["schedule"][0][2]["start"] == "09:15"


def test_json_records_changed_rules_and_has_no_infinity(instance, tmp_path):
    rules, path = Rules.of("soft-wait", late_penalty=3), tmp_path / "plan.json"
    write_plan(evaluate(instance.replace(rounding="dimacs"), [[1, 2, 3, 4]], rules), path)
    assert json.loads(path.read_text(encoding="utf-8"))["cost"] is None
    assert read_plan_settings(path) == (rules, "dimacs")


def test_the_schedule_has_clock_times_loads_and_no_formulas(written):
    rows = list(csv.DictReader(written(".csv").splitlines()))
    assert [row["id"] for row in rows[:4]] == ["depot", "Bäckerei Groß", "007", "depot"]
    assert [row["load"] for row in rows[:4]] == ["6.5", "4", "0", "0"]
    assert (rows[2]["start"], rows[2]["departure"]) == ("09:15", "09:25")
    assert rows[5]["id"] == "'=2+2"
    assert (rows[-1]["id"], rows[-1]["note"][:9]) == ("<b>Café</b>", "unserved:")


def test_geojson_puts_longitude_first(written):
    features = json.loads(written(".geojson"))["features"]
    assert features[1]["geometry"]["coordinates"][:2] == [[16.37, 48.21], [16.34, 48.195]]
    assert features[-1]["properties"]["kind"] == "unserved"


def test_the_report_is_self_contained_and_keeps_text_as_text(written):
    page = written(".html")
    assert "&lt;b&gt;Café&lt;/b&gt;" in page and "<b>" not in page
    assert page.count("src=") == page.count('src="data:') == 1
    assert set(re.findall(r'href="(#|https://[^/]*)', page)) == {"#", "https://www.google.com"}
    assert "<script" not in page


def test_each_unserved_customer_has_its_reason():
    instance = Instance(
        coords=[(0, 0), (1, 0), (10, 0), (20, 0), (2, 0), (3, 0)],
        demand=[0, 11, 1, 1, 6, 6],
        late=[35, 99, 8, 99, 99, 99],
        capacity=10,
        vehicles=1,
    )
    assert unserved_reasons(evaluate(instance, [[4]])) == {
        "1": "a trip for it alone carries 11, over capacity 10",
        "2": "its window closes at 8, and a direct trip arrives at 10",
        "3": "the day ends at 35, and a direct trip is back at 40",
        "5": "the day is 2 over the fleet's capacity",
    }


@pytest.mark.parametrize("name, expected", [("p.xlsx", "must end in"), ("p.geojson", "latitude")])
def test_a_name_that_cannot_be_written(tmp_path, name, expected):
    with pytest.raises(InputError, match=expected):
        write_plan(evaluate(Instance([(0, 0), (1, 1)], capacity=1), [[1]]), tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "name, text",
    [
        ("p.json", '[["depot", "=2+2", "007", "depot"], []]'),
        ("p.sol", "Route #1: 3 1\r\nRoute #2:\r\nCost: 12\r\nTime 0.1\r\n"),
        ("p.csv", "Vehicle;Stop;ID\nvan;2;007\nvan;1;=2+2\n"),
    ],
)
def test_plans_from_other_solvers(instance, saved, name, text):
    assert read_plan(saved(text, name), instance) == [[3, 1]]


@pytest.mark.parametrize(
    "name, text, expected",
    [
        ("p.json", '{"routes": [[7]]}', "no customer '7'"),
        ("p.json", '{"routes": [["depot", "007"]]}', "'depot' is the depot"),
        ("p.json", '{"routes": ["007"]}', "must be lists of ids"),
        ("p.json", '{"format_version": 2, "routes": []}', "format_version is 2"),
        ("p.json", '{"routes":\n[', "line 2: it is not valid JSON"),
        ("p.sol", "Route #1: 1\nRoute #2: 5\n", "line 2: the instance has no customer '5'"),
        ("p.sol", "Route #1: 1\n2 3\n", "line 2: expected a line like"),
        ("p.csv", "vehicle,id\n1,007\n,=2+2\n", "line 3: '=2+2' has no vehicle"),
    ],
)
def test_faults_in_a_plan_are_named(instance, saved, refusal, name, text, expected):
    assert expected in refusal(saved(text, name), instance, reader=read_plan)


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "new" / "plan.json"
    write_atomically(path, "old")

    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match=r"plan\.json"):
        write_atomically(path, b"new")
    assert (list(path.parent.iterdir()), path.read_text()) == ([path], "old")


def test_written_files_have_ordinary_permissions(tmp_path):
    write_atomically(tmp_path / "ours", "")
    (tmp_path / "ordinary").touch()
    assert len({stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}) == 1


def test_a_file_that_is_replaced_keeps_its_mode(tmp_path):
    (path := tmp_path / "private").touch(0o600)
    write_atomically(path, "new")
    assert (stat.S_IMODE(path.stat().st_mode), path.read_text()) == (0o600, "new")


@pytest.mark.parametrize("suffix", [".json", ".csv", ".sol"])
def test_any_id_given_in_python_reads_back_and_stays_text(tmp_path, suffix):
    ids = ["depot", "Cafe\u0301", "\n=1", "=1", "a\r\n=2", " b", "c ", "", "d\0", "\udc80e", "\t@x"]
    instance = Instance([(0, 0)] * len(ids), capacity=1, ids=ids)
    routes, path = [list(range(1, len(ids)))], tmp_path / f"plan{suffix}"
    write_plan(evaluate(instance, routes), path)
    assert read_plan(path, instance) == routes
    assert not re.search(r'(^|[\n"])\s*[=@]', path.read_text("utf-8")) or suffix == ".json"


def test_ids_that_a_sheet_cannot_tell_apart_are_kept_apart(tmp_path):
    instance = Instance([(0, 0)] * 3, capacity=1, ids=["depot", "é", "e\u0301"])
    write_plan(plan := evaluate(instance, [[2, 1]]), tmp_path / "plan.json")
    assert read_plan(tmp_path / "plan.json", instance) == [[2, 1]]
    with pytest.raises(InputError, match="look alike"):
        write_plan(plan, tmp_path / "plan.csv")
