"""Seeded random files: nothing is lost on the way in or out, and damage is never a traceback."""

import csv
import io
import json

import numpy as np
import pytest

from tcvrp_env import InputError, Instance, evaluate, read, read_plan, write_plan

AWKWARD_IDS = [
    "007",
    "7",
    "=1+1",
    "'=1+1",
    "-x",
    "a,b",
    "a;b",
    'the "Inn"',
    "Žďár",
    "東",
    "#4",
    "$a$",
]

pytestmark = pytest.mark.filterwarnings("ignore::tcvrp_env.files.FileWarning")


def random_instance(rng):
    nodes = int(rng.integers(2, 10))
    is_customer = np.arange(nodes) > 0
    early = rng.uniform(0, 50, nodes)
    return Instance(
        coords=rng.normal(0, 10.0 ** rng.integers(-5, 5), (nodes, 2)),
        demand=rng.uniform(0, 9, nodes) * is_customer,
        early=early,
        late=early + rng.uniform(0, 500, nodes),
        service=rng.uniform(0, 5, nodes) * is_customer,
        durations=rng.uniform(0, 30, (nodes, nodes)),
        capacity=20,
        ids=["depot", *rng.permutation(AWKWARD_IDS)[: nodes - 1]],
    )


def as_csv(rows, delimiter=",", mark="."):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(
        [cell if isinstance(cell, str) else str(cell).replace(".", mark) for cell in row]
        for row in rows
    )
    return text.getvalue()


def table(instance):
    columns = (instance.demand, instance.early, instance.late, instance.service)
    return np.column_stack([instance.coords, *columns]).tolist()


def orders_csv(instance, *dialect):
    rows = [[label, *row] for label, row in zip(instance.ids, table(instance), strict=True)]
    return as_csv([["id", "x", "y", "demand", "early", "late", "service"], *rows], *dialect)


def matrix_csv(instance, order, *dialect):
    rows = [[instance.ids[node], *instance.durations[node, order].tolist()] for node in order[::-1]]
    return as_csv([["", *(instance.ids[node] for node in order)], *rows], *dialect)


def vrplib_text(instance, order):
    sections = {"NODE_COORD": (0, 2), "DEMAND": (2, 3), "TIME_WINDOW": (3, 5)}
    lines, rows = [f"DIMENSION : {len(order)}", "CAPACITY : 20"], table(instance)
    for name, (first, last) in (sections | {"SERVICE_TIME": (5, 6)}).items():
        lines.append(f"{name}_SECTION")
        lines += [" ".join(map(str, [node + 1, *rows[node][first:last]])) for node in order]
    return "\n".join(lines)


def solomon_text(instance):
    rows = (" ".join(map(str, [node, *row])) for node, row in enumerate(table(instance)))
    return "name\nVEHICLE\nNUMBER CAPACITY\n3 20\nCUSTOMER\n" + "\n".join(rows)


@pytest.mark.parametrize("seed", range(24))
def test_instances_come_back_whole(saved, assert_same, seed):
    rng = np.random.default_rng(seed)
    instance = random_instance(rng)
    order = rng.permutation(len(instance.ids))
    dialect = [(",", "."), (";", ","), ("\t", "."), (",", ",")][seed % 4]
    matrix = saved(matrix_csv(instance, order, *dialect), "m.csv")
    assert_same(
        read(saved(orders_csv(instance, *dialect)), capacity=20, durations=matrix), instance
    )
    plain = instance.replace(durations=None, ids=None)
    assert_same(read(saved(solomon_text(instance), "a.txt")), plain)
    from_one = plain.replace(ids=range(1, len(order) + 1))
    assert_same(read(saved(vrplib_text(instance, order), "a.vrp")), from_one)


@pytest.mark.parametrize("seed", range(24))
def test_plans_come_back_whole(tmp_path, seed):
    rng = np.random.default_rng(seed)
    instance = random_instance(rng)
    served = rng.permutation(instance.num_customers)[rng.integers(3) :] + 1
    plan = evaluate(instance, np.array_split(served, rng.integers(1, 4)))
    for suffix in (".json", ".csv", ".sol"):
        write_plan(plan, tmp_path / f"plan{suffix}")
        assert read_plan(tmp_path / f"plan{suffix}", instance) == plan.routes


def damaged(rng, data):
    """Cut short, or with a stretch lost, doubled or overwritten."""
    start = int(rng.integers(len(data)))
    end = start + int(rng.integers(1, 30))
    junk = rng.choice(list(b'\0\xff\n",;:-.e9 x[{'), rng.integers(1, 4)).astype(np.uint8).tobytes()
    middle = (b"", data[start:end] * 2, junk)[rng.integers(3)]
    return data[:start] + (middle + data[end:] if rng.random() < 0.85 else b"")


@pytest.mark.parametrize(
    "name", ["a.csv", "a.vrp", "a.txt", "m.csv", "m.json", "p.json", "p.csv", "p.sol"]
)
def test_damage_gives_our_error_or_a_result_that_holds_together(saved, tmp_path, name):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(60):
        instance = random_instance(rng)
        order = np.arange(len(instance.ids))
        clean = {
            "a.csv": orders_csv(instance),
            "a.vrp": vrplib_text(instance, order),
            "a.txt": solomon_text(instance),
            "m.csv": matrix_csv(instance, order),
            "m.json": json.dumps({"durations": instance.durations.tolist()}),
        }
        if name not in clean:
            write_plan(evaluate(instance, [order[1:]]), tmp_path / name)
            clean[name] = (tmp_path / name).read_text(encoding="utf-8")
        path = saved(damaged(rng, clean[name].encode()), name)
        try:
            if name[0] == "p":
                assert evaluate(instance, read_plan(path, instance)).distance >= 0
            elif name[0] == "m":
                result = read(
                    saved(clean["a.csv"]), capacity=20, durations=path, time_unit="minutes"
                )
                seconds_or_minutes = result.durations * (60 if name == "m.json" else 1)
                # A stretch this short touches three numbers at most, and must shift no others.
                assert np.sum(~np.isclose(seconds_or_minutes, instance.durations)) <= 3
            else:
                rows = table(read(path, capacity=20))
                touched = sum(row not in table(instance) for row in rows)
                # With a heading or the last sections lost, it is a valid, simpler problem.
                assert touched <= 2 or path.read_bytes().lower().count(b"service") == 0
        except InputError as error:
            assert str(error).startswith(str(path)) and "\n" not in str(error)
            refused += 1
    assert refused > 5


@pytest.mark.parametrize("seed", range(10))
def test_a_lost_line_is_refused_where_the_format_can_tell(saved, seed):
    rng = np.random.default_rng(seed)
    instance = random_instance(rng)
    order = rng.permutation(len(instance.ids))
    lines = matrix_csv(instance, order).splitlines()
    del lines[rng.integers(len(lines))]
    with pytest.raises(InputError):
        read(saved(orders_csv(instance)), capacity=20, durations=saved("\n".join(lines), "m.csv"))
    lines = vrplib_text(instance, order).splitlines()
    del lines[rng.integers(len(lines))]
    with pytest.raises(InputError):
        read(saved("\n".join(lines), "a.vrp"))
