"""A run's folder: the claim on it, its settings and its checkpoint."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from torch import Tensor

from agents.policy import storage
from agents.policy.cards import WEIGHTS
from agents.training.merging import merged
from agents.training.metrics import METRICS, read_metrics
from agents.training.settings import CODE_SETTINGS, Settings
from tcvrp_env import InputError

SETTINGS, CHECKPOINT = "settings.json", "checkpoint.safetensors"
_LOCK = ".lock"
_MAY_CHANGE_ON_RESUME = {
    "seconds", "updates", "device", "compile", "cpu_bfloat16", "processes", "validations",
}  # fmt: skip


@dataclass
class Position:
    """How far a run has come."""

    updates: int = 0
    seconds: float = 0.0


@contextmanager
def claimed(folder: Path, resume: bool) -> Iterator[None]:
    """Keep other runs out of `folder`. If nothing is written, it is left as it was found."""
    _check_folder(folder, resume)  # before a lock is put in a folder that is not ours
    made = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as cleanup:
        try:
            cleanup.enter_context(FileLock(folder / _LOCK, timeout=0))
        except Timeout:
            raise InputError(f"another run is training in {folder}") from None
        try:
            _check_folder(folder, resume)  # another run may have come and gone
            yield
        finally:
            if not (folder / SETTINGS).exists():
                with suppress(OSError):
                    (folder / _LOCK).unlink()
                    for each in made:
                        each.rmdir()


def _check_folder(folder: Path, resume: bool) -> None:
    if resume:
        if not (folder / SETTINGS).is_file():
            raise InputError(f"{folder} holds no run to resume")
    elif (folder / SETTINGS).exists():
        raise InputError(f"{folder} already holds a run: resume it (--resume), or choose another")
    elif folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise InputError(f"{folder} is not empty: choose another folder for the run")


def has_checkpoint(folder: Path) -> bool:
    """False only for a run that was killed before its first save, and so has nothing to lose."""
    if (folder / CHECKPOINT).exists():
        return True
    if (folder / WEIGHTS).exists():
        raise InputError(
            f"{folder} has no {CHECKPOINT} to resume from: start a new run from its weights, "
            f"with --init {folder} and another --out"
        )
    if (folder / METRICS).exists() and len(read_metrics(folder)) > 1:
        raise InputError(f"{folder} has neither {CHECKPOINT} nor weights: choose another --out")
    return False


def save_settings(folder: Path, settings: Settings) -> None:
    storage.write_json(folder / SETTINGS, settings.as_json())


def stored_settings(folder: Path) -> Settings:
    """As saved. Their `own_parts` are names from a file: never import them."""
    values = storage.read_json(folder / SETTINGS)
    if "held_out" not in values:  # release 0.1 held nothing out, and always wrote an architecture
        values["held_out"] = 0
        if values.get("policy"):
            values.pop("architecture", None)
    return Settings.of(values)


def resumed_settings(folder: Path, given: Mapping[str, Any]) -> Settings:
    """The run's own settings, with a new budget if one is given. Code must be named again."""
    _check_folder(folder, resume=True)
    stored = stored_settings(folder)
    kept = stored.as_json()
    for name, code in stored.own_parts().items():
        if not given.get(name):
            raise InputError(f"this run used your own {name} ({code}): name it again to go on")
        del kept[name]
    if given.get("seconds") or given.get("updates"):
        del kept["seconds"], kept["updates"]
    settings = Settings.of(merged(kept, given))
    if "architecture" in kept and settings.architecture.is_like(stored.architecture):
        settings = settings.model_copy(update={"architecture": stored.architecture})

    before, after = (each.model_dump(mode="json") for each in (stored, settings))
    for name in before.keys() - _MAY_CHANGE_ON_RESUME:
        old, new = before[name], after[name]
        if name in CODE_SETTINGS:  # its file may have moved
            old, new = (str(code).rpartition(":")[2] for code in (old, new))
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
