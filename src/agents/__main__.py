"""`python -m agents` is the `tcvrp` command, in the form that `torchrun -m` takes."""

from agents.cli import main

main()
