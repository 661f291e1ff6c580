"""The decoder's work without weights: `formulas` holds it; `compiled` and `tensors` drive it."""
