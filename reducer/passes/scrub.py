"""Removing the user's names, texts and numbers. `private` finds them, and lists what stays."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from reducer.dialects.constants import is_setting
from reducer.dialects.private import CHOSEN_BY_STRINGS, NAMING, SIZED_LABELS
from reducer.dialects.structure import ENTRY_NAME
from reducer.dialects.unverified import LONGEST_INTEGER_SETTING, is_unverified
from reducer.ir import Attrs, Op, Program, Type
from reducer.ir.rewrite import map_attrs, map_ops, substitute
from reducer.passes.attributes import with_locations
from reducer.passes.edit import Edit
from reducer.passes.private import (
    NEUTRAL_TUPLE,
    NUMBERS,
    STRING,
    PrivateString,
    StringUse,
    has_location,
    holds_data,
    is_declared_only,
    is_weight,
    named_values,
    private_strings,
    private_symbols,
    strings_in,
)

T = TypeVar("T", bound=Hashable)

MOST_EDITS = 16
"""Of one kind. Each rebuilds the program, and one that ran out of budget has thousands of names."""
STEMS = {StringUse.LABEL: "t", StringUse.AXIS: "a"}
BYTE = re.compile(r"\\[\dA-Fa-f]{2}|\\?.", re.S)


def scrub_data(program: Program) -> Iterator[Edit]:
    """Set weights to 1, whatever op holds them and however far the search has come."""
    ops = (op for op in program.graph.ops if holds_data(program, op))
    return _edits("weights", _to_ones, (op.uid for op in ops if _with_ones(program, op) is not op))


def _with_ones(program: Program, op: Op) -> Op:
    """The op itself, if all its numbers may give it or its users their meaning."""
    if is_setting(program.graph, op):
        return op
    if not is_unverified(op):
        return program.codec.with_splat(op, 1)
    literal = program.codec.literal(op)
    is_large = all(value.type.elements > LONGEST_INTEGER_SETTING for value in op.results)
    if literal and not literal.splat and op.results and not op.operands and is_large:
        return program.codec.with_splat(op, 1)

    def ones(numbers: re.Match[str]) -> str:
        return f"dense<1.0> : {numbers['type']}" if is_weight(numbers) else numbers[0]

    texts = {key: NUMBERS.sub(ones, text) for key, text in op.attrs.items()}
    return op if texts == dict(op.attrs) else replace(op, attrs=op.attrs.updated(texts))


def _to_ones(uids: Sequence[int], program: Program) -> Program:
    chosen = set(uids)
    return program.with_root(
        map_ops(program.root, lambda op: _with_ones(program, op) if op.uid in chosen else op)
    )


def scrub_names(program: Program) -> Iterator[Edit]:
    """Rename symbols, values and labels, and drop locations and the attributes that hold text.

    What may give an op its meaning is left alone: the changed op could fail in the same words.
    """
    graph, strings = program.graph, private_strings(program)
    defined = [name for name in private_symbols(program) if not is_declared_only(program, name)]
    labels = ((each.text, each.use) for each in strings if each.use in STEMS)
    results = (
        op.uid for op in graph.ops if not NEUTRAL_TUPLE.fullmatch(op.attrs.get("#tuple", ""))
    )
    yield from _edits("names of symbols", _rename_symbols, defined)
    yield from _edits("names of values", _unname_values, named_values(program))
    yield from _edits("names of results", _unname_results, results)
    yield from _edits("labels", _rename_labels, labels)
    yield from _edits(
        "locations", _drop_locations, (op.uid for op in graph.ops if has_location(op))
    )
    yield from _edits("text attributes", _drop_entries, _droppable(program, strings))


def _edits(
    what: str, change: Callable[[Sequence[T], Program], Program], found: Iterable[T]
) -> Iterator[Edit]:
    items = tuple(dict.fromkeys(found))
    size = len(items) // MOST_EDITS + 1
    for start in range(0, len(items), size):
        some = items[start : start + size]
        yield Edit((what, some), f"without some {what}", partial(change, some))


def _fresh(stem: str, taken: Container[str]) -> Iterator[str]:
    return (name for number in itertools.count() if (name := f"{stem}{number}") not in taken)


def _rename_symbols(old: Sequence[str], program: Program) -> Program:
    graph, names = program.graph, {}
    taken = {*graph.symbols, *graph.referrers}
    functions, others = _fresh("f", taken), _fresh("s", taken)
    for name in old:
        op = graph.symbols.get(name, [program.root])[0]
        if op is program.root:
            new = "module"
        elif "#entry" in op.attrs or graph.entries == [op]:
            new = ENTRY_NAME
        else:
            new = "mesh" if "mesh" in op.attrs else ""
        if not new or new in taken:
            new = next(functions if op.is_function else others)
        names[name] = new
        taken.add(new)
    return program.with_root(map_attrs(program.root, lambda attrs: attrs.renamed(names)))


def _unname_values(uids: Sequence[int], program: Program) -> Program:
    values = filter(None, map(program.graph.value_by_uid.get, uids))
    unnamed = {value: replace(value, name="") for value in values}
    return program.with_root(substitute(program.root, unnamed))


def _unname_results(uids: Sequence[int], program: Program) -> Program:
    def unname(op: Op) -> Op:
        return replace(op, attrs=op.attrs.updated({"#tuple": ""})) if op.uid in uids else op

    return program.with_root(map_ops(program.root, unname))


def _drop_locations(uids: Sequence[int], program: Program) -> Program:
    chosen = set(uids)
    return with_locations(program, lambda op: "" if op.uid in chosen else op.loc)


def _rename_labels(labels: Sequence[tuple[str, StringUse]], program: Program) -> Program:
    values = [value for op in program.graph.ops for value in op.values()]
    texts = {op.attrs.text for op in program.graph.ops} | {value.attrs.text for value in values}
    texts |= {leaf.element for value in values for leaf in value.type.leaves()}
    taken = {string[1:-1] for text in texts for string in STRING.findall(text)}
    fresh = {use: _fresh(stem, taken) for use, stem in STEMS.items()}
    names = {(text, use): next(fresh[use]) for text, use in labels}

    def in_text(text: str, op_name: str = "", key: str = "") -> str:
        pieces, at = [], 0
        for match, use in strings_in(text, op_name, key):
            if new := names.get((match[0][1:-1], use)):
                is_sized = op_name in SIZED_LABELS and key == "value"
                pieces += [text[at : match.start() + 1], _filler(match[0]) if is_sized else new]
                at = match.end() - 1
        return "".join(pieces) + text[at:]

    def in_attrs(attrs: Attrs, op_name: str = "") -> Attrs:
        new = {key: in_text(text, op_name, key) for key, text in attrs.items()}
        return attrs if new == dict(attrs) else attrs.updated(new)

    def in_type(leaf: Type) -> Type:
        return replace(leaf, element=in_text(leaf.element), extra=in_text(leaf.extra))

    def in_op(op: Op) -> Op:
        attrs = in_attrs(op.attrs, op.name)
        return op if attrs is op.attrs else replace(op, attrs=attrs)

    types = {type: type.map(in_type) for type in {value.type for value in values}}
    retyped = {v: replace(v, type=types[v.type]) for v in values if types[v.type] != v.type}
    root = map_ops(substitute(program.root, retyped), in_op)
    return program.with_root(map_attrs(root, in_attrs))


def _filler(string: str) -> str:
    """As many bytes as the quoted `string`, and still ended as C needs it."""
    text = string[1:-1].encode(errors="surrogateescape").decode("latin-1")
    *others, last = BYTE.findall(text)
    return "x" * len(others) + (last if last == "\\00" else "x")


def _droppable(program: Program, strings: Sequence[PrivateString]) -> list[tuple[str, str]]:
    """Attributes, as key and text, that no op needs in order to be what it is."""
    wanted: dict[tuple[str, str], bool] = {}
    for each in strings:
        if each.attrs and each.use is StringUse.UNKNOWN:
            is_the_ops = each.attrs is each.op.attrs and each.op.name in CHOSEN_BY_STRINGS
            is_needed = is_the_ops or each.key in each.attrs.properties or each.key[0] == "#"
            entry = each.key, each.attrs[each.key]
            wanted[entry] = wanted.get(entry, True) and not is_needed
    for op in program.graph.ops:
        for attrs in (op.attrs, *op.operand_attrs, *(value.attrs for value in op.values())):
            wanted |= {(key, attrs[key]): True for key in attrs if key in NAMING}
    return [entry for entry, is_wanted in wanted.items() if is_wanted]


def _drop_entries(entries: Sequence[tuple[str, str]], program: Program) -> Program:
    chosen = set(entries)

    def drop(attrs: Attrs) -> Attrs:
        gone = [key for key, text in attrs.items() if (key, text) in chosen]
        return attrs.updated(dict.fromkeys(gone)) if gone else attrs

    return program.with_root(map_attrs(program.root, drop))
