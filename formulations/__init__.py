"""Four ways to pose one SVM, each with its map back to (w, b, alpha).

docs/mathematics.md states them, and the sign conventions.
"""
