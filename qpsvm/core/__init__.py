"""The problem: its inputs, its kernel, and the small tools that every layer shares."""
