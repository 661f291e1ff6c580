"""An agent's card: finding it by a name, and reading it."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from agents.policy import storage
from tcvrp_env import InputError

SHIPPED = Path(__file__).parents[1] / "pretrained"
CARD, WEIGHTS = "agent.json", "weights.safetensors"


def read_card(name: str | PathLike[str]) -> tuple[Path, dict[str, Any]]:
    """The folder of a run or a shipped model, and its card."""
    shipped = sorted(path.parent.name for path in SHIPPED.glob(f"*/{CARD}"))
    folder = (
        SHIPPED / name if str(name) in shipped and not Path(name, CARD).exists() else Path(name)
    )
    if not (folder / CARD).is_file():
        raise InputError(
            f"{name} is neither a run's folder nor a shipped model ({', '.join(shipped)})"
        )
    return folder, storage.read_json(folder / CARD)


@contextmanager
def damage_named(folder: Path) -> Iterator[None]:
    """For taking a card's entries apart."""
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{folder / CARD} is damaged: {str(error).splitlines()[0]}") from None


def check_named(name: object, own: str | None, policy: object) -> None:
    """`own` is the user's class that the card names, and `policy` the one that the caller does."""
    if own and policy is None:
        raise InputError(
            f"{name} was trained with your own policy, {own}. Loading imports only code that you "
            f"name: pass policy={own!r}, or --policy {own}"
        )
