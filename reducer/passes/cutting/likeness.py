"""Finds the ops of the input that are like those of a result, and takes them out."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import replace

from reducer.dialects.constants import is_constant
from reducer.dialects.names import known_as
from reducer.dialects.regions import FLOWS, implied_ops
from reducer.dialects.shapes.table import is_elementwise
from reducer.dialects.structure import CALLS, counts, weighs
from reducer.ir import Block, Graph, Op, Program, Value
from reducer.ir.nodes import new_uid
from reducer.ir.rewrite import replace_ops
from reducer.passes.cutting.cut import PLAIN, cut, hole
from reducer.passes.cutting.hints import way_in
from reducer.passes.cutting.liveness import CutMode, units


def working_ops(graph: Graph) -> list[Op]:
    """The ops that can be blamed: those that compute, or else the constants."""
    implied = graph.derived(implied_ops)
    ops = [op for op in graph.ops if weighs(op) and op.symbol is None and op not in implied]
    ops = [op for op in ops if op.name not in CALLS]
    return [op for op in ops if not is_constant(op)] or ops


def by_kind(program: Program) -> dict[str, list[Op]]:
    """The working ops under the names that people know them by, the rarest kind first."""
    kinds: dict[str, list[Op]] = {}
    for op in program.graph.derived(working_ops):
        kinds.setdefault(known_as(op), []).append(op)
    return dict(sorted(kinds.items(), key=lambda entry: len(entry[1])))


def look(op: Op) -> Hashable:
    """Its kind, attributes and types. Ops with the same are copies."""
    return known_as(op), op.attrs.text, tuple(value.type for value in (*op.operands, *op.results))


def role(graph: Graph, op: Op) -> Hashable:
    """Its kind and those of its neighbours. One op of each layer has the same."""
    producers = (graph.producer.get(value) for value in op.operands)
    users = (user for value in op.results for user in graph.users.get(value, ()))
    before = tuple(each and known_as(each) for each in producers)
    return known_as(op), before, frozenset(map(known_as, users))


def key_ops(result: Program, original: Program, suspects: Sequence[int] = ()) -> list[Op]:
    """The op of `result` that is rarest in `original`, and then its rarest loop or branch.

    Those come last, since a model without one has lost all that is in it.
    """
    tally = Counter(map(known_as, original.graph.derived(working_ops)))
    ops = [op for op in result.graph.derived(working_ops) if known_as(op) in tally]
    ops.sort(key=lambda op: (op.origin not in suspects, tally[known_as(op)], is_elementwise(op)))
    plain, flows = ([op for op in ops if (op.name in FLOWS) == each] for each in (False, True))
    return plain[:1] + flows[:1]


def holders(graph: Graph, op: Op) -> list[Op]:
    """The loops and other working ops that `op` lies in, innermost first."""
    return [each for each in graph.ancestors(op) if counts(each) and each.symbol is None]


def ever_wider(result: Program, key: Op, original: Program) -> Iterator[list[Op]]:
    """Ops of `original`: the copies of `key`, all of its kind, and all of any kind in `result`.

    Where the result could not do without the loops around `key`, copies in such loops come first.
    """
    graph, kinds = original.graph, by_kind(original)
    same_kind = kinds[known_as(key)]
    source = graph.op_by_uid.get(key.origin)
    copies = [op for op in same_kind if source and look(op) == look(source)]
    held_alike = []
    if source and holders(result.graph, key):
        nest = list(map(look, holders(graph, source)))
        held_alike = [op for op in copies if list(map(look, holders(graph, op))) == nest]
    peers = (op for op in working_ops(result.graph) if (op.name in FLOWS) == (key.name in FLOWS))
    all_kinds = [op for kind in dict.fromkeys(map(known_as, peers)) for op in kinds.get(kind, ())]
    size = 0
    for ops in (held_alike, copies, same_kind, all_kinds):
        if len(ops) > size:
            size = len(ops)
            yield ops


def without(program: Program, origins: Collection[int], mode: CutMode = PLAIN) -> Program | None:
    """Without the ops that stem from `origins`. One that cannot go alone takes its holder along."""
    graph = program.graph
    gone = [op for op in graph.ops if op.origin in origins]
    while rest := cut(program, gone, mode):
        left = [graph.op_by_uid[op.uid] for op in rest.graph.ops if op.origin in origins]
        if not left:
            return rest
        outer = (each for op in left for each in graph.ancestors(op) if each not in gone)
        if not (holder := next(filter(counts, outer), None)):
            break
        gone.append(holder)
    return None


def bypassed(program: Program, origins: Collection[int]) -> Program | None:
    """With those ops' users given an operand of theirs. None unless each has one that fits."""
    gone, rewire = [op for op in program.graph.ops if op.origin in origins], {}
    for op in gone:
        for result in op.results:
            like = [value for value in op.operands if value.type.bare == result.type.bare]
            if not like:
                return None
            rewire[result] = like[0]
    rest = cut(program, gone, rewire=rewire) if rewire else None
    return rest if rest and not any(op.origin in origins for op in rest.graph.ops) else None


def without_arguments(program: Program, origins: Collection[int]) -> Program | None:
    """With constants in the place of those arguments of its entry functions."""
    changed = {}
    for function in program.graph.entries:
        first, *others = function.blocks
        gone = [value for value in first.arguments if value.origin in origins]
        kept = tuple(value for value in first.arguments if value.origin not in origins)
        block = replace(first, arguments=kept, ops=(hole((), gone), *first.ops))
        changed[function.uid] = [replace(function, regions=((block, *others),))]
    return cut(program.with_root(replace_ops(program.root, changed)), mode=CutMode(constants=True))


def severed(
    program: Program, ops: Collection[Op], result: Program, mode: CutMode = PLAIN
) -> Program | None:
    """With the gap that taking out `ops` leaves, but with `ops` still there beside it.

    The bug may need their users too, so those of the kinds in `result` are copied along.
    """
    own = result.graph.derived(working_ops)
    kinds, gone, spliced = set(map(known_as, own)), set(ops), {}
    beside: dict[Value, tuple[Value, int]] = {}  # A value's copy, and how many ops lead to it.
    for op in program.graph.ops:
        depths = [beside[value][1] for value in op.operands if value in beside]
        is_user = bool(depths) and min(depths) < len(own) and known_as(op) in kinds
        if op not in gone and (op.regions or not is_user):
            continue
        results = tuple(Value(value.type, attrs=value.attrs) for value in op.results)
        if op in gone:
            spliced[op.uid] = [replace(op, results=results), hole(results, op.results)]
        else:
            operands = tuple(beside.get(value, (value,))[0] for value in op.operands)
            copy = replace(op, operands=operands, results=results, uid=new_uid())
            spliced[op.uid] = [copy, hole(results), op]
        depth = 1 if op in gone else min(depths) + 1
        beside |= {old: (new, depth) for old, new in zip(op.results, results, strict=True)}
    return cut(program.with_root(replace_ops(program.root, spliced)), mode=mode)


def neighbours(graph: Graph, op: Op) -> list[Op]:
    """The ops that make its operands or use its results."""
    producers = (graph.producer.get(value) for value in op.operands)
    users = (user for value in op.results for user in graph.users.get(value, ()))
    return [each for each in (*producers, *users) if each and weighs(each)]


def between(graph: Graph, ops: Collection[Op]) -> list[Op]:
    """`ops`, and those through which a value gets from one of them to another in a block."""
    import networkx as nx

    found = dict.fromkeys(ops)
    ends: dict[Block, set[Op]] = defaultdict(set)
    for op in ops:
        for each in (op, *way_in(graph, op)):
            ends[graph.block_of[each]].add(each)
    for block, members in ends.items():
        if len(members) > 1:
            edges = graph.dependencies(block)
            members &= edges.nodes.keys()
            after = {each for layer in nx.bfs_layers(edges, list(members)) for each in layer}
            before = nx.bfs_layers(edges.reverse(copy=False), list(members))
            found |= {each: None for layer in before for each in layer if each in after}
    return list(found)


def counterparts(graph: Graph, ops: Collection[Op], key: Op, twin: Op) -> list[Op] | None:
    """The ops that stand around `twin` as `ops` do around `key`, if there are such."""
    found, pending = {key: twin}, [key]
    while pending:
        op = pending.pop()
        free = neighbours(graph, found[op])
        for near in neighbours(graph, op):
            like = (e for e in free if known_as(e) == known_as(near) and e not in found.values())
            if near in ops and near not in found and (other := next(like, None)):
                found[near] = other
                pending.append(near)
    inside = {inner for op in found for inner in op.walk()}
    return list(found.values()) if inside.issuperset(ops) else None


def only(program: Program, ops: Collection[Op]) -> Program | None:
    """With just `ops`, what they hold or call, and the way to them."""
    graph = program.graph
    kept: set[Op] = set()
    pending = list(ops)
    while pending:
        fresh = [op for op in pending.pop().walk() if op not in kept]
        kept.update(fresh)
        pending += [callee for op in fresh for callee in graph.callees(op)]
    kept.update(outer for op in ops for outer in way_in(graph, op))
    mode = CutMode(coarse=True)
    gone = [op for block in graph.owner for op in units(graph, block, mode) if op not in kept]
    return cut(program, [op for op in gone if not op.is_function or len(graph.entries) > 1], mode)
