"""What relates the shapes of a program, and how to change them together."""

from reducer.dialects.shapes.system import Guessing, ShapeSystem

__all__ = ["Guessing", "ShapeSystem"]
