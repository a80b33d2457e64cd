"""Bounds on the optimum from any numbers. Nothing here believes a solver."""
