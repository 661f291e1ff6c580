"""Whatever makes decisions: the policy, its training, search and the solver baselines."""
