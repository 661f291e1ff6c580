"""Shipments as Li and Lim write them: each end names the other, and the amounts cancel."""

from tcvrp_env.files.contents import Contents
from tcvrp_env.files.text import TextFile
from tcvrp_env.problem.geometry import Array


def pair_shipments(file: TextFile, contents: Contents, partners: Array) -> None:
    """Move the paired nodes' demands into `contents.shipments`.

    `partners` is (nodes, 2): a delivery's pickup and a pickup's delivery by number, else 0.
    """
    amounts, lines = contents.columns["demand"], contents.lines["demand"]
    numbers = [float(label) for label in contents.ids]
    row_of = {number: row for row, number in enumerate(numbers)}
    for row, (pickup, delivery) in enumerate(partners.tolist()):
        if not (pickup or delivery):
            continue
        node, other = f"node {contents.ids[row]}", row_of.get(pickup or delivery)
        if row in contents.depots or (pickup and delivery):
            raise file.error(f"{node} can be only one of depot, pickup and delivery", lines[row])
        expected = [0, numbers[row]] if pickup else [numbers[row], 0]
        if other is None or partners[other].tolist() != expected:
            fault = f"{node} is paired with {pickup or delivery:g}, but not the other way round"
            raise file.error(fault, lines[row])
        if delivery:
            if amounts[row] < 0 or amounts[other] != -amounts[row]:
                ends = f"{amounts[row]:g}, and its delivery {amounts[other]:g}"
                raise file.error(f"{node} has a demand of {ends}: expected n and -n", lines[row])
            contents.shipments.append((row, other, float(amounts[row])))
    amounts[partners.any(axis=1)] = 0
