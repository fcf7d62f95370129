"""What takes time or runs a program."""

from dashboard import moved  # noqa: F401 - it makes old names importable
