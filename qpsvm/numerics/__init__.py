"""Compiling, threads, the cost model, and arithmetic with known errors."""
