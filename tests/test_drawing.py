"""Frames of episodes and pictures of plans."""

from xml.etree import ElementTree

import gymnasium as gym
import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.image import imread

from tcvrp_env import InputError, Instance, Rules, Vehicle, evaluate
from tcvrp_env.drawing import draw_gantt, draw_map, draw_plan, frame, route_colour

IDS = ["depot", "$\\bad{$", "<b>Café</b>", "東京"]
SQUARE = Instance([(0, 0), (4, 0), (4, 3), (0, 3)], late=[50, 9, 6, 20], capacity=1, ids=IDS)


def route_pixels(image, route):
    return (np.abs(image / 255 - to_rgb(route_colour(route))).max(axis=-1) < 0.15).sum()


def play(env):
    observation, _ = env.reset(seed=0)
    steps, done = 0, False
    while not done:
        observation, _, done, _, _ = env.step(np.flatnonzero(observation["action_mask"])[-1])
        steps += 1
    return steps


def test_a_frame_shows_the_leg_home_only_once_it_is_driven():
    start = frame(SQUARE, [], Rules())
    away, home = (frame(SQUARE, [[1, 2]], Rules(), under_way=flag) for flag in (True, False))
    assert (start.shape, start.dtype) == ((544, 512, 3), np.uint8)
    assert 0 == route_pixels(start, 0) < route_pixels(away, 0) < route_pixels(home, 0)


def test_the_map_draws_routes_and_marks_the_unserved():
    axes = Figure().subplots()
    draw_map(evaluate(SQUARE, [[1, 2]]), axes)
    assert axes.collections[0].get_segments()[0].tolist() == [[0, 0], [4, 0], [4, 3]]
    assert axes.collections[-1].get_offsets().tolist() == [[0, 3]]


def test_routes_run_between_their_own_depots_and_open_ones_do_not_return():
    fleet = [Vehicle(9, start=1, end=0), Vehicle(9, end=None)]
    places = [(0, 0), (8, 0), (8, 6), (0, 3), (1, 1)]
    instance = Instance(places, early=[0, 0, 20, 0, 0], prize=5, depots=2, fleet=fleet)
    plan, (map_axes, gantt_axes) = evaluate(instance, [[2], [3]]), Figure().subplots(2)
    draw_map(plan, map_axes)
    out, home = ([leg.tolist() for leg in c.get_segments()] for c in map_axes.collections[:2])
    assert (out, home) == ([[[8, 0], [8, 6]], [[0, 0], [0, 3]]], [[[8, 6], [0, 0]]])
    draw_gantt(plan, gantt_axes)
    traces = [trace[:, 0].tolist() for trace in gantt_axes.collections[2].get_segments()]
    assert traces == [[14, 20, 20, 30], [0, 3, 3]]
    first, second = (frame(instance, [[3]], Rules(), vehicles=[vehicle]) for vehicle in (0, 1))
    assert route_pixels(first, 0) > route_pixels(second, 0) > 0


def test_the_gantt_chart_has_a_row_for_each_customer_and_rings_the_late():
    axes = Figure().subplots()
    draw_gantt(evaluate(SQUARE, [[1, 2]], "soft"), axes)
    assert [text.get_text() for text in axes.get_yticklabels()] == IDS[1:]
    arrivals, late = (marks.get_offsets()[:, 0].tolist() for marks in axes.collections[-2:])
    assert (arrivals, late) == ([4, 7], [7])


@pytest.mark.filterwarnings("error")
def test_ids_stay_text(tmp_path):
    draw_plan(evaluate(SQUARE, [[1, 2]]), tmp_path / "plan.svg")
    assert set(IDS[1:]) <= set(ElementTree.parse(tmp_path / "plan.svg").getroot().itertext())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "instance, routes",
    [
        (Instance([(1, 1), (1, 1)], capacity=1), []),
        (Instance(durations=[[0, 5], [9, 0]], capacity=1, early=480, clock_times=True), [[1]]),
        (Instance(np.random.default_rng(0).random((301, 2)), capacity=1), [range(1, 99), [99]]),
    ],
    ids=["one spot and no route", "a matrix alone", "many unserved"],
)
def test_unusual_plans_can_be_drawn(tmp_path, instance, routes):
    draw_plan(evaluate(instance, routes), tmp_path / "plan.png")
    picture = imread(tmp_path / "plan.png")[..., :3] * 255
    assert (route_pixels(picture, 0) > 0) == bool(routes)


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.png, \.svg, \.pdf"):
        draw_plan(evaluate(SQUARE, []), tmp_path / "plan.doc")


def test_record_video(tmp_path):
    moviepy = pytest.importorskip("moviepy")
    env = gym.make("VRPTW-v0", num_customers=3, render_mode="rgb_array")
    with gym.wrappers.RecordVideo(env, str(tmp_path / "videos")) as recorder:
        steps = play(recorder)
    (video,) = (tmp_path / "videos").glob("*.mp4")
    with moviepy.VideoFileClip(video) as clip:
        assert (clip.size, clip.n_frames) == ([512, 544], steps + 1)


@pytest.mark.filterwarnings("ignore:.*HumanRendering")
def test_human_rendering_fills_a_window(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    pygame = pytest.importorskip("pygame")
    with gym.make("VRPTW-v0", num_customers=1, render_mode="human") as env:
        play(env)
        assert route_pixels(pygame.surfarray.array3d(pygame.display.get_surface()), 0) > 0
