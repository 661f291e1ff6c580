"""Flags that several commands share, and `NAME=VALUE` pairs."""

import tomllib
from typing import Annotated, Any

import typer

from agents.training.merging import merged

Env = Annotated[str | None, typer.Option(help="An id such as TCVRP-v0, or your own: file.py:make.")]
Customers = Annotated[int | None, typer.Option(help="Customers in each instance.")]
Instances = Annotated[str | None, typer.Option(help="A folder of instance files to use.")]
Policy = Annotated[str | None, typer.Option(help="Your own policy: file.py:Class or module:Class.")]
Seconds = Annotated[float | None, typer.Option(help="Time to search for; 1 by default.")]
Iterations = Annotated[int | None, typer.Option(help="A budget that repeats exactly.")]
Seed = Annotated[int, typer.Option(help="Of every random choice.")]
EnvOptions = Annotated[
    list[str] | None,
    typer.Option("--env-option", "-e", metavar="NAME=VALUE", help="A keyword of gym.make."),
]


def check_policy_has_agent(policy: str | None, agent: str | None) -> None:
    from tcvrp_env import InputError

    if policy is not None and not agent:
        raise InputError("--policy names the class of an agent: give its folder with --agent")


def parse_pairs(pairs: list[str] | None) -> dict[str, Any]:
    """Values are read as TOML, else as text. A dotted name makes a table."""
    values: dict[str, Any] = {}
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        if not equals:
            raise typer.BadParameter(f"{pair!r} is not of the form NAME=VALUE")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = {"True": True, "False": False}.get(text, text)
        for key in reversed(name.strip().replace("-", "_").split(".")):
            value = {key: value}
        values = merged(values, value)
    return values
