"""The problem: instances, fleets, rules, plans, and `evaluate`, which judges them."""
