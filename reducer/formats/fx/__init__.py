"""An exported PyTorch graph. An op keeps its arguments as text, with `_` for each operand."""
