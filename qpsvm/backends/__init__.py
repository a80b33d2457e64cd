"""Adapters that give every solver the same interface."""
