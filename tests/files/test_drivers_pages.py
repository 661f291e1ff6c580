"""What dispatchers and drivers read: the summary's reasons, the CSV, the GeoJSON and the report."""

import csv
import json
import re
import shutil

import numpy as np
import pytest

import agents
from tcvrp_env import Instance, evaluate, read_plan, write_plan
from tcvrp_env.files import formatting
from tcvrp_env.files.sketch import RADIUS, SIDE, Sketch, labels_apart
from tcvrp_env.files.unserved import unserved_reasons

MARKUP = '</td><script>document.title="run"</script><img src=x>'


def town(orders):
    """Around one town, but for the first order, which is 100 km away."""
    rng = np.random.default_rng(orders)
    coords = rng.normal((52.1, 5.1), 0.02, (orders + 1, 2))
    coords[1] = (53, 5.1)
    details = {
        "Address": [f"Long Street {row}, Some Town" for row in range(orders + 1)],
        "note": ["", MARKUP, "=HYPERLINK(1)\nsecond line", "x" * 120, *[""] * (orders - 3)],
        "+Phone": ["+31 600000000"] * (orders + 1),
    }
    return Instance(
        coords, demand=10, early=[480] * (orders + 1), service=5, capacity=160, speed=0.5,
        geographic=True, clock_times=True, details=details, load_unit="kg",
    )  # fmt: skip


@pytest.fixture(scope="module")
def plan():
    return evaluate(town(4), [[2, 1], [3]])


def test_the_csv_passes_details_on_as_text(plan, tmp_path):
    write_plan(plan, path := tmp_path / "plan.csv")
    rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
    assert [*rows[0]][:12] == [*formatting.SCHEDULE_COLUMNS, "note"]
    assert [row["order note"] for row in rows[1:3]] == ["'=HYPERLINK(1) second line", MARKUP]
    assert (rows[2]["lat"], rows[2]["unload"], rows[0]["pick_up"]) == ("53", "10", "20")
    assert (rows[-1]["Address"], rows[-1]["'+Phone"]) == (
        "Long Street 4, Some Town",
        "'+31 600000000",
    )
    assert all(re.fullmatch(r"\d\d:\d\d", row["arrival"]) for row in rows[:-1])
    assert read_plan(path, plan.instance) == plan.routes


def test_geojson_has_the_details_and_json_the_exact_times(plan, tmp_path):
    write_plan(plan, path := tmp_path / "plan.geojson")
    points = {
        each["properties"].get("id"): each["properties"]
        for each in json.loads(path.read_text())["features"]
    }
    assert (points["1"]["note"], points["1"]["unload"]) == (MARKUP, 10)
    assert "<" not in path.read_text()
    write_plan(plan, path := tmp_path / "plan.json")
    assert json.loads(path.read_text())["times"][0][1][0] == plan.schedule[0][1].arrival


def test_the_figures_of_each_vehicle_and_of_all():
    line = Instance(
        [(0, 0), (30, 0), (60, 0)], [0, 4, 0], [480, 0, 720], [999, 510, 999], [0, 30, 0],
        pickup=[0, 0, 7], capacity=10, clock_times=True, load_unit="kg",
    )  # fmt: skip
    plan = evaluate(line, [[1, 2]])
    assert formatting.trip_outline(line, plan.trips[0]) == (
        "distance 120, 5 h with 2.5 h waiting, load 7 of 10 kg, leaves at 08:00, back at 13:00"
    )
    assert formatting.overview(plan)["Hours"] == "5 h, of which 2.5 h waiting"
    assert formatting.amounts(line, plan.trips[0]) == [(0, 4), (4, 0), (0, 7), (7, 0)]


@pytest.mark.parametrize(
    ("demand", "late", "expected"),
    [
        ([6, 6, 9.5], 99, "the day is 1.5 kg over the fleet's capacity"),
        ([6, 6, 5], 99, "no vehicle has room left for it"),
        ([6, 6, 4], 1, "no vehicle with room for it can add it without breaking a window"),
        ([6, 6, 4], 99, "no route includes it, though vehicle 1 could"),
    ],
)  # fmt: skip
def test_the_true_reason_when_the_fleet_is_in_use(demand, late, expected):
    places = [(0, 0), (1, 0), (0, 1), (-1, 0)]
    instance = Instance(places, [0, *demand], late=late, capacity=10, vehicles=2, load_unit="kg")
    assert unserved_reasons(evaluate(instance, [[1], [2]]))["3"].startswith(expected)


def test_one_far_order_does_not_shrink_the_map_and_numbers_keep_apart():
    drawn = Sketch.of(town(30).positions)
    assert drawn.is_off.nonzero()[0].tolist() == [1]
    assert np.ptp(drawn.points[~drawn.is_off], axis=0).max() > 0.7 * SIDE
    assert 0 < drawn.points.min() < drawn.points.max() < SIDE
    spots = labels_apart(np.full((20, 2), SIDE / 2))
    assert min(np.linalg.norm(a - b) for k, a in enumerate(spots) for b in spots[:k]) > 2 * RADIUS


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.mark.parametrize("orders", [20, 80, 1000])
def test_the_report_on_a_phone_and_on_paper(browser, tmp_path, orders):
    plan = agents.solve(town(orders), method="insertion")
    write_plan(plan, path := tmp_path / "report.html")
    page, requests = browser.new_page(viewport={"width": 360, "height": 740}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())

    def printed_pages():
        return len(re.findall(rb"/Type /Page\b", page.pdf(format="A4")))

    assert page.title() == "Plan" and MARKUP in page.inner_text("body")
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("text=Navigate").count() == orders + len(plan.routes)
    if orders < 1000:  # which takes long to print
        assert printed_pages() == 1 + len(plan.routes)

    page.click("a[href='#route-2']")
    numbers = page.locator("svg text:visible").all_text_contents()
    assert numbers == [str(stop + 1) for stop in range(len(plan.routes[1]))]
    lat, lon = plan.instance.coords[plan.routes[1][0]]
    assert (
        page.locator(".go a:visible").first.get_attribute("href").endswith(f"{lat:.6f},{lon:.6f}")
    )
    assert printed_pages() == 1
