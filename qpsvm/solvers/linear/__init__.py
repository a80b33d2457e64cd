"""The solvers that keep w itself, for the linear kernel."""
