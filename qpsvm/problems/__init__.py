"""The general problem, the families that pose it, and what solvers say about it."""
