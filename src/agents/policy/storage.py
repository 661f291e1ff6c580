"""Stored files: safetensors and JSON, each with a format version, each written atomically."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from tcvrp_env import InputError
from tcvrp_env.files.atomic import write_atomically

FORMAT_VERSION = 1


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_atomically(
        path, json.dumps({"format_version": FORMAT_VERSION, **content}, indent=2) + "\n"
    )


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
    _check_version(path, content.pop("format_version", None))
    return content


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    # Cloning lets a policy tie its weights, which safetensors would otherwise refuse.
    own = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    write_atomically(path, safetensors.torch.save(own, {"format_version": str(FORMAT_VERSION)}))


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            _check_version(path, (file.metadata() or {}).get("format_version"))
            return {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is damaged: {error}") from None


def _check_version(path: Path, version: object) -> None:
    if str(version) != str(FORMAT_VERSION):
        raise InputError(
            f"{path} has format version {version}, and this tcvrp reads {FORMAT_VERSION}: "
            "upgrade tcvrp if a newer one wrote it"
        )
