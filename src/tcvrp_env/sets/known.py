"""What a test set is."""

from dataclasses import dataclass, field
from pathlib import Path

from tcvrp_env.errors import InputError
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import Instance
from tcvrp_env.problem.rules import Rules

DATA = Path(__file__).with_name("data")


@dataclass(frozen=True, eq=False)
class KnownSet:
    """Instances, with the best costs known under `rules`.

    Attributes:
        costs: (instances,), or None for files that come without solutions.
        routes: for each instance, the best ones as `evaluate` takes them, if the set has them.
        mean_of_gaps: a gap is the mean of each instance's, as is usual for files, whose costs
            differ widely. Otherwise it is the gap of the mean cost.
    """

    name: str
    instances: list[Instance] = field(repr=False)
    costs: Array | None = field(repr=False)
    rules: Rules
    routes: list[list[list[int]]] | None = field(default=None, repr=False)
    mean_of_gaps: bool = False

    def check_rules(self, rules: Rules | None) -> None:
        if self.costs is not None and rules not in (None, self.rules):
            raise InputError(f"the costs of {self.name} hold under its own rules: give no others")
