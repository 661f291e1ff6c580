"""The decision process: `formulas` holds each rule once; `compiled` and `tensors` drive them."""
