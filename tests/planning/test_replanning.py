"""`agents.replan` and `tcvrp replan`."""

import json
import math
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from random_cases import random_rules, random_variant
from typer.testing import CliRunner

import agents
import tcvrp_env
from agents.cli import app
from agents.cli.inputs import time_of
from tcvrp_env import InputError, Instance, Rules, evaluate, write_plan
from tcvrp_env.files import judge_plan
from tcvrp_env.files.formatting import changes
from tcvrp_env.files.unserved import unserved_reasons

V1 = Path(__file__).parents[1] / "stored/v1/plans"
# Along one road: the van is at a from 10 to 15, at b from 25 to 30, at c from 40 to 45, home at 75.
ORDERS = {"depot": (0, 0), "a": (10, 0), "b": (20, 0), "c": (30, 0)}


def day(vehicles=1, capacity=10, more=(), without=(), **columns):
    places = {name: xy for name, xy in (ORDERS | dict(more)).items() if name not in without}
    given = {"demand": dict.fromkeys("abc", 2), "late": {"depot": 300}}
    for name, values in columns.items():
        given[name] = given.get(name, {}) | values if name != "shipments" else values
    rows = [(*map([*places].index, ends), n) for *ends, n in given.pop("shipments", ())]
    defaults = {"late": math.inf}
    arrays = {k: [v.get(name, defaults.get(k, 0)) for name in places] for k, v in given.items()}
    fleet = {"capacity": capacity, "vehicles": vehicles}
    return Instance([*places.values()], ids=[*places], service=5, shipments=rows, **arrays, **fleet)


def replan(plan, instance, now, **options):
    return agents.replan(plan, instance, now, iterations=300, **options)


def named(plan):
    return [
        (v, "".join(plan.instance.ids[c] for c in r))
        for v, r in zip(plan.vehicles, plan.routes, strict=True)
    ]


PLAN = evaluate(day(), [[1, 2, 3]])
NEW = {"more": {"n": (21, 0)}}


def test_a_new_pickup_joins_the_vehicle_on_the_road_after_its_frozen_stops():
    near_a = day(more={"n": (11, 0)}, pickup={"n": 3})
    assert named(replan(PLAN, near_a, 12)) in ([(0, "anbc")], [(0, "abcn")], [(0, "acbn")])
    assert named(replan(PLAN, near_a, 16))[0][1][:2] == "ab"


def test_a_new_delivery_waits_for_a_vehicle_at_the_depot():
    again = replan(PLAN, day(**NEW, demand={"n": 1}), 12)
    assert [vehicle for vehicle, _ in named(again)] == [0, 0] and again.routes[1] == [4]
    assert again.schedule[1][0].departure == 75 and again.cost == 60 + 42
    other = replan(PLAN, day(2, **NEW, demand={"n": 1}, late={"n": 40}), 12)
    assert named(other)[1] == (1, "n") and other.schedule[1][0].departure == 12


def test_a_cancelled_parcel_stays_on_board_and_takes_room():
    big = {"more": {"n": (21, 0)}, "without": ["c"], "late": {"n": 35}}
    fits = replan(PLAN, day(**big, pickup={"n": 8}), 12)
    assert named(fits) == [(0, "abn")] and [s.load for s in fits.schedule[0]] == [6, 4, 2, 10, 10]
    assert replan(PLAN, day(**big, pickup={"n": 9}), 12).missing == [3]


def test_a_delay_loses_only_the_order_that_it_must():
    tight = day(2, late={"a": 12, "b": 30})
    late = replan(evaluate(tight, [[1, 2, 3]]), tight, 5, delays={0: 20})
    assert named(late) == [(0, "ac")] and not late.violations
    assert late.schedule[0][1][1:4] == (30, 30, 35)
    assert "on board of vehicle 1" in unserved_reasons(late)["b"]
    assert changes(late)["Late"] == ["a: vehicle 1 arrives at 30"]
    # The parcel is on that van, so a longer window gives it to no other.
    assert {*named(replan(late, day(2), 20))} <= {(0, "abc"), (0, "acb")}


def test_a_shipment_that_is_picked_up_stays_with_its_vehicle():
    options = {"demand": dict.fromkeys("abc", 0), "shipments": [("a", "c", 9)]}
    plan = evaluate(day(2, **options), [[1, 2, 3]])
    urgent = day(2, **options, late={"c": 36})
    assert named(replan(plan, urgent, 12)) == [(0, "acb")]
    lost = replan(plan, urgent, 16)
    assert (named(lost), lost.missing, lost.violations) == ([(0, "ab")], [3], [])


def test_a_vehicle_that_drops_out_hands_its_orders_on_and_stays_out():
    late_start = day(2, early={"a": 100})
    changed = replan(evaluate(late_start, [[1, 2, 3]]), late_start, 50, absent=[0])
    assert changed.vehicles == [1] and changed.feasible
    assert changes(changed)["Moved"][0].endswith("from vehicle 1 to vehicle 2")
    with pytest.raises(InputError, match="left at 0, and can only drop out"):
        replan(PLAN, day(), 5, absent=[0])
    assert replan(changed, late_start, 50, absent=[1]).served == 0


def test_a_customer_moves_only_to_save_more_than_the_stated_amount():
    later = day(2, early=dict.fromkeys("abc", 100))
    apart = evaluate(later, [[1], [2, 3]])  # joining a saves 20
    assert replan(apart, later, 5, move_cost=21).progress.moved == {}
    assert replan(apart, later, 5, move_cost=19).progress.moved == {1: 0}


def test_an_order_without_an_amount_is_a_delivery():
    weightless = {"demand": dict.fromkeys("abc", 0)}
    plan = evaluate(day(2, **weightless), [[1, 2, 3]])
    held_up = replan(plan, day(2, **weightless, late={"c": 60}), 12, delays={0: 100})
    assert (held_up.vehicles, held_up.missing) == ([0], [3])
    assert named(replan(plan, day(2, **weightless, **NEW), 12))[1][1] == "n"


def test_a_delay_while_waiting_for_a_window_is_told_and_so_is_overtime():
    waits = day(early={"b": 100}, late={"a": 10, "b": 110}).replace(max_duration=160)
    late = replan(evaluate(waits, [[1, 3, 2]]), waits, 70, delays={0: 100})
    assert changes(late)["Late"] == [
        "b: vehicle 1 begins at 170",
        "vehicle 1 takes 195, over the longest shift of 160",
    ]


@pytest.mark.parametrize("heavier", "ac")
def test_a_corrected_weight_leaves_nobody_out(heavier):
    assert replan(PLAN, day(demand={heavier: 11}), 12).missing == []


def test_a_loaded_order_that_is_optional_is_left_out_for_that_reason():
    plan = replan(PLAN, day().replace(prize=[0, math.inf, math.inf, 3]), 12)
    assert unserved_reasons(plan) == {"c": "it is optional, and the plan gives up its prize of 3"}


def test_a_parcel_that_is_cancelled_and_restored_is_still_on_its_van(tmp_path):
    write_plan(without := replan(PLAN, day(2, without=["c"]), 12), tmp_path / "p.json")
    for plan in (without, tmp_path / "p.json"):
        restored = replan(plan, day(2), 13)
        assert restored.vehicles == [0] and restored.served == 3
        assert restored.schedule[0][0].load == 6


def test_rows_that_have_shifted_are_refused(tmp_path):
    numbered = Instance([(x, 0) for x in range(0, 80, 10)], demand=1, capacity=9)
    write_plan(evaluate(numbered, [range(1, 8)]), path := tmp_path / "p.json")
    with pytest.raises(InputError, match="order 6 is at another place"):
        replan(path, Instance(np.delete(numbered.coords, 6, 0), demand=1, capacity=9), 5)

    vans = [tcvrp_env.Vehicle(10, name=name) for name in ("red", "blue")]
    write_plan(evaluate(day().replace(fleet=vans), [[1, 2, 3]]), path)
    with pytest.raises(InputError, match="vehicle 1 is 'red' in the plan, but 'blue' in the fleet"):
        replan(path, day().replace(fleet=vans[::-1]), 5)


def begun(plan, now):
    """All that has happened by then, by ids."""
    ids, found = plan.instance.ids, set()
    for vehicle, stops in zip(plan.vehicles, plan.schedule, strict=True):
        if stops[0].start < now:
            found.add((vehicle, ids[stops[0].node], stops[0].start, round(stops[0].load, 9)))
            for before, stop in pairwise(stops):
                if before.departure < now:
                    found.add((vehicle, ids[before.node], before.departure, ids[stop.node]))
                if stop.start <= now:
                    found.add((vehicle, ids[stop.node], stop.arrival, stop.start))
    return found


@pytest.mark.parametrize("seed", range(40))
def test_replanning_again_and_again_never_changes_the_past(seed, tmp_path):
    rng = np.random.default_rng(seed)
    whole = random_variant(rng, 12)
    rules = Rules.of(random_rules(rng, whole), clock="vehicle")
    orders = [{c, whole.partner[c]} - {0} for c in whole.customers if c > whole.partner[c]]
    known, now, path = (
        [o for o in orders if rng.random() < 0.6] or orders,
        whole.opening,
        tmp_path / "p.json",
    )
    plan = agents.solve(whole.subset(sorted(set().union(*known))), rules, "search", iterations=100)
    for _ in range(5):
        now = min(now + whole.extent[1] * rng.uniform(0, 0.8), whole.late[: whole.depots].max())
        past, old = begun(plan, now), plan
        firsts = {plan.instance.ids[route[0]] for route in plan.routes}
        kept = firsts | {each[3] for each in past} | {each[1] for each in past}
        known = [
            o for o in orders if {whole.ids[c] for c in o} & kept or rng.random() < 0.8
        ] or orders
        instance = whole.subset(sorted(set().union(*known)))
        delays = {int(rng.integers(whole.vehicles)): whole.extent[1] * rng.random()}
        write_plan(plan, path)
        plan = replan(
            rng.choice([plan, path]), instance, now, delays=delays if rng.random() < 0.4 else {}
        )

        assert not plan.violations and begun(plan, now) >= past
        assert all(
            each[2] >= now
            for each in begun(plan, math.inf) - begun(old, math.inf)
            if isinstance(each[3], str)
        )
        loaded = {
            old.instance.ids[c]: v
            for v, r, s in zip(old.vehicles, old.routes, old.schedule, strict=True)
            if s[0].start < now < s[-1].departure
            for c in r
            if old.instance.is_delivery[c]
        }
        for vehicle, route in zip(plan.vehicles, plan.routes, strict=True):
            assert all(loaded.get(instance.ids[c], vehicle) == vehicle for c in route)
        for vehicle in set(plan.vehicles):
            own = [
                stop
                for v, stops in zip(plan.vehicles, plan.schedule, strict=True)
                if v == vehicle
                for stop in stops
            ]
            assert (np.diff([time for stop in own for time in stop[1:4]]) > -1e-9).all()
        write_plan(plan, path)
        assert judge_plan(path, instance, rules).cost == pytest.approx(plan.cost)


def test_the_judge_still_holds_the_rest_of_a_replanned_day_to_the_rules():
    plan = replan(PLAN, day(**NEW, demand={"n": 1}), 12)
    progress = type(plan.progress)(12, plan.progress.pasts[:1])
    cheat = evaluate(plan.instance, [[1, 2, 4, 3]], plan.rules, [0], progress)
    assert cheat.violations == ["route 1 has left without the goods for n"]
    assert (
        "late" in evaluate(day(late={"c": 30}), [[1, 2, 3]], "vrptw", [0], progress).violations[0]
    )


@pytest.mark.parametrize(
    ("instance", "now", "expected"),
    [
        (day(), 301, "now is 301, which is outside the day, from 0 to 300"),
        (day(), -1, "outside the day"),
        (day(without=["b"]), 16, "vehicle 1 has been to 'b' or is on its way there"),
        (day(more={"a": (10, 3)}), 5, "'a' or is on its way there, but its place has changed"),
        (day().replace(ids=list("wxyz")), 5, "not for these orders: none of its ids"),
        (day().replace(coords=[(0, 0), (90, 0), (0, 70), (50, 50)]), 5, "most of its legs"),
        (day().replace(open_routes=True), 5, "open routes"),
    ],
)
def test_a_plan_or_a_time_that_does_not_belong(instance, now, expected):
    with pytest.raises(InputError, match=expected):
        replan(PLAN, instance, now)


def test_time_does_not_run_backwards():
    with pytest.raises(InputError, match="now is 10, but the plan was made at 20"):
        replan(replan(PLAN, day(), 20), day(), 10)


def test_a_plan_of_the_first_release_is_replanned_from_its_own_times():
    instance = tcvrp_env.read(V1 / "orders.csv", capacity=10, speed=25)
    plan = replan(V1 / "plan.json", instance, 8 * 60)
    assert [stops[0].departure for stops in plan.schedule] == [7.5 * 60] * 2
    assert plan.routes == [[1, 2], [3, 4]]


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sheet = "id,x,y,demand,early,late\ndepot,0,0,0,08:00,18:00\na,30,0,1,,\nb,60,0,1,,\n"
    Path("o.csv").write_text(sheet)

    def run(line):
        flags = "--capacity 5 --vehicles 1 --speed 1"
        return CliRunner().invoke(app, f"{line} {flags}".split(), catch_exceptions=False)

    run("solve o.csv --method insertion --out p.json")
    Path("o.csv").write_text(f"{sheet}new,0,10,1,,\nmissed,0,20,1,,08:20\n")
    result = run(
        "replan o.csv p.json --now 8:15 --delay 1=10 --iterations 50 "
        "--out q.json --out q.csv --out q.html"
    )
    assert result.exit_code == 1 and "leaves at 10:10, back at 10:30): new" in result.stdout
    assert "missed: its window closes at 08:20, and a direct trip arrives at 08:35" in result.stdout
    assert run("check o.csv q.json").stdout == result.stdout.partition("\nWrote")[0]
    with pytest.raises(InputError, match="goes out twice"):
        run("check o.csv q.csv")
    document = json.loads(Path("q.json").read_text())
    Path("bad.json").write_text(json.dumps(document | {"times": [[1]]}))
    for line, expected in {
        "q.json --now 9:00 --out q.json": "would overwrite the input",
        "q.json --now 9:00 --delay 2=5": "no vehicle '2'",
        "q.json --now 9:00 --delay 5": "VEHICLE=MINUTES",
        "q.csv --now 9:00": "give its .json",
        "bad.json --now 9:00": "not a whole plan",
    }.items():
        with pytest.raises(InputError, match=expected):
            run(f"replan o.csv {line}")


def test_now_after_midnight_is_on_a_night_plans_second_day():
    night = Instance([(0, 0), (1, 0)], early=[1320, 0], late=[1800, 1800], capacity=1)
    assert [time_of(text, night) for text in ("1500", "30")] == [1500, 30]
    night = night.replace(clock_times=True)
    assert [time_of(text, night) for text in ("23:00", "00:30", "12:00")] == [1380, 1470, 720]
