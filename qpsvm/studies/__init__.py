"""Grids of problems and solvers, run in worker processes."""
