"""What the scripts share: runs that are trained once, and a place for figures."""

from pathlib import Path
from typing import Any

import agents

RUNS, RESULTS = Path("runs"), Path("results")
TEST_SEED = 3_000_017  # of the instances that scripts make; nothing trains or validates on it


def trained(folder: Path, **settings: Any) -> "agents.Agent":
    """The run in `folder`: trained now, or finished, unless it is already complete."""
    from agents.training.run import load_checkpoint, resumed_settings

    if not folder.exists():
        print(f"Training {folder} ...", flush=True)
        return agents.train(folder, **settings)
    position = load_checkpoint(folder)[1]
    if resumed_settings(folder, settings).progress(position.updates, position.seconds) < 1:
        return agents.train(folder, resume=True, **settings)
    return agents.load(folder)


def default_run(
    seconds: float, env: str = "TCVRP-v0", algo: str = "ppo", seed: int = 0, out: Path = RUNS
) -> "agents.Agent":
    """As `make train` gives it. Scripts that need the same run share it."""
    folder = out / f"{env}-{algo}-{seconds:g}s-seed{seed}"
    return trained(folder, env=env, algo=algo, seconds=seconds, seed=seed)


def policy(agent: "agents.Agent | str | None", decoding: str = "best") -> dict[str, Any]:
    """A planner for `agents.compare`."""
    return {"method": "policy", "agent": agent, "decoding": decoding}


def save_figure(figure: Any, name: str) -> None:
    RESULTS.mkdir(exist_ok=True)
    figure.savefig(RESULTS / name, dpi=100)
    print(f"Wrote {RESULTS / name}")
