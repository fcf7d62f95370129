"""Runs many programs in one runner, since starting it is most of the cost."""
