"""Shrinks a case while its bug stays."""
