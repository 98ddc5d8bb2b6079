"""Runs a compiler on a file and says how it failed."""
