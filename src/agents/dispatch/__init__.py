"""Dispatch in waves: prices of waiting, the search behind them, their learning, and baselines."""
