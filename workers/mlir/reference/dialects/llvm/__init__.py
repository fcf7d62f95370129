"""The part of the llvm dialect that the usual lowering passes emit, and the casts they leave."""
