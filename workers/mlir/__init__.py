"""What MLIR means. Pure: nothing here runs a tool."""
