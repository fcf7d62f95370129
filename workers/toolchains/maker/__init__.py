"""Compiles a configured llvm-project tree quickly: all of `mlir-opt`, or a slim one.

It is a program of its own, which needs only Python's standard library. So a stranger's patch and
the build files that it gives are read only inside the sandbox. Run it in the build folder.
"""
