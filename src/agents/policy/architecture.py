"""The attention policy's shape."""

from typing import Self

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveInt, model_validator

from tcvrp_env import Rules


class Architecture(BaseModel):
    """The defaults suit minutes on a CPU."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    width: PositiveInt = 48
    layers: PositiveInt = 2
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


PRESETS = {
    "small": Architecture(),
    "medium": Architecture(width=96, layers=5, heads=6, lookahead=3, rich_pairs=True),
    "large": Architecture(width=128, layers=6, heads=8, lookahead=4, rich_pairs=True),
    "paper": Architecture(
        width=128, layers=3, heads=8, expansion=4, glimpse_heads=8, lookahead=0, plain=True
    ),
}
