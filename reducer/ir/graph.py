"""Who defines, uses, holds and calls what."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, cast

from reducer.ir.nodes import Block, Op, Value

if TYPE_CHECKING:
    import networkx as nx

T = TypeVar("T")


class Graph:
    """An index of one program. Each part is built when it is first needed."""

    def __init__(self, root: Op) -> None:
        self.root = root
        self.ops = list(root.walk())
        self._derived: dict[Callable[[Graph], Any], Any] = {}

    def derived(self, compute: Callable[[Graph], T]) -> T:
        """`compute(self)`, computed once."""
        if compute not in self._derived:
            self._derived[compute] = compute(self)
        return cast(T, self._derived[compute])

    @cached_property
    def owner(self) -> dict[Block, Op]:
        return {block: op for op in self.ops if op.regions for block in op.blocks}

    @cached_property
    def block_of(self) -> dict[Op, Block]:
        return {op: block for block in self.owner for op in block.all_ops}

    @cached_property
    def producer(self) -> dict[Value, Op]:
        return {value: op for op in self.ops for value in op.results}

    @cached_property
    def users(self) -> dict[Value, list[Op]]:
        """Holds only the values that are used."""
        users = defaultdict(list)
        for op in self.ops:
            for value in op.operands:
                users[value].append(op)
        return dict(users)

    @cached_property
    def op_by_uid(self) -> dict[int, Op]:
        return {op.uid: op for op in self.ops}

    @cached_property
    def value_by_uid(self) -> dict[int, Value]:
        return {value.uid: value for op in self.ops for value in op.values()}

    @cached_property
    def symbols(self) -> dict[str, list[Op]]:
        """Nested symbol tables are merged, so one name can have several ops."""
        symbols = defaultdict(list)
        for op in self.ops:
            if op.symbol is not None and op is not self.root:
                symbols[op.symbol].append(op)
        return dict(symbols)

    @cached_property
    def referrers(self) -> dict[str, list[Op]]:
        referrers = defaultdict(list)
        for op in self.ops:
            for name in op.references():
                referrers[name].append(op)
        return dict(referrers)

    @cached_property
    def functions(self) -> list[Op]:
        return list(dict.fromkeys(op for op in self.owner.values() if op.is_function))

    @cached_property
    def entries(self) -> list[Op]:
        """The functions that nothing refers to, whose signatures are ours to change."""
        return [function for function in self.functions if not self.callers(function)]

    def callers(self, function: Op) -> list[Op]:
        return self.referrers.get(function.symbol or "", [])

    def callees(self, op: Op) -> list[Op]:
        named = (self.symbols.get(name, ()) for name in op.attrs.references)
        return [ops[0] for ops in named if len(ops) == 1 and ops[0].is_function]

    def bodies(self, op: Op) -> list[Block]:
        """The first block of each of its regions, or else of each function that it calls."""
        holders = [op] if op.regions else self.callees(op)
        return [region[0] for holder in holders for region in holder.regions if region]

    def ancestors(self, op: Op) -> Iterator[Op]:
        """The ops around it, innermost first."""
        while op in self.block_of:
            op = self.owner[self.block_of[op]]
            yield op

    def function_of(self, op: Op) -> Op | None:
        return next((outer for outer in self.ancestors(op) if outer.is_function), None)

    def is_used(self, op: Op) -> bool:
        return any(value in self.users for value in op.results)

    def dependencies(self, block: Block) -> nx.DiGraph[Op]:
        """The ops of `block`, with edges from producers to users. Nested uses count."""
        import networkx as nx  # slow to import, and `reduce --help` has no use for it

        graph: nx.DiGraph[Op] = nx.DiGraph()
        graph.add_nodes_from(block.ops)
        for op in block.ops:
            for inner in op.walk():
                producers = (self.producer.get(value) for value in inner.operands)
                graph.add_edges_from((p, op) for p in producers if p and p in graph and p is not op)
        return graph

    @cached_property
    def calls(self) -> nx.DiGraph[Op]:
        """Functions, with edges from callers to callees."""
        import networkx as nx

        graph: nx.DiGraph[Op] = nx.DiGraph()
        graph.add_nodes_from(self.functions)
        for callee in self.functions:
            holders = (self.function_of(op) for op in self.callers(callee))
            graph.add_edges_from((holder, callee) for holder in holders if holder)
        return graph

    @cached_property
    def recursive(self) -> set[Op]:
        if len(self.entries) == len(self.functions):
            return set()
        import networkx as nx

        cycles = (c for c in nx.strongly_connected_components(self.calls) if len(c) > 1)
        return {f for cycle in cycles for f in cycle} | set(nx.nodes_with_selfloops(self.calls))

    @cached_property
    def callees_first(self) -> list[Op]:
        if len(self.entries) == len(self.functions):
            return self.functions
        import networkx as nx

        return list(nx.dfs_postorder_nodes(self.calls))
