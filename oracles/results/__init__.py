"""Runs a compiled program, and judges its results. See docs/hard-failures.md."""

INPUTS_FILE = "inputs.npz"
"""The arguments of a program lie beside it, under this name."""
EXPECTED_FILE = "expected.npz"
