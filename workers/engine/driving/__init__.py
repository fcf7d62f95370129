"""Runs a case that has no `main`: the passes first, then a neutral lowering and the driver."""
