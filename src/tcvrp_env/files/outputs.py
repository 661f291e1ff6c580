"""Finding out before a long solve whether its results can be written, and at no loss."""

import os
import tempfile
from collections.abc import Sequence
from itertools import permutations
from pathlib import Path

from tcvrp_env.errors import InputError


def check_outputs(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuse an output that cannot be written, or would replace an input or another output."""
    for path in outputs:
        target = _target(path)
        try:
            _try_writing(target)
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror or error}") from None
        for source in inputs:
            if target.exists() and source.exists() and target.samefile(source):
                raise InputError(f"writing {path} would overwrite the input {source}")
    for first, second in permutations(outputs, 2):
        # Some file systems ignore case.
        one, other = (Path(str(_target(path)).casefold()) for path in (first, second))
        if other.is_relative_to(one):
            raise InputError(f"the outputs {first} and {second} would overwrite each other")


def _target(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _try_writing(target: Path) -> None:
    """Make the same folders and name inside a scratch folder, which leaves nothing behind."""
    if os.path.lexists(target):
        if not target.is_file():
            raise OSError("it is there already, and is not a file")
        if not os.access(target, os.W_OK):
            raise OSError("it is read-only")
    folder = next(parent for parent in target.parents if os.path.lexists(parent))
    if not folder.is_dir():
        raise OSError(f"{folder} is not a folder")
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        trial = Path(scratch, target.relative_to(folder))
        trial.parent.mkdir(parents=True, exist_ok=True)
        trial.touch()
