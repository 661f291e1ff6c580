"""Training. `trainer` is the loop, and each algorithm has a file: start with `ppo`."""
