"""The decision process.

Each rule is written once, as formulas that mean the same on scalars in a kernel and on tensors:
`loads` and `durations` for a stretch of a route, `routes` for a whole one, `finishing` for goods on
board, and `episodes` for the fleet. `compiled` and `tensors` drive them, and search shares them.
"""
