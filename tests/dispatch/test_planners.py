"""Whole days by `run_day`, and real waves by `dispatch_wave` and its command."""

import json
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import agents
from agents.cli import app
from agents.dispatch import playing
from agents.dispatch.routing import latest_departure, plan_wave, wave_value
from agents.planning.budget import Budget
from tcvrp_env import InputError, Instance, read
from tcvrp_env.dispatch import City, Day
from tcvrp_env.dispatch.real import real_wave
from tcvrp_env.dispatch.wave import planning_rng

ORDERS = Path(__file__).parents[2] / "examples/orders.csv"
FLAGS = ["--capacity", "50", "--speed", "30", "--iterations", "500"]


def open_orders(line, early, late, x):
    return line.replace(
        coords=[[0, 0], *([each, 0] for each in x)], early=[360, *early], late=[780, *late]
    )


def test_the_planners_rank_as_they_should(town):
    city = City(town, orders_per_wave=30)
    costs = {
        method: sum(agents.run_day(city, s, method=method, iterations=3000).cost for s in range(3))
        for method in ("hindsight", "policy", "greedy", "lazy")
    }
    assert sorted(costs, key=costs.get) == [*costs]


def test_scenarios_beat_greedy(town):
    city = City(town, orders_per_wave=20)
    scenarios, greedy = (
        sum(agents.run_day(city, seed, method=method, iterations=n).cost for seed in range(2))
        for method, n in (("scenarios", 15_000), ("greedy", 3000))
    )
    assert scenarios < greedy


@pytest.mark.parametrize("method", playing.METHODS)
def test_a_day_repeats_and_serves_the_same_orders(city, method):
    first, again = (agents.run_day(city, 9, method=method, iterations=300) for _ in range(2))
    assert first.waves == again.waves
    assert first.cost == sum(first.costs)
    greedy = agents.run_day(city, 9, method="greedy", iterations=0)
    assert (first.orders == greedy.orders).all()


@pytest.mark.parametrize("method", ["policy", "scenarios", "hindsight"])
def test_only_hindsight_sees_the_future(town, method, monkeypatch):
    """The days part after their third wave has arrived."""
    city, draw, days = City(town, orders_per_wave=25), City.draw, []
    for shift in (0, 1):

        def parted(self, rng, departure, waves=1, shift=shift):
            if rng.bit_generator.seed_seq.entropy == 77 and departure > city.departures[2]:
                rng.random(shift)
            return draw(self, rng, departure, waves)

        monkeypatch.setattr(City, "draw", parted)
        days.append(agents.run_day(city, 77, method=method, iterations=600))
    assert (days[0].waves[:3] == days[1].waves[:3]) == (method != "hindsight")
    assert any(days[0].waves[:3])
    assert days[0].waves[3:] != days[1].waves[3:]


@pytest.mark.parametrize("seed", range(4))
def test_no_sampled_future_is_the_days_own(town, seed):
    day = Day(town, seed)
    sampled = day.wave.sample_future(planning_rng(), 3)["place"][:8].tolist()
    whole = agents.run_day(town, seed, method="lazy", iterations=0).orders["place"].tolist()
    assert all(whole[first : first + 8] != sampled for first in range(len(whole)))


def test_an_order_rides_along_if_its_price_pays_the_detour(line):
    wave = real_wave(open_orders(line, [480, 480], [520, 700], [10, 14]), line, now=480)
    assert wave.must_leave.tolist() == [True, False]
    for price, routes, value in ((7.9, [[1]], 27.9), (8.1, [[1, 2]], 28)):
        prices = np.array([0, price])
        planned = plan_wave(wave, prices, Budget.of(None, 200))
        assert [sorted(route) for route in planned] == routes
        assert wave_value(wave, prices, planned) == pytest.approx(value)


def test_a_route_that_could_leave_later_waits_whole(line):
    orders = open_orders(line, [480, 480], [520, 700], [-10, 14]).replace(capacity=1)
    wave = real_wave(orders, line, now=480)
    assert latest_departure(wave, [2]) == 700 - 14
    assert plan_wave(wave, np.array([0, 1e4]), Budget.of(None, 200)) == [[1]]
    assert sorted(plan_wave(wave, np.array([0, np.inf]), Budget.of(None, 200))) == [[1], [2]]


def test_a_real_wave_sorts_its_orders_into_leaving_waiting_and_too_late(line):
    orders = Instance(
        [[0, 0], [10, 0], [-30, 0], [15, 0]],
        demand=1,
        early=[360, 480, 600, 400],
        late=[780, 560, 750, 500],
        capacity=3,
        clock_times=True,
    )
    decision = agents.dispatch_wave(orders, line, now=500, iterations=100)
    assert (decision.plan.routes, decision.waiting, decision.plan.missing) == ([[1]], [2], [3])
    assert decision.plan.schedule[0][0].departure >= 500
    assert decision.next_departure == 560
    last = agents.dispatch_wave(orders, line, now=600, iterations=100)
    assert (last.plan.routes, last.waiting, last.next_departure) == ([[2]], [], np.inf)


@pytest.mark.parametrize("method", ["policy", "scenarios"])
def test_a_real_wave_drives_on_its_own_matrix(method):
    city = read(ORDERS, capacity=50, speed=30)
    orders = read(ORDERS, capacity=50, durations=ORDERS.with_name("durations.csv"))
    decision = agents.dispatch_wave(orders, city, now=660, method=method, iterations=1500)
    assert not decision.plan.violations
    assert decision.plan.routes
    assert decision.waiting


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda city: agents.run_day(city, method="clever"), "unknown method"),
        (lambda city: agents.run_day(city, agent="dispatch", method="lazy"), "uses no agent"),
        (lambda city: agents.run_day(city, agent="vrptw"), "not trained on Dispatch-v0"),
        (lambda city: agents.run_day(city, agent=agents.load("soft")), "trained on Dispatch-v0"),
        (lambda city: agents.run_day(city, seed=-1), "seed must be"),
        (lambda city: agents.solve(city, agent="dispatch"), "plans waves"),
        (lambda city: agents.solve(city, agent=agents.load("dispatch")), "plans waves"),
        (lambda city: agents.dispatch_wave(city, city, 480, method="hindsight"), "later orders"),
        (lambda city: agents.dispatch_wave(city, city, 2000), "has closed"),
        (lambda city: agents.dispatch_wave(city, city, 120), "write 2 pm as 14:00"),
        (
            lambda city: agents.dispatch_wave(city, city.replace(coords=city.coords + 99), 480),
            "far",
        ),
        (lambda city: agents.run_day(City(city, 10, 1000)), "give fewer orders_per_wave"),
        (lambda city: agents.compare(2, {}, env="Dispatch-v0"), "played by agents.run_day"),
        (lambda city: agents.load("dispatch").predict(({}, {})), "expected an observation"),
        (lambda city: agents.dispatch_wave(city.replace(clock_times=False), city, 480), "only one"),
    ],
)
def test_refusals(line, call, message):
    with pytest.raises(InputError, match=message):
        call(line)


def test_the_command_writes_the_wave_and_says_who_waits(tmp_path):
    out = tmp_path / "wave.json"
    words = ["dispatch", str(ORDERS), "--city", str(ORDERS), "--now", "11:00", "--out", str(out)]
    result = CliRunner().invoke(app, [*words, *FLAGS])
    plan = json.loads(out.read_text())
    waiting = [each for each in plan["unserved_reasons"].values() if "may wait" in each]
    assert f"Waiting for the next wave, at 12:00: {len(waiting)}." in result.output
    assert 0 < len(waiting) < 40
    assert result.exit_code == (len(waiting) < len(plan["unserved"]))


def test_the_command_shows_every_order_that_is_lost_and_the_next_wave_exactly():
    words = ["dispatch", str(ORDERS), "--city", str(ORDERS), "--now", "12:00", "--interval", "7.5"]
    result = CliRunner().invoke(app, [*words, *FLAGS])
    lost = result.output.count("its window closes at")
    assert f"Cannot be served any more: {lost}." in result.output
    assert "at 12:07:30" in result.output
    assert result.exit_code == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [(["--now", "600"], "clock time"), (["--now", "10:00", "--out", "{city}"], "past.csv")],
)
def test_the_commands_refusals(tmp_path, words, message):
    (city := tmp_path / "past.csv").write_bytes(ORDERS.read_bytes())
    words = [word.format(city=city) for word in words]
    result = CliRunner().invoke(app, ["dispatch", str(ORDERS), "--city", str(city), *words, *FLAGS])
    assert isinstance(result.exception, InputError)
    assert message in str(result.exception)
    assert city.read_bytes() == ORDERS.read_bytes()
