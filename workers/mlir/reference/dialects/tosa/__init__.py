"""The tosa dialect, from the TOSA standard's pseudocode.

A failed REQUIRE gives poison, in the elements that it touches. MLIR also takes element types that
the standard does not. There an op gives the one result that every reading agrees on, if there is
one, and otherwise leaves it open.
"""
