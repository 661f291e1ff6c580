"""What is left of a day at some moment, as an ordinary instance.

Its vehicles start where and when they become free, so each place on the road is a further depot.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tcvrp_env.problem.columns import COLUMNS
from tcvrp_env.problem.fleet import Vehicle
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import Instance

LEAST_ROOM = 1e-9  # a full vehicle's capacity, which must be above 0


class Owner(NamedTuple):
    """The vehicle that a customer has been given to."""

    kind: int  # in the remainder's fleet
    move_cost: float  # of serving it by another; infinite if its goods are on board


@dataclass(frozen=True)
class Remainder:
    instance: Instance
    rows: Array  # (nodes,) each node's row in the whole day's instance
    real_depots: int  # the others are places on the road
    owners: Mapping[int, Owner]  # by the remainder's rows; of a shipment, by its origin's
    ways_home: Array  # (kinds,) what one on the road costs even if it serves nobody else
    at_depot: Array  # (nodes,) orders that are not loaded yet; of a shipment, both ends

    @staticmethod
    def of(
        whole: Instance,
        customers: Iterable[int],
        fleet: Sequence[Vehicle],
        owners: Mapping[int, Owner],
        at_depot: Sequence[int] = (),
        **changes: Array,
    ) -> "Remainder":
        """All is by the rows of `whole`, and a vehicle may start at a customer.

        A shipment whose origin is not among `customers` is on board, and so is a delivery now.
        Only a vehicle that has not left can serve those `at_depot`. `changes` replace columns.
        """
        on_road = [kind.start for kind in fleet if kind.start >= whole.depots]
        depots, left = whole.depots + len(on_road), sorted(customers)
        rows = np.array([*range(whole.depots), *on_road, *left])
        new_row = {row: index for index, row in enumerate(left, depots)}
        data: dict[str, Any] = {
            name: changes.get(name, getattr(whole, name))[rows] for name in COLUMNS
        }
        for name, default in (COLUMNS | {"early": whole.opening}).items():
            data[name][whole.depots : depots] = default
        shipments = []
        for origin, target, amount in whole.shipments:
            if origin in new_row:
                shipments.append((new_row[origin], new_row[target], amount))
            elif target in new_row:
                data["demand"][new_row[target]] += amount
        for name in ("distances", "durations"):
            if (matrix := getattr(whole, name)) is not None:
                data[name] = matrix[np.ix_(rows, rows)]

        starts = iter(range(whole.depots, depots))
        kinds = [k if k.start < whole.depots else replace(k, start=next(starts)) for k in fleet]
        instance = Instance(
            None if whole.coords is None else whole.coords[rows],
            **data,
            **{name: getattr(whole, name) for name in ("speed", "scale", "rounding", "geographic")},
            shipments=shipments,
            pickups_last=whole.pickups_last,
            depots=depots,
            fleet=kinds,
        )
        first_ends = {target: origin for origin, target, _ in shipments}
        own = {
            first_ends.get(new_row[row], new_row[row]): owner
            for row, owner in sorted(owners.items(), key=lambda each: each[1].move_cost)
            if row in new_row
        }
        ways_home = np.array([_way_home(whole, each) for each in fleet])
        waits = np.isin(rows, at_depot) & (np.arange(len(rows)) >= depots)
        waits |= waits[instance.partner]
        return Remainder(instance, rows, whole.depots, own, ways_home, waits)

    def allowed(self, kind: int, route: Iterable[int]) -> list[int]:
        """The own rows of those on a route of the whole day that this kind may still serve."""
        is_on_road, rows = self.instance.fleet[kind].start >= self.real_depots, self._own_rows
        own = [rows[customer] for customer in route if customer in rows]
        return [row for row in own if not (is_on_road and self.at_depot[row])]

    @cached_property
    def _own_rows(self) -> dict[int, int]:
        customers = self.instance.customers
        return dict(zip(self.rows[customers].tolist(), customers, strict=True))


def _way_home(whole: Instance, kind: Vehicle) -> float:
    if kind.start < whole.depots or kind.end is None:
        return 0.0
    distance, time = np.minimum(whole.legs(kind.start, kind.end), whole.leg_caps)
    return float(kind.distance_cost * distance + kind.duration_cost * time)
