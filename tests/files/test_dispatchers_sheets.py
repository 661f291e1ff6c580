"""Sheets as dispatchers have them: workbooks, dates, pickups, and a sheet of vehicles."""

import datetime as dt
import math
import re
import warnings
import zipfile

import numpy as np
import openpyxl
import pytest

from tcvrp_env import InputError, Vehicle, evaluate, read
from tcvrp_env.files import FileWarning, workbook

pytestmark = pytest.mark.filterwarnings("ignore::tcvrp_env.files.FileWarning")
VANS = {"capacity": 10, "speed": 30}
PLACES = ("52.09,5.08", "52.11,5.10", "52.12,5.12", "52.10,5.05")


def sheet(headings, *rows):
    """With ids and positions; the first row is the depot's."""
    lines = (
        f"{name},{at},{row}" for name, at, row in zip(["depot", *"abc"], PLACES, rows, strict=False)
    )
    return "\n".join([f"id,lat,lon,{headings}", *lines])


@pytest.fixture
def book(tmp_path):
    def save(*sheets, change=lambda sheet: None):
        made = openpyxl.Workbook()
        made.remove(made.active)
        for rows in sheets:
            page = made.create_sheet()
            for row in rows:
                page.append(row)
        change(page)
        made.save(tmp_path / "orders.xlsx")
        return tmp_path / "orders.xlsx"

    return save


ROWS = [
    ["Monday's orders"],
    [],
    ["id", "lat", "lon", "demand", "early", "late", "service"],
    ["depot", 48.21, 16.37, None, dt.time(7), dt.time(19)],
    [7, 48.225, 16.355, 4, dt.time(9, 15), "10:45", dt.time(0, 10)],
    ["Bäckerei Groß", 48.195, "16,34", 2.5, dt.timedelta(hours=7.5), dt.time(13), 5],
    ["=2+2", 48.2, 16.4, 3, dt.time(13, 30), dt.time(15), 5],
    ["<b>Café</b>", 48.23, 16.39, 6, None, None, 15, "a stray note"],
]


def as_typed(page):
    page["A5"].number_format, page["A7"].data_type = "000", "s"


def test_a_workbook_reads_as_its_csv_does(book, instance, assert_same):
    found = read(book([["Read me"]], ROWS, change=as_typed), **VANS)
    assert_same(found, instance)
    assert found.details == {"column 8": ("", "", "", "", "a stray note")}


def test_faults_of_another_worksheet_do_not_matter(book):
    summary = [["Sum of loads", "=SUM(Sheet1!D:D)"], ["wide"] * 300]
    assert read(book(summary, ROWS[:6]), **VANS).demand.tolist() == [0, 4, 2.5]


def test_openpyxls_warnings_are_hidden_and_the_filters_left_as_they_were(book):
    def no_date(page):  # openpyxl warns of it while it reads the rows
        page["H5"], page["H5"].number_format = 10**9, "yyyy-mm-dd"

    path = book(ROWS[:5], change=no_date)
    with warnings.catch_warnings(record=True, action="always") as caught:
        before = list(warnings.filters)
        read(path, **VANS)
        assert warnings.filters == before
    assert [each.category for each in caught] == [FileWarning]


def test_a_column_that_is_ignored_is_not_passed_on(saved):
    path = saved(sheet("demand,Margin,Phone,type", "0,,,", "1,high,555 1,pickup"))
    found = read(path, columns={"margin": "ignore", "type": "ignore"}, **VANS)
    assert (found.details, found.demand[1]) == ({"Phone": ("", "555 1")}, 1)


def test_a_merged_cell_holds_for_all_its_rows(book):
    path = book(ROWS, change=lambda page: (as_typed(page), page.merge_cells("F7:F8")))
    assert read(path, **VANS).late[3:].tolist() == [900, 900]


def test_a_workbook_that_cannot_be_read_says_why(book, saved, refusal):
    assert "the formula in A7 has no value" in refusal(book(ROWS), **VANS)
    two = book(ROWS[:6], ROWS[:5])
    assert "'Sheet', 'Sheet1': choose one with --worksheet" in refusal(two, **VANS)
    assert read(two, worksheet="sheet1", **VANS).num_customers == 1
    assert "row 6: demand is 'x'" in refusal(book([*ROWS[:5], ["b", 48.2, 16.3, "x"]]), **VANS)
    assert "no .xlsx workbook" in refusal(saved("id,x,y", "text.xlsx"))
    far = book(ROWS[:5], change=lambda page: page.cell(6, 16_000, 1))
    assert "more than 200 columns" in refusal(far, **VANS)


def test_a_workbook_past_the_limits_is_refused_before_it_is_parsed(book, refusal, monkeypatch):
    monkeypatch.setattr("openpyxl.reader.excel.ExcelReader", pytest.fail)
    with zipfile.ZipFile(path := book(ROWS), "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/padding.xml", bytes(65_000_000))
    assert "unpacked, it has 65 MB; the limit is 64 MB" in refusal(path)
    monkeypatch.setattr(workbook, "MAX_PACKED_MEGABYTES", 0.001)
    assert "the limit is 0.001 MB" in refusal(path)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("2027-01-04 ", "2027-01-05 "),
        ("2027-01-04T", "2027-01-05T"),
        ("04.01.2027 ", "05.01.2027 "),
        ("1/4/2027 ", "1/5/27 "),
        ("31/12/2026 ", "01/01/2027 "),
        ("4 Jan 2027 ", "5 January 2027 "),
    ],
)
def test_dates_carry_a_night_across_midnight(saved, first, second):
    ends = [(f"{first}22:00", f"{second}06:00"), (f"{second}01:00", f"{second}2:30 am")]
    for headings, joint in (("early,late", ","), ("window", " - ")):
        found = read(saved(sheet(headings, *map(joint.join, ends))), speed=30)
        assert (found.early.tolist(), found.late.tolist()) == ([1320, 1500], [1800, 1590])


def test_dates_in_a_workbook_and_beside_the_flag_for_the_day(book):
    at = [dt.datetime(2027, 1, 5, hour) for hour in (0, 2)]
    path = book([["id", "lat", "lon", "from", "to"], ["a", 52.1, 5.1, *at]])
    found = read(path, speed=30, depot="52.09, 5.08", day="22:00-30:00")
    assert (found.ids, found.coords[0].tolist()) == (["depot", "a"], [52.09, 5.08])
    assert (found.early.tolist(), found.late.tolist()) == ([1320, 1440], [1800, 1560])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (sheet("early", "2027-01-04 08:00", "2027-01-07 09:00"), "not those of one day or night"),
        (sheet("early", "2027-01-04 08:00", "2027-01-05 09:00", "10:00"), "'10:00' needs a date"),
        (sheet("early", "2027-01-04T08:00Z", "2027-01-04T09:00+01:00"), "several zones"),
        (sheet("early", "2027-01-04 08:00", "2027-02-04 09:00"), "not those of one day or night"),
        (sheet("shipment,type", ",", "s,from", "s,to"), "the type 'from' is not pickup or"),
        (sheet("Weight (kg),Pickup (lb)", ",", "1,2"), "pickup is in lb, but the orders in kg"),
        (sheet("Delivery date", "", "Mon", "Tue"), "has several days"),
        (sheet("Skills", "", "crane"), "'Skills' is not modelled (skills)"),
        (sheet("Lunch break", "", "30"), "(breaks)"),
        (sheet("to,To 2", ",", "9:00,"), "(second windows)"),
        (sheet("Boxes,Pallets", ",", "3,1"), "'Pallets': name it, as in --column 'Boxes=demand'"),
        (sheet("Goods", "", "12 kg"), "the load could be in 'Goods'"),
        (sheet("pickup,shipment", ",", "1,S"), "'S' has 1 pickup and 0 delivery rows"),
        (sheet("pickup,demand,shipment", ",,", "1,,S", ",2,S"), "picks up 1, but delivers 2"),
        ("id,lat,lon\nA,52,5\nB,52.1,5", "the first may be an order: give --depot"),
        ("Kunde,Breite,Länge\nA,52,5", "'Länge'; name the right ones, as in --column 'Breite"),
    ],
)  # fmt: skip
def test_a_sheet_that_leaves_a_doubt(saved, refusal, text, expected):
    assert expected in refusal(saved(text), **VANS)


@pytest.mark.parametrize("heading", ["parcels", "Boxes", "order_qty", "Number of crates"])
def test_the_only_column_that_could_be_the_load_is_used_and_named(saved, refusal, heading):
    path = saved(sheet(f"Zip,{heading},Phone,House no", "3500,,,1", "3511,3,612345678,12"))
    with pytest.warns(FileWarning, match=f"the load is taken from the column '{heading}'"):
        found = read(path, **VANS)
    assert found.demand.tolist() == [0, 3] and [*found.details] == ["Zip", "Phone", "House no"]
    assert f"unless '{heading}' is no load" in refusal(path, speed=30)


def test_without_a_load_no_capacity_is_needed(saved):
    with warnings.catch_warnings(action="error"):
        found = read(saved(sheet("service", "", "5", "5")), speed=30)
    assert evaluate(found, [[1, 2]]).feasible


def test_pickups_shipments_prizes_and_release_times(saved):
    text = sheet(
        "Weight (kg),Type,Shipment,Prize,Release,From",
        ",,,,,07:00", "4,delivery,S1,,,", "4,Pick-up,S1,,,", "2,collection,,9.5,08:30,",
    )  # fmt: skip
    found = read(saved(text), **VANS)
    assert found.shipments == ((2, 1, 4),) and not found.demand.any()
    assert (found.pickup[3], found.prize[3], found.release[3]) == (2, 9.5, 510)
    assert np.isinf(found.prize[1]) and found.load_unit == "kg"
    assert found.features == {"shipments", "pickups", "prizes", "release"}


DAY = sheet("demand,early,late", "0,05:00,23:00", "1,05:30,06:00", "1,21:00,22:00")


def test_flags_for_like_vehicles(saved):
    limits = {"max_shift": 8, "max_distance": 90, "fixed_cost": 30, "hour_cost": 21, "loading": 15}
    found = read(saved(DAY), vehicles=2, **VANS, **limits)
    assert found.fleet == (
        Vehicle(10, 2, max_duration=465, max_distance=90, fixed_cost=30, duration_cost=0.35),
    )
    assert "over max_duration 465" in evaluate(found, [[1, 2]]).violations[0]
    assert read(saved(DAY), open_routes=True, **VANS).features == {"open_routes"}
    with pytest.raises(
        InputError, match="--max-shift is in hours, but the file's times have no unit"
    ):
        read(saved("x,y,demand\n0,0,0\n1,1,1"), capacity=1, max_shift=8)


FLEET = """Vans of the week
Van;Laadvermogen;Count;Shift start;Shift end;Max shift;Cost per km;Open route;Driver
Big;1200,5;2;22:00;06:00;7:30;1,5;;Kim
In repair;800;0;;;;;;
Bike;80;;;;4;;yes;
"""


def test_a_sheet_of_vehicles(saved, book):
    options = {"fleet": saved(FLEET, "vans.csv"), "columns": {"Laadvermogen": "capacity"}}
    assert read(saved(DAY), speed=30, fixed_cost=5, **options).fleet == (
        Vehicle(1200.5, 2, "Big", 0, 0, 1320, 1800, math.inf, 450, 5, 1.5),
        Vehicle(80, 1, "Bike", 0, None, max_duration=240, fixed_cost=5),
    )
    path = book([["name", "capacity"], ["Van", 7]], ROWS[:5])
    assert read(path, speed=30, fleet=path).fleet == (Vehicle(7, name="Van"),)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("name,capacity,Break start\na,1,12:00", "(breaks)"),
        ("name,capacity,Max stops\na,1,12", "'Max stops' is not known"),
        ("name,capacity,max shift\na,1,480", "over two days"),
        ("name,capacity\na,1\nb,", "line 3: the vehicle has no capacity"),
        ("name,capacity,available\na,1,no", "vans.csv: no vehicle is available"),
        ("name,capacity,start\na,1,8", "the orders' times are like 8:30"),
    ],
)
def test_a_sheet_of_vehicles_that_leaves_a_doubt(saved, text, expected):
    with pytest.raises(InputError, match=re.escape(expected)):
        read(saved(DAY), speed=30, fleet=saved(text, "vans.csv"))


def test_solomons_table_alone_and_lkh_3s_files(saved):
    table = "CUST NO.  XCOORD.  YCOORD.  DEMAND  READY TIME  DUE DATE  SERVICE TIME\n\n"
    found = read(saved(f"{table}1 0 0 0 0 99 0\n2 1 1 3 5 9 2\n", "t.txt"), capacity=5)
    assert (found.demand[1], found.late.tolist()) == (3, [99, 9])
    keys = "TYPE : CVRPTW\nDIMENSION : 2\nCAPACITY : 5\nSCALE : 10\nEDGE_WEIGHT_TYPE : FLOOR_2D\n"
    rows = "NODE_COORD_SECTION\n1 0 0\n2 1 1\nDEMAND_SECTION\n1 0\n2 1\n"
    path = saved(f"{keys}{rows}TIME_WINDOW_SECTION\n1 0 99\n2 0 9\n", "t.vrptw")
    assert read(path).legs(0, 1)[0] == 1.4 < read(path, rounding="exact").legs(0, 1)[0]


@pytest.mark.parametrize(
    ("window", "hours"),
    [
        ("1:00-3:00 PM", [13, 15]),
        ("11-1pm", [11, 13]),
        ("9 - 11 am", [9, 11]),
        ("12-2 PM", [12, 14]),
    ],
)
def test_a_half_of_the_day_holds_for_both_ends_of_a_window(saved, window, hours):
    found = read(saved(sheet("window", "7:00-19:00", window)), speed=30)
    assert [found.early[1] / 60, found.late[1] / 60] == hours


def test_types_of_stop_are_read_or_named_and_reach_the_driver(saved):
    text = sheet("demand,type", "0,", "1,Collect", "2,Return", "3,Urgent")
    with pytest.warns(FileWarning, match="planned as deliveries: 'Urgent'"):
        found = read(saved(text), **VANS)
    assert (found.pickup.tolist(), found.demand.tolist()) == ([0, 1, 2, 0], [0, 0, 0, 3])
    assert found.details["type"] == ("", "Collect", "Return", "Urgent")
    both = read(saved(sheet("demand,type,shipment", "0,,", "4,D,s", "4,P,s")), **VANS)
    assert both.shipments[0] == (2, 1, 4)


def test_a_shop_called_depot_stays_an_order(saved, refusal):
    bare = "id,customer,lat,lon\n1,Baker,52.1,5.1\n2,Office Depot,52.2,5.2\n"
    assert "no row is the depot" in refusal(saved(bare), speed=30)
    weighed = "id,customer,lat,lon,demand\n1,Baker,52.1,5.1,1\n2,Office Depot,52.2,5.2,0\n"
    for text in (bare, weighed):
        assert read(saved(text), depot="52,5", **VANS).ids == ["depot", "1", "2"]


@pytest.mark.parametrize(
    ("columns", "cells", "expected"),
    [
        ("Shift", "13:00-17:00", None),
        ("Start time,End time", "1 PM,5 PM", None),
        ("Hours", "13:00-17:00", "'Hours' is not known"),
        ("Max volume", "12 m", "'Max volume' is not known"),
        ("Start location", "Amersfoort", "depots for single vehicles"),
        ("Max distance (m)", "5000", "max_distance is in m, but the orders in km"),
    ],
)
def test_no_limit_in_a_sheet_of_vehicles_is_passed_over(saved, refusal, columns, cells, expected):
    orders = saved(sheet("Weight (kg),window", "0,7:00-19:00", "1,"))
    rows = f"name,capacity,available,{columns}\nred,9,no,{cells}\nblue,9,,{cells}"
    options = {"fleet": saved(rows, "fleet.csv"), "speed": 30}
    if expected:
        assert expected in refusal(orders, **options)
    else:
        assert read(orders, **options).fleet == (Vehicle(9, name="blue", early=780, late=1020),)
        options["fleet"] = saved(rows.replace("capacity", "capacity (lb)"), "fleet.csv")
        assert "capacity is in lb, but the orders in kg" in refusal(orders, **options)
