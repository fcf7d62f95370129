"""Finds the pass in which a case goes wrong, and whose fault that is."""
