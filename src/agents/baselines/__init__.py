"""PyVRP and OR-Tools, given the same problem as every other method."""

from agents.baselines.ortools import solve_ortools
from agents.baselines.pyvrp import solve_pyvrp

__all__ = ["solve_ortools", "solve_pyvrp"]
