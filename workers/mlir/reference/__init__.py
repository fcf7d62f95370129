"""Our own interpreter of MLIR. It says what a program means, with no help from a pass."""
