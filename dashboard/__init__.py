"""The Django project: what is known, and how it is shown."""

from dashboard import moved  # noqa: F401 - it makes old names importable
