"""Solvers put to work under the verifier: one solve, a comparison, a path, a trace."""
