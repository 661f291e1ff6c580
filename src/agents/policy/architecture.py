"""The attention policy's shape."""

from typing import Self

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveInt, model_validator


class Architecture(BaseModel):
    """The defaults suit minutes on a CPU."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    width: PositiveInt = 48
    layers: PositiveInt = 2
    heads: PositiveInt = 4
    expansion: PositiveInt = 2  # of the feed-forward blocks
    glimpse_heads: NonNegativeInt = 2  # 0: the decoder takes no glimpse
    lookahead: NonNegativeInt = 2  # learned measures of who is still unserved around a candidate
    fill_bins: NonNegativeInt = 0  # sizes of demand by which to look for a route's last customer
    urgency: bool = True  # the pointer weighs candidates by their urgency
    plain: bool = False  # Kool et al.'s model: no pair bias, candidate features or residual decoder

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        for heads in (self.heads, self.glimpse_heads):
            if heads and self.width % heads:
                raise ValueError(f"width {self.width} is not a multiple of {heads} heads")
        return self


PRESETS = {
    "small": Architecture(),
    "large": Architecture(width=128, layers=6, heads=8, glimpse_heads=8, lookahead=4),
    "paper": Architecture(
        width=128, layers=3, heads=8, expansion=4, glimpse_heads=8, lookahead=0, plain=True
    ),
}
