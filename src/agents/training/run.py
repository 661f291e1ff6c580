"""A run's folder: its settings and its checkpoint."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from agents.policy import storage
from agents.training.merging import merged
from agents.training.settings import CODE_SETTINGS, Settings
from tcvrp_env import InputError

SETTINGS, CHECKPOINT = "settings.json", "checkpoint.safetensors"
_MAY_CHANGE_ON_RESUME = {"seconds", "updates", "device", "compile", "processes", "validations"}


@dataclass
class Position:
    """How far a run has come."""

    updates: int = 0
    seconds: float = 0.0


def check_vacant(folder: Path) -> None:
    if (folder / SETTINGS).exists():
        raise InputError(f"{folder} already holds a run: resume it (--resume), or choose another")
    if folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise InputError(f"{folder} is not empty: choose another folder for the run")


def save_settings(folder: Path, settings: Settings) -> None:
    storage.write_json(folder / SETTINGS, settings.model_dump(mode="json"))


def stored_settings(folder: Path) -> Settings:
    """As saved. Their `own_parts` are names from a file: never import them."""
    return Settings.of(storage.read_json(folder / SETTINGS))


def resumed_settings(folder: Path, given: Mapping[str, Any]) -> Settings:
    """The run's own settings, with a new budget if one is given. Code must be named again."""
    if not (folder / SETTINGS).is_file():
        raise InputError(f"{folder} holds no run to resume")
    stored = stored_settings(folder)
    kept = stored.model_dump()
    for name, code in stored.own_parts().items():
        if not given.get(name):
            raise InputError(f"this run used your own {name} ({code}): name it again to go on")
        del kept[name]
    if given.get("seconds") or given.get("updates"):
        del kept["seconds"], kept["updates"]
    settings = Settings.of(merged(kept, given))

    before, after = (each.model_dump(mode="json") for each in (stored, settings))
    for name in before.keys() - _MAY_CHANGE_ON_RESUME:
        old, new = before[name], after[name]
        if name in CODE_SETTINGS:  # its file may have moved
            old, new = (str(code).rpartition(":")[2] for code in (old, new))
        elif name == "architecture" and not stored.policy:
            rules = settings.tasks()[0].rules
            old, new = (each.architecture.suited_to(rules) for each in (stored, settings))
        if old != new:
            raise InputError(
                f"this run has {name} = {old!r}, and cannot resume with {new!r}: "
                "start a new one from its weights with --init"
            )
    return settings


def save_checkpoint(folder: Path, state: Mapping[str, Tensor], position: Position) -> None:
    """One file holds it all, so a kill leaves either this checkpoint or the one before."""
    where = torch.tensor([position.updates, position.seconds], dtype=torch.float64)
    storage.write_tensors(folder / CHECKPOINT, {**state, "position": where})


def load_checkpoint(folder: Path) -> tuple[dict[str, Tensor], Position]:
    state = storage.read_tensors(folder / CHECKPOINT)
    updates, seconds = state.pop("position").tolist()
    return state, Position(int(updates), seconds)
