"""What planners raise."""


class SolverError(RuntimeError):
    """A solver failed, or found no plan within its budget. The message is one line."""


class PolicyError(RuntimeError):
    """A policy broke its contract: a wrong shape, a NaN, or noise. The message is one line."""
