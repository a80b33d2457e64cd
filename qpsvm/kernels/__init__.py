"""Kernels: their formulas, their Gram matrices, and functions made of them."""
