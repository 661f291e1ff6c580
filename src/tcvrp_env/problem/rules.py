"""What is allowed and what it costs."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from tcvrp_env.errors import InputError, check_choice, check_flag, check_number
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import Instance

UNSERVED_SURCHARGE = 10.0  # times the instance's scale, on top of a trip for that customer alone


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The rules of a routing problem. The defaults are those of the preset "vrptw".

    Attributes:
        serve_all: an unserved customer without a prize is charged the unserved price, and makes a
            plan infeasible.
        soft_windows: missing a window costs; it is not forbidden.
        wait: an early vehicle waits for the window to open. Under hard windows it always does.
        clock: with "vehicle" each has its own; with "fleet" each leaves when the last is back.
        capacity_penalty: times scale, for each vehicle load that could have been delivered.
        early_penalty, late_penalty: times speed, for each unit of time outside a soft window.
        balance_penalty: times scale, for the standard deviation of customers per route.
        pickups_last: on a route, no customer's `demand` is delivered after a `pickup`.
    """

    serve_all: bool = True
    soft_windows: bool = False
    wait: bool = True
    clock: str = "vehicle"
    capacity_penalty: float = 0.0
    early_penalty: float = 0.0
    late_penalty: float = 0.0
    balance_penalty: float = 0.0
    pickups_last: bool = False

    def __post_init__(self) -> None:
        check_choice("clock", self.clock, ("vehicle", "fleet"))
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is float:
                object.__setattr__(self, field.name, check_number(field.name, value))
            elif field.type is bool:
                object.__setattr__(self, field.name, check_flag(field.name, value))
        if not self.soft_windows and (self.early_penalty or self.late_penalty or not self.wait):
            raise InputError("early_penalty, late_penalty and wait=False need soft windows")

    @staticmethod
    def of(rules: "str | Rules | Mapping[str, Any]", **changes: Any) -> "Rules":
        """A preset by its name, or the rules given, as JSON has them too, with any changes."""
        if isinstance(rules, Mapping):
            return Rules.of(Rules(), **{**rules, **changes})
        if not isinstance(rules, Rules):
            check_choice("rules", rules, PRESETS)
            rules = PRESETS[rules]
        for name in changes:
            check_choice("rule", name, RULE_NAMES)
        return replace(rules, **changes) if changes else rules

    def on(self, instance: Instance) -> "Rules":
        """These rules with any that the instance brings. Refuses one that they cannot apply to."""
        self.check_applies(instance.features)
        return replace(self, pickups_last=True) if instance.pickups_last else self

    def check_applies(self, features: frozenset[str]) -> None:
        if self.clock == "fleet" and features & {"depots", "mixed_fleet"}:
            raise InputError(
                "the fleet clock goes with one depot and one kind of vehicle: "
                'give clock="vehicle", or other rules'
            )

    def required(self, instance: Instance) -> Array:
        """(nodes,) true for the customers who must be served."""
        is_customer = np.arange(instance.num_nodes) >= instance.depots
        is_required: Array = is_customer & np.isinf(instance.prize) & self.serve_all
        return is_required

    @property
    def departure_floats(self) -> bool:
        """A vehicle leaves later than it could, if that spares it waiting on the way."""
        return self.wait and self.clock == "vehicle"

    @property
    def family(self) -> str:
        """The name of the preset that these rules are, or are a variation of."""
        if self.soft_windows:
            return "soft-wait" if self.wait else "soft"
        return "vrptw" if self.serve_all else "tcvrp"


RULE_NAMES = tuple(field.name for field in fields(Rules))
_SOFT = Rules(
    soft_windows=True, wait=False, early_penalty=0.25, late_penalty=0.5, balance_penalty=1.0
)
PRESETS = {
    "tcvrp": Rules(serve_all=False, clock="fleet", capacity_penalty=10.0),
    "vrptw": Rules(),
    "soft": _SOFT,
    "soft-wait": replace(_SOFT, wait=True),
}
