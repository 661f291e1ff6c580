"""Orders as people and spreadsheets write them."""

from pathlib import Path

import numpy as np
import pytest

from tcvrp_env import read
from tcvrp_env.files import FileWarning, text
from tcvrp_env.problem.instance import MAX_CUSTOMERS

SAMPLES = Path(__file__).parents[3] / "shared" / "samples"
FLEET = {"capacity": 10, "speed": 30}

pytestmark = pytest.mark.filterwarnings("error::tcvrp_env.files.FileWarning")


def test_a_clean_file(instance):
    assert instance.ids == ["depot", "007", "Bäckerei Groß", "=2+2", "<b>Café</b>"]
    assert instance.demand.tolist() == [0, 4, 2.5, 3, 6]
    assert instance.early.tolist() == [420, 555, 450, 810, 0]
    assert instance.late.tolist() == [1140, 645, 780, 900, np.inf]
    assert instance.service.tolist() == [0, 10, 5, 5, 15]


def test_degrees_give_kilometres_and_speed_is_per_hour(saved):
    instance = read(saved("lat,lon,demand\n60,10,0\n60,10.02,1\n60.01,10,1\n"), **FLEET)
    kilometres, minutes = instance.legs(0, [1, 2])
    assert kilometres == pytest.approx([1.112, 1.112], abs=1e-3)
    assert minutes == pytest.approx(2 * kilometres)


def with_header(header):
    return lambda orders: header + orders[orders.index("\n") :]


def depot_last(orders):
    header, depot, *customers = orders.splitlines()
    return "\n".join([header, *customers, depot])


SAME_ORDERS = {
    "windows": lambda orders: "\ufeff" + orders.replace("\n", "\r\n"),
    "carriage returns": lambda orders: orders.replace("\n", "\r"),
    "utf-16 with tabs": lambda orders: orders.replace(",", "\t").encode("utf-16"),
    "decomposed accents": lambda orders: orders.replace("é", "e\u0301"),
    "decimal commas": lambda orders: orders.replace(",", ";").replace(".", ","),
    "title and gaps": lambda orders: "Orders, Monday\n\n" + orders.replace("\n", "\n,,,,,,\n"),
    "padding": lambda orders: orders.replace(",", " , "),
    "trailing commas": lambda orders: orders.replace("\n", ",\n"),
    "spellings": with_header(" ID ,Latitude,LNG,Qty (kg),Ready Time,due_date,Service time [min]"),
    "twelve hours": lambda orders: orders.replace("13:30", "1:30 PM").replace("07:00", "7am"),
    "other clocks": lambda orders: orders.replace("09:15", "9h15").replace("15:00", "15:00:00"),
    "service units": lambda orders: orders.replace(",10\n", ",10 min\n").replace(
        ",15\n", ",0:15\n"
    ),
    "depot last": depot_last,
    "no demand at the depot": lambda orders: orders.replace("16.3700,0", "16.3700,"),
}


@pytest.mark.parametrize("change", SAME_ORDERS.values(), ids=SAME_ORDERS)
def test_variations_give_the_same_instance(instance, orders, saved, assert_same, change):
    assert_same(read(saved(change(orders)), **FLEET), instance)


def test_a_legacy_encoding_is_read_and_named(instance, orders, saved, assert_same):
    with pytest.warns(FileWarning, match="1252"):
        assert_same(read(saved(orders.encode("cp1252")), **FLEET), instance)


def test_an_accent_far_down_a_long_file(saved):
    rows = "".join(f"order number {row},{row}.25,1,1\n" for row in range(10_000))
    instance = read(saved(f"id,x,y,demand\ndepot,0,0,0\n{rows}Łódź,1,1,1\n"), capacity=9)
    assert (instance.num_customers, instance.ids[-1]) == (10_001, "Łódź")


def test_a_window_in_one_cell_and_a_night_shift(saved):
    rows = "x,y,demand,time window\n0,0,0,22:00 - 30:00\n1,1,1,23:00–25:00\n2,2,1,\n"
    instance = read(saved(rows), **FLEET)
    assert instance.early.tolist() == [1320, 1380, 0]
    assert instance.late.tolist() == [1800, 1500, np.inf]


@pytest.mark.parametrize(
    "rows",
    [
        "id,x,y,demand,type\na,1,1,0,customer\nb,0,0,0,Depot\n",
        "id,x,y,demand,is_depot\na,1,1,0,no\nb,0,0,0,yes\n",
        "id,x,y,demand\nDepot Street Deli,1,1,2\nMain warehouse,0,0,0\n",
    ],
)
def test_ways_to_mark_the_depot(saved, rows):
    assert read(saved(rows), capacity=9).coords[0].tolist() == [0, 0]


@pytest.mark.parametrize(
    "rows, demand",
    [
        ('x,y,demand\n0,0,0\n0.5,1,"1,200"\n', 1200),
        ("x,y,demand\n0,0,0\n1,1,1.200\n", 1.2),
        ("x;y;demand\n0;0;0\n0,5;1;1,200\n", 1.2),
        ("x;y;demand\n0;0;0\n0,5;1;1.200\n", 1200),
        ("x;y;demand\n0;0;0\n1;1;1 200,5\n", 1200.5),
    ],
)
def test_other_cells_settle_what_a_mark_means(saved, rows, demand):
    assert read(saved(rows), capacity=9).demand[1] == demand


@pytest.mark.parametrize(
    "old, new, expected",
    [
        (",4,", ",,", "line 3: demand is empty"),
        ("48.2250", "", "line 3: lat is empty"),
        ("48.2250", "nan", "line 3: lat is 'nan'"),
        ("48.2250", "148.2", "line 3: '007' has latitude 148.2"),
        (",2.5,", ",2,5,", "line 4: the header has 7 columns"),
        (",10:45,10", ",10:45", "line 3: the header has 7 columns"),
        ("09:15,10:45", "23:00,01:00", "across midnight, write its end as 25:00"),
        ("09:15", "9.15", "line 3: early is '9.15'"),
        ("09:15", "09:75", "line 3: early is '09:75'"),
        ("=2+2", "007", "line 5: the id '007' is also on line 3"),
        ("=2+2", "Depot", "line 5: this is a second depot"),
        ("=2+2", '"open', "line 5: the row is not valid CSV"),
        ("<b>Café</b>", "Total", "line 6: 'Total' is no order"),
        ("depot,48.2100,16.3700,0", "a,48.2100,16.3700,1", "line 2: no row is the depot"),
        ("lon,", "lnt,", "line 1: there is a column for lat but none for lon"),
        ("late", "spätestens", "line 1: the column 'spätestens' holds times"),
        ("service", "priority", "line 1: the column 'priority' is not modelled"),
        ("demand,early", "weight,volume", "'weight' and 'volume' could both be demand"),
    ],
)
def test_faults_are_named(orders, saved, refusal, old, new, expected):
    assert expected in refusal(saved(orders.replace(old, new)), **FLEET)


@pytest.mark.parametrize(
    "content, expected",
    [
        ("x;y;demand\n0;0;0\n1;1;1,200\n", "line 3: demand is '1,200', which is ambiguous"),
        (
            "lat,lon,demand,late\n0,0,0,18.00\n1,1,1,9.30\n",
            "line 2: the time '18.00' has no clear unit",
        ),
        ("x,y,demand,late\n0,0,0,1800\n1,1,1,0930\n", "line 3: the time '0930' has no clear unit"),
        ("lat,lon,demand,late\n0,0,0,\n1,1,1,2026-05-04\n", "no clear unit"),
        ("id,demand\ndepot,0\na,1\n", "or else a matrix"),
    ],
)
def test_nothing_is_guessed(saved, refusal, content, expected):
    assert expected in refusal(saved(content), **FLEET)


def test_missing_settings_are_asked_for_together(orders, saved, refusal):
    message = refusal(saved(orders))
    assert "--capacity" in message and "km/h (--speed)" in message


def test_limits(saved, refusal, monkeypatch):
    path = saved("x,y,demand\n" + "0,0,0\n" * (MAX_CUSTOMERS + 2))
    assert "more than 20,000 customers" in refusal(path, capacity=1)
    monkeypatch.setattr(text, "MAX_FILE_MEGABYTES", 0.1)
    assert "the limit is 0.1 MB" in refusal(path, capacity=1)


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="no sample files")
def test_the_samples_are_one_instance(assert_same):
    options = {"capacity": 10, "durations": SAMPLES / "durations.csv"}
    clean = read(SAMPLES / "orders.csv", **options)
    assert_same(read(SAMPLES / "orders-from-a-spreadsheet.csv", **options), clean)
    there, back = clean.ids.index("007"), clean.ids.index("B-12")
    assert (clean.durations[there, back], clean.durations[back, there]) == (5, 15)
