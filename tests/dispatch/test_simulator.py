"""Cities, waves and days, without any solver."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tcvrp_env import InputError, Instance, evaluate, read
from tcvrp_env.dispatch import City, Day
from tcvrp_env.dispatch.company import closeness, proximities
from tcvrp_env.dispatch.observation import observe
from tcvrp_env.generators.cities import random_city

FINAL = Path(__file__).parents[3] / "shared/reference/dispatch-final.csv"
COMPETITION = os.environ.get("ORTEC_REPOSITORY")  # a checkout of euro-neurips-vrp-2022-quickstart


def alone(wave, rows):
    return [[number] for number in wave.orders["number"][rows].tolist()]


def is_legal_alone(city, order, departure):
    instance = city.instance
    trip = Instance(
        None,
        [0, order["demand"]],
        [departure, order["early"]],
        [max(instance.late[0], departure), order["late"]],
        [0, order["service"]],
        capacity=instance.capacity,
        durations=city.times(*np.ix_(*[[0, order["place"]]] * 2)),
    )
    return evaluate(trip, [[1]]).feasible


@pytest.mark.skipif(not (COMPETITION and FINAL.exists()), reason="needs the competition's files")
def test_the_winners_routes_replay_to_its_costs():
    rows = list(csv.DictReader(FINAL.read_text().splitlines()))
    assert len(rows) == 100
    for row in rows:
        log = Path(COMPETITION, f"results/Kleopatra/run_dynamic_{row['run']}.out").read_text()
        day = Day(read(Path(COMPETITION, "instances/final", row["file"])), int(row["seed"]))
        for routes in json.loads(log.partition("Solution:")[2]).values():
            day.dispatch(routes)
        assert day.is_over
        assert day.cost == int(row["kleopatra"])


def test_waves_run_from_the_first_opening_to_the_last(line):
    assert City(line).departures.tolist() == [480, 540, 600]
    assert City(line, interval=45).departures.tolist() == [450, 495, 540, 585]


def test_orders_follow_the_seed_as_the_competition_draws_them(town):
    day, rng = Day(town, 7), np.random.default_rng(7)
    place, window, demand, service = (
        rng.integers(town.num_customers, size=100) + 1 for _ in "1234"
    )
    drawn = [
        {"place": p, "early": town.early[w], "late": town.late[w]}
        | {"demand": town.demand[d], "service": town.service[s]}
        for p, w, d, s in zip(place, window, demand, service, strict=True)
    ]
    kept = [each for each in drawn if is_legal_alone(day.city, each, day.wave.departure)]
    assert kept == [{name: order[name] for name in drawn[0]} for order in day.orders]
    assert day.orders["number"].tolist() == [*range(1, len(kept) + 1)]


def test_an_order_must_leave_if_the_next_wave_would_be_too_late(city):
    day, seen = Day(city, 1), set()
    while len((wave := day.wave).departures) > 1:
        could_wait = [is_legal_alone(city, each, wave.next_departure) for each in wave.orders]
        assert (~wave.must_leave).tolist() == could_wait
        seen.update(could_wait)
        day.dispatch(alone(wave, wave.must_leave))
    assert seen == {True, False}
    assert wave.must_leave.all()


def test_the_cost_is_driving_time(line):
    day = Day(City(line.replace(speed=2), orders_per_wave=4), 0)
    while not day.is_over:
        day.dispatch(alone(day.wave, slice(None)))
    assert day.cost == 10 * day.orders["place"].sum() > 0
    with pytest.raises(InputError, match="over"):
        day.dispatch([])


def test_a_wave_that_breaks_a_rule_changes_nothing(city):
    day = Day(city, 1)
    while not day.wave.must_leave.any():
        day.dispatch([])
    wave, before = day.wave, len(day.waves)
    due = alone(wave, wave.must_leave)
    wrong = {
        "must leave": due[1:],
        "not open": [*due, [9999]],
        "visited 2 times": [*due, due[0]],
        "breaks the rules": [wave.orders["number"][::-1].tolist()],
    }
    for message, routes in wrong.items():
        with pytest.raises(InputError, match=message):
            day.dispatch(routes)
    assert day.wave is wave
    assert len(day.waves) == before


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"pickup": 1}, {}, "has pickups"),
        ({"clock_times": False}, {}, "too late for every customer: give an interval"),
        ({}, {"interval": 0.1}, "give a longer interval"),
        ({}, {"interval": -1}, "interval must be"),
        ({}, {"orders_per_wave": 0}, "orders_per_wave must be"),
        ({"durations": np.full((3, 3), np.inf)}, {}, "too late for every customer"),
    ],
)
def test_a_city_that_cannot_have_waves_is_refused(line, changes, options, message):
    with pytest.raises(InputError, match=message):
        City(line.replace(**changes), **options)


def test_places_without_a_road_get_no_orders(line):
    times = [[0, 10, np.inf], [10, 0, np.inf], [20, 10, 0]]
    day = Day(City(line.replace(durations=times), orders_per_wave=20))
    assert set(day.orders["place"]) == {1}
    assert all(np.isfinite(values).all() for values in observe(day.wave).values())


def test_closeness_by_hand(line):
    wave = Day(City(line, orders_per_wave=40)).wave
    early, late = (wave.orders[wave.orders["early"] == time] for time in (480, 600))
    one, other = early[early["place"] == 1][:1], late[late["place"] == 2][:1]
    legs = np.array([[10.0]])
    # Even served at 09:30, the first is done and driven from by 09:45: a wait of 15 minutes.
    assert proximities(one, other, legs, legs, 480).item() == 10 + 1.5
    assert proximities(one, other, legs, legs, 600).item() == np.inf
    means = closeness(np.array([[3.0, np.inf, 1.0]]), np.array([5.0]))
    assert means[0, :3].tolist() == [1, 2, (1 + 3 + 5 + 5) / 4]


def test_generated_cities_are_like_roads():
    cities = [random_city(np.random.default_rng(seed)) for seed in range(8)]
    for each in cities:
        times = each.durations
        assert (times != times.T).any()
        assert (times[:40, :40] <= (times[:40, :, None] + times[:, :40]).min(axis=1)).all()
        assert len(Day(each).orders) > 50
    ways = [each.durations[0, 1:].mean() for each in cities]
    assert max(ways) > 1.5 * min(ways)


def test_the_simulator_imports_no_solver():
    code = (
        "import sys, numpy, tcvrp_env.dispatch.sources as s, tcvrp_env.dispatch.observation;"
        "tcvrp_env.dispatch.Day(s.Cities.of().draw(numpy.random.default_rng(0)));"
        "sys.exit(bool({'agents', 'torch', 'pyvrp'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
