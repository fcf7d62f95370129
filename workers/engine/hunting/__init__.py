"""Searches for miscompilations that nobody has reported."""
