"""Whose fault it is: probes put into a program, the ops' rules, and what rounding can explain."""
