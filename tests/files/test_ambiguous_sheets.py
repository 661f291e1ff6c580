"""A sheet that can be read in two ways is refused, and the flag that is named settles it."""

import io

import gymnasium as gym
import numpy as np
import pytest

from tcvrp_env import InputError, evaluate, read
from tcvrp_env.files import read_folder

FLEET = {"capacity": 10, "speed": 30}
MATRIX = ",depot,a\ndepot,0,600\na,720,0\n"

pytestmark = pytest.mark.filterwarnings("error::tcvrp_env.files.FileWarning")


def sheet(headings, depot, customer):
    return f"id,lat,lon,demand,{headings}\ndepot,45,9,0,{depot}\na,45.04,9,1,{customer}\n"


def times(instance):
    return [instance.early.tolist(), instance.late.tolist(), instance.service.tolist()]


DAY = [[420, 570], [1140, 660], [0, 12]]  # 07:00-19:00, and 12 minutes within 09:30-11:00
IN_UNITS = {
    "seconds": ("25200,68400,0", "34200,39600,720"),
    "minutes": ("420,1140,0", "570,660,12"),
    "hours": ("7,19,0", "9.5,11,12"),
    "hhmm": ("700,19.00,0", "0930,1100,12"),
}


@pytest.mark.parametrize("unit", IN_UNITS)
def test_plain_times_on_a_map_need_a_unit(saved, refusal, tmp_path, unit):
    path = saved(sheet("open,close,service", *IN_UNITS[unit]))
    assert "--time-unit" in refusal(path, **FLEET)
    [instance] = read_folder(tmp_path, time_unit=unit, **FLEET)
    assert (times(instance), instance.clock_times) == (DAY, unit != "minutes")
    env = gym.make("VRPTW-v0", instances=tmp_path, time_unit=unit, **FLEET)
    env.reset(seed=0)
    assert times(env.instance) == DAY
    stated = saved(sheet(f"open ({unit}),close,service", *IN_UNITS[unit]))
    assert times(read(stated, **FLEET)) == DAY


@pytest.mark.parametrize(
    "columns, flag, options",
    [
        (("early (s),late,service", "25200,68400,0", "34200,39600,12"), "--service-unit",
         {"service_unit": "minutes"}),
        (("early (h),late,service", "7,19,0", "9.5,11,0.2"), "--service-unit",
         {"service_unit": "hours"}),
        (("early (h),late,service", "7.00,19.00,0", "9.30,11.00,12"), "--time-unit",
         {"time_unit": "hhmm"}),
        (("early,late,service", ",,0", "9:30,11:00,12"), "--day", {"day": "07:00-19:00"}),
        (("twBegin,tw_finish,service", "420,1140,0", "570,660,12"), "--column 'twBegin=FIELD'",
         {"columns": {"TWbegin": "early", "tw_finish": "late"}, "time_unit": "minutes"}),
        (("od,do,service", "420,1140,0", "570,660,12"), "--column 'od=FIELD'",
         {"columns": {"od": "early", "do": "late"}, "time_unit": "minutes"}),
        (("Lieferung,service", "7:00-19:00,0", "9:30-11:00,12"), "--column 'Lieferung=FIELD'",
         {"columns": {"Lieferung": "window"}}),
        (("window,mins_at_door", "7:00-19:00,", "9:30-11:00,12"), "--column 'mins_at_door=FIELD'",
         {"columns": {"mins_at_door": "service"}}),
        (("window,service,open 2", "7:00-19:00,0,", "9:30-11:00,12,15:00"), "'open 2=ignore'",
         {"columns": {"open 2": "ignore"}}),
        (("window,service,sent", "7:00-19:00,0,", "9:30-11:00,12,2026-05-04T08:00Z"),
         "'sent=ignore'", {"columns": {"sent": "ignore"}}),
        (("window,service,skills", "7:00-19:00,0,", "9:30-11:00,12,gas"), "'skills=ignore'",
         {"columns": {"skills": "ignore"}}),
    ],
)  # fmt: skip
def test_the_flag_that_is_named_settles_the_times(saved, refusal, columns, flag, options):
    path = saved(sheet(*columns))
    assert flag in refusal(path, **FLEET)
    assert times(read(path, **FLEET, **options)) == DAY


def test_headings_in_different_units_are_converted_even_on_a_plane(saved):
    rows = "x,y,demand,early (h),late (h),service (s)\n0,0,0,7,19,0\n1,1,1,9.5,11,720\n"
    assert times(read(saved(rows), **FLEET)) == DAY
    alike = read(saved(rows.replace("(s)", "(h)")), capacity=1)
    assert times(alike) == [[7, 9.5], [19, 11], [0, 720]]


def test_other_columns_of_numbers_and_notes_are_only_named(saved):
    rows = sheet("house,postcode,note,order date", "1,20121,,", "12,20900,ring at 9:00,2026-05-04")
    with pytest.warns(UserWarning, match="'house', 'postcode', 'note', 'order date'"):
        assert read(saved(rows), **FLEET).late.tolist() == [np.inf] * 2


@pytest.mark.parametrize(
    "columns",
    [("early (s),late", "25200,68400", "34200,39600"), ("window", "7:00-19:00", "9:30-11:00")],
    ids=["beside windows in seconds", "slower than walking"],
)
def test_travel_times_that_may_be_seconds(saved, refusal, columns):
    path, options = saved(sheet(*columns)), {"capacity": 1, "durations": saved(MATRIX, "m.csv")}
    assert "--durations-unit" in refusal(path, **options)
    assert read(path, durations_unit="seconds", **options).durations.tolist() == [[0, 10], [12, 0]]


def test_an_osrm_reply_is_in_minutes_so_plain_times_need_a_unit(saved, refusal):
    reply = saved('{"durations": [[0, 600], [720, 0]]}', "t.json")
    path = saved("id,demand,late\ndepot,0,68400\na,1,39600\n")
    assert "--time-unit" in refusal(path, capacity=1, durations=reply)


@pytest.mark.parametrize(
    "coordinates, leg", [("lon-lat", 11.1195), ("lat-lon", 10.9776), ("plane", 0.1)]
)
def test_x_and_y_that_could_be_degrees(saved, refusal, coordinates, leg):
    path = saved("x,y,demand\n9.17,45.41,0\n9.17,45.51,1\n")
    assert "--coordinates" in refusal(path, **FLEET)
    instance = read(path, coordinates=coordinates, **FLEET)
    assert instance.legs(0, 1)[0] == pytest.approx(leg, abs=1e-3)


@pytest.mark.parametrize("side", [1, 10, 100])
def test_places_spread_over_a_square_are_not_taken_for_degrees(saved, side):
    coords = np.random.default_rng(0).uniform(0, side, (10, 2))
    path = saved("x,y,demand\n" + "".join(f"{x},{y},0\n" for x, y in coords))
    assert not read(path, capacity=1).geographic


def test_places_far_from_the_rest_are_named(saved, refusal):
    rows = "id,lat,lon,demand\ndepot,45,9,0\np,45.1,9,1\nq,9.1,45.1,1\nr,0,0,1\ns,45,9.2,1\n"
    message = refusal(saved(rows), **FLEET)
    assert "line 4" in message and "--far-places" in message
    assert [label for label in "pqr" if f"'{label}' (" in message] == ["q", "r"]
    assert read(saved(rows), far_places=True, **FLEET).num_customers == 4
    assert "'depot' (" in refusal(saved(sheet("n", "", "").replace("45,9", "9,45") + "b,45,9,1,"))


def test_a_whole_country_is_not_far(saved):
    rows = "lat,lon,demand\n45.5,9.2,0\n41.9,12.5,1\n38.1,13.4,1\n45.1,7.7,1\n40.9,14.3,1\n"
    assert read(saved(rows), **FLEET).num_customers == 4


@pytest.mark.parametrize(
    "options, expected",
    [
        ({"columns": {"Boxes": "demand"}}, "no column 'Boxes' among 'id', 'lat'"),
        ({"columns": {"late": "erly"}}, "did you mean 'early'"),
        ({"day": "20:00-06:00"}, "22:00-30:00 for a night"),
        ({"time_unit": "hour"}, "did you mean 'hours'"),
        ({"durations_unit": "seconds"}, "is for --durations"),
        ({"coordinates": "plane"}, "there are none"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(orders, saved, options, expected):
    with pytest.raises(InputError, match=expected):
        read(saved(orders), **FLEET, **options)


def arrays():
    np.savez(archive := io.BytesIO(), coords=np.zeros((3, 2)))
    return archive.getvalue()


@pytest.mark.parametrize(
    "name, content",
    [
        ("vroom.json", '{\n"vehicles": [{"id": 1}],\n"jobs": [{"id": 1, "location": [9, 45]}]\n}'),
        ("p01", "2 1 2 1\n0 80\n1 30 50 0 7 1 1 1\n2 40 40 0 9 1 1 1\n3 20 20 0 0 0 0\n"),
        ("set.npz", arrays()),
        ("letter.txt", "Dear all,\nthe orders follow tomorrow.\n"),
    ],
    ids=lambda value: value[:8],
)
def test_another_format_is_named_as_such(saved, refusal, name, content):
    message = refusal(saved(content, name), **FLEET)
    assert "not one that tcvrp reads" in message and "VRPLIB" in message


@pytest.mark.parametrize("deadline, unit", [(25500, "seconds"), (705, "hhmm"), (7.1, "hours")])
def test_a_deadline_that_cannot_be_met_is_missed_in_any_unit(saved, deadline, unit):
    """The drive takes 9 minutes from 07:00."""
    instance = read(saved(sheet("late", "", deadline)), day="07:00", time_unit=unit, **FLEET)
    assert not evaluate(instance, [[1]]).feasible
    assert evaluate(instance.replace(speed=1), [[1]]).feasible
