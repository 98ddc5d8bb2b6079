"""Where to try rewrites in a repro, and which places in the whole model are like those."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from reducer.dialects import fx
from reducer.dialects.constants import computes
from reducer.dialects.names import known_as
from reducer.dialects.regions import FLOWS
from reducer.dialects.structure import CALLS
from reducer.ir import Graph, Op, Program
from reducer.rewrites.rewrite import Rewrite, RewriteSite

FUSED = frozenset({"hlo.fusion"})


@dataclass(frozen=True)
class Offer:
    """A rewrite for the ops of one kind in a repro."""

    rewrite: Rewrite
    places: tuple[RewriteSite, ...]
    feeder: str | None = None
    """The kind of op that makes the operands, if only those are meant."""

    @property
    def kind(self) -> str:
        return known_as(self.places[0].op)

    def named_kinds(self, whole: Program, places: Sequence[RewriteSite]) -> list[str]:
        """Its own, and its feeder's if no other feeds `places` of `whole`."""
        feeders = {_feeder(whole.graph, p.op, at) for p in places for at in p.operands}
        return [self.kind, self.feeder] if self.feeder and feeders == {self.feeder} else [self.kind]

    def words(self, whole: Program, places: Sequence[RewriteSite]) -> str:
        kind, *feeder = map(_plain, self.named_kinds(whole, places))
        if fx.REWRITES in whole.graph.op_by_uid[places[0].op.uid].attrs:
            kind = f"what comes of {kind}"
        words = self.rewrite.words.format(op=kind)
        return f"{words}, on what comes from {feeder[0]}" if feeder else words


def _plain(kind: str) -> str:
    return kind.removeprefix("hlo.")


def open_ops(graph: Graph) -> dict[str, list[Op]]:
    """By kind, those that may change. A compiler must still recognise a reducer or a comparator."""
    closed = [op for op in graph.ops if _closes(graph, op)]
    inside: set[Op] = set()
    while closed:
        for body in graph.bodies(closed.pop()):
            fresh = [inner for op in body.ops for inner in op.walk() if inner not in inside]
            inside.update(fresh)
            closed += [op for op in fresh if op.attrs.references]
    kinds: dict[str, list[Op]] = {}
    for op in graph.ops:
        is_terminator = op in graph.block_of and graph.block_of[op].terminator is op
        # An exported graph's factories, such as `hann_window`, have decompositions too.
        has_input = op.operands or graph.root.name == fx.MODULE
        if computes(op) and has_input and not (op.name in CALLS or is_terminator or op in inside):
            kinds.setdefault(known_as(op), []).append(op)
    return kinds


def _closes(graph: Graph, op: Op) -> bool:
    if op.name in FUSED:
        return True
    return bool(op.operands) and op.name not in FLOWS and bool(graph.bodies(op))


def _feeder(graph: Graph, op: Op, position: int) -> str | None:
    producer = graph.producer.get(op.operands[position])
    return known_as(producer) if producer else None


def _feeders(graph: Graph, op: Op) -> list[str | None]:
    return [_feeder(graph, op, position) for position in range(len(op.operands))]


def _on_all_operands(op: Op) -> RewriteSite:
    return RewriteSite(op, tuple(range(len(op.operands))))


def _fed_by(graph: Graph, op: Op, kinds: set[str | None]) -> RewriteSite:
    return RewriteSite(
        op, tuple(at for at, kind in enumerate(_feeders(graph, op)) if kind in kinds)
    )


def _applying(
    program: Program, rewrite: Rewrite, places: Iterable[RewriteSite]
) -> tuple[RewriteSite, ...]:
    return tuple(place for place in places if rewrite.at(program, place))


def offers(repro: Program, whole: Program, catalogue: Iterable[Rewrite]) -> Iterator[Offer]:
    """In the order of `catalogue`. Ops that are rare in `whole` come first, as they change less."""
    graph, kin = repro.graph, whole.graph.derived(open_ops)
    kinds = [ops for kind, ops in graph.derived(open_ops).items() if kind in kin]
    kinds.sort(key=lambda ops: len(kin[known_as(ops[0])]))
    for rewrite in catalogue:
        found = []
        if rewrite.on_operands:
            found = _on_single_feeders(repro, whole, rewrite, kinds)
        for ops in kinds:
            places = _applying(repro, rewrite, map(_on_all_operands, ops))
            if places and all(places != offer.places for offer in found):
                found.append(Offer(rewrite, places))
        yield from found


def _on_single_feeders(
    repro: Program, whole: Program, rewrite: Rewrite, kinds: list[list[Op]]
) -> list[Offer]:
    graph, found = repro.graph, []
    for ops in kinds:
        for feeder in dict.fromkeys(kind for op in ops for kind in _feeders(graph, op) if kind):
            if places := _applying(repro, rewrite, (_fed_by(graph, op, {feeder}) for op in ops)):
                found.append(Offer(rewrite, places, feeder))
    pairs = Counter(
        (known_as(op), kind) for op in whole.graph.ops for kind in _feeders(whole.graph, op)
    )
    # A pair that the model does not have has come from the reduction.
    return sorted(found, key=lambda offer: pairs[offer.kind, offer.feeder] or len(whole.graph.ops))


def like_places(offer: Offer, repro: Program, whole: Program) -> Iterator[tuple[RewriteSite, ...]]:
    """Places in `whole`: first those most like the offer's, then all ops of its kind."""
    graph = whole.graph
    kin = graph.derived(open_ops)[offer.kind]
    by_origin = {op.origin: op for op in kin}
    pairs = [(place, by_origin.get(place.op.origin)) for place in offer.places]
    if offer.feeder:
        feeders: set[str | None] = {offer.feeder}
        for place, source in pairs:
            # The reduction may have taken out ops that stood between the two.
            if source and len(source.operands) == len(place.op.operands):
                feeders.update(_feeder(graph, source, position) for position in place.operands)
        near = [_fed_by(graph, op, feeders) for op in kin]
    else:
        sources = [source for _, source in pairs if source]
        looks = {_look(op) for op in sources}
        needed = set(_feeders(repro.graph, offer.places[0].op)) - {None}
        near = [
            _on_all_operands(op)
            for op in kin
            if _look(op) in looks or (needed and needed.issubset(_feeders(graph, op)))
        ]
    narrow = () if offer.rewrite.by_kind else _applying(whole, offer.rewrite, near)
    wide = _applying(whole, offer.rewrite, map(_on_all_operands, kin))
    yield from filter(None, dict.fromkeys((narrow, wide)))


def _look(op: Op) -> tuple[object, ...]:
    """The same for an op and its copy in another layer."""
    settings = op.attrs.renamed(dict.fromkeys(op.attrs.references, "")).text
    return settings, *(value.type for value in (*op.operands, *op.results))
