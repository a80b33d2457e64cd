"""Solving for a few variables, whose Gram block is held in memory."""
