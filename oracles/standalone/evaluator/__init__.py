"""Evaluates StableHLO with numpy. It shares no code with any compiler, nor with the interpreter.

One run gives the results. Others show how far rounding can move each element, and which elements
the specification leaves open.
"""
