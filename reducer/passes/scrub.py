"""Removing the user's names. Weights and locations have passes of their own."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from reducer.dialects.attributes import FREE_TEXT, NAMING, OPAQUE_PAYLOADS, PARAMETER_NAME
from reducer.dialects.structure import ENTRY_NAME
from reducer.ir import Attrs, Op, Program
from reducer.ir.rewrite import map_attrs, replace_ops, substitute
from reducer.passes.attributes import attribute_edits
from reducer.passes.edit import Edit, edit_op

NEUTRAL_SYMBOL = re.compile(rf"{ENTRY_NAME}|module|mesh|(?:f|s)\d+")
NEUTRAL_PARAMETER = re.compile(r'"p\d+"')
NEUTRAL_TUPLE = re.compile(r"(?:tuple(?:\.\d+)*)?")
NUMBERED = re.compile(r"(?:\.\d+)*$")
NAMED_AXIS = re.compile(r'"([^"]+)"=\d')
NEUTRAL_AXIS = re.compile(r"[a-z]|a\d+")


def _rename_symbol(program: Program, old: str) -> Program:
    graph = program.graph
    op = graph.symbols.get(old, [program.root])[0]
    if op is program.root:
        new = "module"
    elif "#entry" in op.attrs or graph.entries == [op]:
        new = ENTRY_NAME
    else:
        new = "mesh" if "mesh" in op.attrs else ""
    number = 0
    while not new or new in graph.symbols:
        new, number = f"{'f' if op.is_function else 's'}{number}", number + 1
    return program.with_root(map_attrs(program.root, lambda attrs: attrs.renamed({old: new})))


def _is_declaration(op: Op) -> bool:
    """Its name says what it is to whoever links the program."""
    return "function_type" in op.attrs and not op.blocks


def _named_values(program: Program) -> set[int]:
    """Those whose names are more than their opcode and a number."""
    return {
        value.uid
        for op in program.graph.ops
        for value in op.values()
        if NUMBERED.sub("", value.name).replace("-", "_") not in ("", op.name.partition(".")[2])
    }


def _unname_value(program: Program, uid: int) -> Program | None:
    value = program.graph.value_by_uid.get(uid)
    if not value:
        return None
    return program.with_root(substitute(program.root, {value: replace(value, name="")}))


def _set_attribute(program: Program, op: Op, key: str, text: str) -> Program:
    new = replace(op, attrs=op.attrs.updated({key: text}))
    return program.with_root(replace_ops(program.root, {op.uid: [new]}))


def _rename_axis(program: Program, old: str, new: str) -> Program:
    def rename(attrs: Attrs) -> Attrs:
        found = {k: v for k, v in attrs.items() if f'"{old}"' in v and ("sdy" in v or "mesh" in k)}
        return (
            attrs.updated({k: v.replace(f'"{old}"', f'"{new}"') for k, v in found.items()})
            if found
            else attrs
        )

    return program.with_root(map_attrs(program.root, rename))


def scrub_names(program: Program) -> Iterator[Edit]:
    """Rename symbols, values, mesh axes and archived weights, and drop attributes with names."""
    graph = program.graph
    yield from attribute_edits(program, NAMING.__contains__)
    for name in dict.fromkeys(
        op.symbol for op in graph.ops if op.symbol and not _is_declaration(op)
    ):
        if not NEUTRAL_SYMBOL.fullmatch(name):
            yield Edit(
                ("rename", name), f"without the name {name}", partial(_rename_symbol, old=name)
            )
    for uid in sorted(_named_values(program)):
        name = graph.value_by_uid[uid].name
        yield Edit(("unname", uid), f"without the name {name}", partial(_unname_value, uid=uid))
    meshes = (op.attrs["mesh"] for op in graph.ops if "mesh" in op.attrs)
    for number, axis in enumerate(
        dict.fromkeys(a for mesh in meshes for a in NAMED_AXIS.findall(mesh))
    ):
        if not NEUTRAL_AXIS.fullmatch(axis):
            rename = partial(_rename_axis, old=axis, new=f"a{number}")
            yield Edit(("axis name", axis), f"without the mesh axis name {axis}", rename)
    for number, op in enumerate(graph.ops):
        if (key := FREE_TEXT.get(op.name)) and op.attrs.get(key, '"x"') != '"x"':
            yield edit_op(op, f"without the text of {op.name}", _set_attribute, key, '"x"')
        if not NEUTRAL_TUPLE.fullmatch(op.attrs.get("#tuple", "")):
            yield edit_op(op, "without the name of the result", _set_attribute, "#tuple", "")
        for key, text in op.attrs.items():
            if (match := PARAMETER_NAME.search(text)) and not NEUTRAL_PARAMETER.fullmatch(match[0]):
                neutral = PARAMETER_NAME.sub(f'"p{number}"', text)
                yield edit_op(op, f"without the name {match[0]}", _set_attribute, key, neutral)


def leftovers(program: Program) -> list[str]:
    """What a scrubbed program still holds that may be the user's own."""
    found = [edit.description.removeprefix("without ") for edit in scrub_names(program)]
    for op in program.graph.ops:
        literal = program.codec.literal(op)
        if literal and not literal.splat and not PARAMETER_NAME.search(op.attrs.text):
            found.append(f"the data of {op.name}")
        if op.loc:
            found.append(f"the location of {op.name}")
        found += [f"{key} on {op.name}" for key in op.attrs if key in OPAQUE_PAYLOADS]
    return list(dict.fromkeys(found))
