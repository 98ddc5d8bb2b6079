"""How an exported PyTorch graph is held. Its ops have PyTorch's names, as `aten.add.Tensor`."""

from __future__ import annotations

from reducer.dialects.names import named

MODULE, FUNCTION, RETURN, CONSTANT = "fx.module", "fx.func", "fx.return", "fx.constant"
WEIGHTS = named("fx", "parameter buffer constant")
CALLS = named("higher_order", "wrap_with_set_grad_enabled wrap_with_autocast")
"""Each calls one function on its operands, in a context."""
ARGUMENTS, FUNCTIONS, TUPLE = "arguments", "functions", "#is-tuple"
REWRITES = "rewrites"
"""What workaround.py is to do with an op, as words in order."""
DYNAMIC, STRIDED = "fx.dynamic_shapes", "fx.strides"
"""On the module. Without them, every tensor is static, or contiguous."""
SHAPE_ONLY = r"aten\.(?:squeeze|unsqueeze|flatten|unflatten|ravel|(?:view|reshape)_as)\."
"""They keep the elements and their order."""
