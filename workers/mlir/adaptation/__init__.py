"""Named rewrites that let a case run on a toolchain older or newer than its own."""
