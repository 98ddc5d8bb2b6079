"""What a function may take and return, and which ops serve in place of the rest."""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace

from reducer.dialects import fx
from reducer.dialects.structure import STAND_IN, can_be_argument
from reducer.ir import Attrs, Block, Graph, Op, Type, Value
from reducer.ir.types import SHAPED

ANY_KIND = SHAPED | {"scalar", "opaque"}
STAND_IN_ATTRS = Attrs({STAND_IN: ""})


@dataclass(frozen=True)
class Store:
    """An op that writes a value through a pointer."""

    name: str
    pointer: str
    """The pointer's type, with `{}` for the type of an element."""
    pointer_first: bool = False


@dataclass(frozen=True)
class Convention:
    takes: frozenset[str] = ANY_KIND
    """The kinds of types that its arguments may have."""
    most_results: int = sys.maxsize
    is_kernel: bool = False
    """The limits hold only for a function that nothing calls."""
    store: Store | None = None
    """Keeps alive what it cannot return."""
    splat: str = ""
    """Makes a tensor of a scalar, where tensors cannot be arguments."""
    loader: str = ""
    """Reads an integer that the host has set, where nothing can be an argument."""
    constant: str = ""
    """Makes a constant of any number type, if the dialect has an op of its own."""
    null: str = ""
    """Makes a value of any of the dialect's own types."""
    powers_of_two: bool = False
    """Of every extent."""


FREE = Convention()
NO_RESULTS = Convention(most_results=0, is_kernel=True)
CONVENTIONS = {
    "tt.func": replace(
        NO_RESULTS,
        takes=ANY_KIND - SHAPED,
        store=Store("tt.store", "!tt.ptr<{}>", pointer_first=True),
        splat="tt.splat",
        constant="arith.constant",
        powers_of_two=True,
    ),
    "llvm.func": Convention(
        most_results=1,
        store=Store("llvm.store", "!llvm.ptr"),
        constant="llvm.mlir.constant",
        null="llvm.mlir.zero",
    ),
    "spirv.func": Convention(constant="spirv.Constant"),
    "emitc.func": Convention(most_results=1, constant="emitc.constant"),
    fx.FUNCTION: Convention(takes=SHAPED, constant=fx.CONSTANT),
    "gpu.func": NO_RESULTS,
    "flow.executable": NO_RESULTS,
    "stream.executable": NO_RESULTS,
    "hal.executable": replace(NO_RESULTS, takes=frozenset(), loader="hal.interface.constant.load"),
}
"""By the op that is the function, or holds it."""
LOADED_ELEMENTS = ("i32", "index")
LOADER_KEYS = ("layout", "ordinal", "index")
"""Its other attributes are claims about the value."""


def convention(graph: Graph, block: Block) -> Convention:
    """That of the function around `block`."""
    owners = [graph.owner[block], *graph.ancestors(graph.owner[block])]
    found = next((CONVENTIONS[op.name] for op in owners if op.name in CONVENTIONS), FREE)
    if found.is_kernel and any(op.is_function and graph.callers(op) for op in owners):
        return Convention(constant=found.constant, powers_of_two=found.powers_of_two)
    return found


def element_of(tensor: Type) -> Type:
    return Type("opaque" if tensor.element.startswith("!") else "scalar", tensor.element)


def _family(type: Type) -> str:
    return type.element.partition("<")[0]


@dataclass(frozen=True)
class Boundary:
    """That of one function."""

    convention: Convention
    families: frozenset[str]
    """Of the opaque types that it takes already."""
    loader: Op | None

    @classmethod
    def of(cls, graph: Graph, function: Op) -> Boundary:
        entry = function.blocks[0]
        rules = convention(graph, entry)
        types = (value.type for value in entry.arguments if value.type.kind == "opaque")
        loaders = (op for op in (entry.ops if rules.loader else ()) if op.name == rules.loader)
        return cls(rules, frozenset(map(_family, types)), next(loaders, None))

    def knows(self, type: Type) -> bool:
        return can_be_argument(type) or (type.kind == "opaque" and _family(type) in self.families)

    def takes(self, type: Type) -> bool:
        return type.kind in self.convention.takes and self.knows(type)

    def returns(self, type: Type) -> bool:
        return self.convention.most_results > 0 and self.knows(type)

    def source(self, value: Value) -> Op | None:
        """An op that gives `value` what an argument would. Its operands are new arguments."""
        type = value.type
        if self.convention.splat and type.kind == "tensor":
            return Op(self.convention.splat, (Value(element_of(type)),), (value,), STAND_IN_ATTRS)
        if self.loader and type.kind == "scalar" and type.element in LOADED_ELEMENTS:
            claims = dict.fromkeys(self.loader.attrs.keys() - LOADER_KEYS)
            attrs = self.loader.attrs.updated({**claims, STAND_IN: ""})
            return Op(self.loader.name, (), (value,), attrs)
        return None

    def sink(self, value: Value) -> tuple[Value, Op] | None:
        """A new pointer, and an op that stores `value` through it."""
        store, type = self.convention.store, value.type
        if not store or type.is_memory or not can_be_argument(type):
            return None
        pointer = Type("opaque", store.pointer.format(type.element))
        address = Value(
            replace(type, element=pointer.element) if type.kind == "tensor" else pointer
        )
        operands = (address, value) if store.pointer_first else (value, address)
        return address, Op(store.name, operands, (), STAND_IN_ATTRS)
