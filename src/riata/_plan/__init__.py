"""Chooses a backend by its cost, and runs it."""
