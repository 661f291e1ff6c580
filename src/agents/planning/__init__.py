"""From instances to plans: `solve`, decoding a policy, and comparing planners."""
