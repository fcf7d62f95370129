"""Drivers: what calls a function that has no `main`, on which inputs, and what it then did."""
