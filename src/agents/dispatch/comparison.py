"""Several planners on the same days."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from agents.planning.comparison import paired_gap
from agents.planning.tables import GAP, Cell, Number, Table, Tabular
from tcvrp_env.problem.geometry import Array


@dataclass(frozen=True)
class DayComparison(Tabular):
    costs: Mapping[str, Array]  # for each planner, (days,)
    references: Sequence[str]  # the planners that gaps are taken to
    measure: str = "driving time"

    def table(self) -> Table:
        rows: list[dict[str, Cell]] = []
        for name, costs in self.costs.items():
            rows.append({"planner": name, self.measure: Number(float(costs.mean()), ",.0f")})
            for reference in set(self.references) - {name}:
                gap, margin = paired_gap(costs, self.costs[reference])
                rows[-1][f"against {reference}"] = Number(gap, GAP, margin)
        return Table(["planner", self.measure, *(f"against {n}" for n in self.references)], rows)
