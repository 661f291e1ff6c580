"""Whatever makes decisions: the policy, its training, search and the solver baselines."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agents.dispatch.playing import dispatch_wave, run_day
    from agents.errors import PolicyError, SolverError
    from agents.live.playing import run_live_day
    from agents.loading import load
    from agents.planning.comparison import compare
    from agents.planning.models import shipped_model
    from agents.planning.planner import Job, Planner, register_planner
    from agents.planning.solving import solve, solve_many
    from agents.policy.agent import Agent
    from agents.replanning.replanning import replan
    from agents.training.trainer import train

__all__ = [
    "Agent", "Job", "Planner", "PolicyError", "SolverError", "compare", "dispatch_wave", "load",
    "register_planner", "replan", "run_day", "run_live_day", "shipped_model", "solve", "solve_many",
    "train",
]  # fmt: skip

# Imported on first use: torch takes seconds, and neither search nor `tcvrp --help` needs it.
_MODULES = {
    "Agent": "policy.agent",
    "load": "loading",
    "replan": "replanning.replanning",
    "run_live_day": "live.playing",
    "run_day": "dispatch.playing",
    "dispatch_wave": "dispatch.playing",
    "compare": "planning.comparison",
    "Job": "planning.planner",
    "Planner": "planning.planner",
    "register_planner": "planning.methods",  # so that the built-in ones come first
    "PolicyError": "errors",
    "SolverError": "errors",
    "shipped_model": "planning.models",
    "solve": "planning.solving",
    "solve_many": "planning.solving",
    "train": "training.trainer",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'agents' has no attribute {name!r}")
    return getattr(importlib.import_module(f"agents.{_MODULES[name]}"), name)
