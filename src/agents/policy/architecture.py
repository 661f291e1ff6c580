"""The attention policy's shape."""

import math
from collections.abc import Collection
from typing import Any, Self

from gymnasium import Space, spaces
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator

from tcvrp_env import Rules
from tcvrp_env.step.observation import EXTRA_ENTRIES, Layout, observation_space

# The observation's entries from which the network makes features of its own.
CORE_ENTRIES = (
    "coords", "demand", "early", "late", "service", "home_distance", "problem",
    "distance", "travel_time", "urgency", "action_mask", "unserved", "here", "vehicle",
)  # fmt: skip
_OPTIONAL_ENTRIES = ("home_time", "distances", "travel_times")


def layout_in(space: spaces.Dict) -> Layout:
    """Of our extra entries, those in `space`. A user's own entry may have the name of one."""
    shapes = {key: entry.shape or (1,) for key, entry in space.items()}
    nodes, kinds = shapes["action_mask"][0], shapes.get("fleet", (1,))[0]
    depots = shapes.get("fleet_depots", (1,))[-1]
    ours = observation_space(nodes - depots, layout=Layout(frozenset(EXTRA_ENTRIES), depots, kinds))
    entries = frozenset(key for key in EXTRA_ENTRIES if space.get(key) == ours[key])
    return Layout(entries, depots, kinds if "fleet" in entries else 1)


class Entry(BaseModel):
    """A further entry of the observation, which the network reads without knowing its meaning."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    fixed: bool = False  # it never changes in an episode, so the encoder reads it, not the decoder
    per_node: bool = True  # its first axis runs over the nodes
    width: PositiveInt = 1  # its values for each node, or in all

    @staticmethod
    def of(name: str, space: Space[Any], nodes: tuple[int, ...], fixed: bool = False) -> "Entry":
        """`nodes` is the shape of the action mask."""
        shape = space.shape or ()
        per_node = shape[:1] == nodes
        return Entry(name=name, fixed=fixed, per_node=per_node, width=math.prod(shape[per_node:]))


class Architecture(BaseModel):
    """The defaults suit minutes on a CPU."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    width: int = Field(default=48, ge=1, le=2048)
    layers: int = Field(default=2, ge=1, le=48)
    heads: PositiveInt = 4
    expansion: PositiveInt = 2  # of the feed-forward blocks
    glimpse_heads: NonNegativeInt = 0  # 0: the decoder takes no glimpse
    lookahead: NonNegativeInt = 2  # learned measures of who is still unserved around a candidate
    # Sizes of demand by which it looks for a last stop that fills the vehicle. Left as None,
    # training takes 10 where unused capacity is charged, and elsewhere none.
    fill_bins: NonNegativeInt | None = None
    rich_pairs: bool = False  # more features of pairs, which attention also passes on to the nodes
    urgency: bool = True  # the pointer weighs candidates by their urgency
    plain: bool = False  # Kool et al.'s model: no pair bias, candidate features or residual decoder
    # An instance without any deadline is shown with a long day. Our extra entries turn this on.
    long_days: bool = False
    # Training takes these from the environment: our extra entries, and those that a user added.
    variant_entries: tuple[str, ...] = ()
    extra_entries: tuple[Entry, ...] = ()
    chooses_kinds: bool = False  # it has had several kinds of vehicle, so it may pass over one

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        for heads in (self.heads, self.glimpse_heads):
            if heads and self.width % heads:
                raise ValueError(f"width {self.width} is not a multiple of {heads} heads")
        return self

    def suited_to(self, rules: Rules) -> Self:
        """With `fill_bins` settled."""
        fills = bool(rules.capacity_penalty) and not self.plain
        return self.model_copy(update={"fill_bins": 10 * fills}) if self.fill_bins is None else self

    def is_like(self, trained: Self) -> bool:
        """Whether they agree in all that is not left to training."""
        left = {"variant_entries", "extra_entries", "chooses_kinds", "long_days"}
        left |= {"fill_bins"} if self.fill_bins is None else set()
        return self.model_dump(exclude=left) == trained.model_dump(exclude=left)

    def reading(self, space: spaces.Dict, fixed_keys: Collection[str]) -> Self:
        """With those entries of `space` that it does not read yet."""
        entries, nodes = list(self.extra_entries), space["action_mask"].shape or ()
        ours, _, kinds = layout_in(space)
        known = {*CORE_ENTRIES, *_OPTIONAL_ENTRIES, *ours, *(entry.name for entry in entries)}
        for name in sorted(space.keys() - known):
            entries.append(Entry.of(name, space[name], nodes, name in fixed_keys))
        return self.model_copy(
            update={
                "variant_entries": tuple(sorted(ours.union(self.variant_entries))),
                "extra_entries": tuple(entries),
                "long_days": self.long_days or bool(ours),
                "chooses_kinds": self.chooses_kinds or kinds > 1,
            }
        )


PRESETS = {
    "small": Architecture(),
    "medium": Architecture(width=96, layers=5, heads=6, lookahead=3, rich_pairs=True),
    "large": Architecture(width=128, layers=6, heads=8, lookahead=4, rich_pairs=True),
    "paper": Architecture(
        width=128, layers=3, heads=8, expansion=4, glimpse_heads=8, lookahead=0, plain=True
    ),
}
