"""How long a planner may work."""

import time
from dataclasses import dataclass, field, replace

from tcvrp_env.errors import InputError, check_count, check_number

DEFAULT_SECONDS = 1.0


@dataclass(frozen=True)
class Budget:
    """An amount of seconds, which run from the budget's making, or of iterations."""

    amount: float
    timed: bool
    began: float = field(default_factory=time.perf_counter)

    @staticmethod
    def of(seconds: float | None, iterations: int | None) -> "Budget":
        if iterations is None:
            seconds = DEFAULT_SECONDS if seconds is None else seconds
            return Budget(check_number("seconds", seconds), timed=True)
        if seconds is not None:
            raise InputError(f"give seconds or iterations, not both: {seconds} and {iterations}")
        return Budget(check_count("iterations", iterations, least=0), timed=False)

    def __str__(self) -> str:
        return f"{self.amount:.3g} s" if self.timed else f"{self.amount:.0f} iterations"

    def left(self, iterations: int = 0) -> float:
        """What remains now, or after so many `iterations`, in the budget's own unit."""
        used = time.perf_counter() - self.began if self.timed else iterations
        return max(self.amount - used, 0.0)

    def part(self, share: float) -> "Budget":
        """A budget that starts now, with this share of the iterations or of the time left."""
        return replace(self, amount=share * self.left(), began=time.perf_counter())
