"""Finds what may be the user's own in a program: every string that is not known to be harmless."""

from __future__ import annotations

import enum
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from reducer.dialects import private as known
from reducer.dialects.structure import ENTRY_NAME
from reducer.dialects.unverified import LONGEST_FLOAT_SETTING, is_unverified
from reducer.ir import Attrs, Op, Program

NEUTRAL_SYMBOL = re.compile(rf"{ENTRY_NAME}|module|mesh|(?:f|s)\d+")
GIVEN_BY_XLA = re.compile(r"(?:main|region_\d+)\.\d+")
"""It names any program's computations so, and the input's own may match by chance."""
NEUTRAL_TUPLE = re.compile(r"(?:tuple(?:\.\d+)*)?")
NUMBERED = re.compile(r"\.\d+(?![^.])")
# HLO puts the axes of a mesh in single quotes. A quoted symbol is matched only to be passed over.
STRING = re.compile(r"""@?"[^"\\]*(?:\\.[^"\\]*)*"|'[^'"]*'""", re.S)
RESOURCE = re.compile(r"dense_resource<([^<>]+)>")
NUMBERS = re.compile(
    r'(?:dense<["\[][^<>]*|dense_resource<[^<>]*|sparse<[^<>]*)> : '
    r"(?P<type>(?:tensor|vector)<(?P<shape>(?:\d+x)*)(?P<element>\w+)[^<>]*>)"
)
"""Data of more than one value, anywhere in an attribute of MLIR."""
HEX_DATA = re.compile(r"0x[\dA-Fa-f\0]*")
"""With the marks that stand for bulky data."""
FILLER = re.compile(r"x*(?:\\00)?")
WORD = re.compile(r"[^\W\d_]{2,}")
CODE_OR_ADDRESS = re.compile(r"\d{7}|\d[-./]\d+[-./]\d|\\[\dA-Fa-fx]")
"""What tells something without words: a long number, a date, a host, escaped bytes."""
CONTEXT = 80
"""Characters before a string that can say what it is."""
LONGEST_SHOWN = 80
SHORTEST_TRACED = 4
"""Shorter texts turn up in any file by chance."""


class StringUse(enum.Enum):
    """What a string is to its op."""

    LABEL = enum.auto()
    """Any other text will do, if equal ones stay equal."""
    AXIS = enum.auto()
    """The same, for an axis of a mesh."""
    DATA = enum.auto()
    UNKNOWN = enum.auto()
    """It may give its op its meaning."""


@dataclass(frozen=True)
class PrivateString:
    text: str
    """Without its quotes."""
    use: StringUse
    op: Op
    key: str = ""
    """The attribute that holds it; empty for a type."""
    attrs: Attrs | None = None


def _has_only_known_words(text: str) -> bool:
    words = (match[0].lower() for match in WORD.finditer(text))
    return all(word in known.VOCABULARY for word in words) and not CODE_OR_ADDRESS.search(text)


def is_harmless(text: str) -> bool:
    is_public = FILLER.fullmatch(text) or known.PUBLIC_NAME.fullmatch(text)
    return bool(is_public) or _has_only_known_words(text)


def strings_in(
    text: str, op_name: str = "", key: str = ""
) -> Iterator[tuple[re.Match[str], StringUse]]:
    """The strings of a type, or of the attribute `key`, that are not harmless."""
    if '"' not in text and "'" not in text:
        return
    outside = STRING.sub('""', text)
    use = StringUse.UNKNOWN
    if known.LABELS.get(op_name) == key or known.HOLDS_LABELS.search(outside):
        use = StringUse.LABEL
    elif known.HOLDS_AXES.search(outside):
        use = StringUse.AXIS
    for match in STRING.finditer(text):
        start, inner = match.start(), match[0][1:-1]
        before = f"{key}={text[:start]}" if start < CONTEXT else text[start - CONTEXT : start]
        if match[0].startswith("@") or known.NAMES_A_TARGET.search(before):
            continue
        if HEX_DATA.fullmatch(inner):
            yield match, StringUse.DATA
        elif not is_harmless(inner):
            yield match, StringUse.LABEL if known.STARTS_LABEL.search(before) else use


def _all_attrs(program: Program) -> Iterator[tuple[Op, Attrs]]:
    """Once for each kind of op: most ops of a large program share their attributes."""
    seen: set[tuple[str, Attrs]] = set()
    for op in program.graph.ops:
        for attrs in (op.attrs, *op.operand_attrs, *(value.attrs for value in op.values())):
            if attrs and (op.name, attrs) not in seen:
                seen.add((op.name, attrs))
                yield op, attrs


def private_strings(program: Program) -> list[PrivateString]:
    """Those of attributes and types. Symbols and locations are not among them."""
    found = []
    for op, attrs in _all_attrs(program):
        for key, text in attrs.items():
            if key == "sym_name":
                continue
            strings = (*strings_in(key), *strings_in(text, op.name, key))
            found += [PrivateString(each[0][1:-1], use, op, key, attrs) for each, use in strings]
    types = {id(value.type): (value.type, op) for op in program.graph.ops for value in op.values()}
    for type, op in types.values():
        for text in (part for leaf in type.leaves() for part in (leaf.element, leaf.extra)):
            found += [PrivateString(each[0][1:-1], use, op) for each, use in strings_in(text)]
    return found


def private_symbols(program: Program) -> list[str]:
    """Those that it defines, declares or refers to."""
    graph = program.graph
    names = dict.fromkeys((*(op.symbol for op in graph.ops), *graph.referrers))
    return [name for name in names if name and not NEUTRAL_SYMBOL.fullmatch(name)]


def is_declared_only(program: Program, symbol: str) -> bool:
    """Then its name says what it is, to whoever links the program."""
    if symbol == program.root.symbol and symbol not in program.graph.symbols:
        return False
    ops = program.graph.symbols.get(symbol, ())
    return all("function_type" in op.attrs and not op.blocks for op in ops)


def named_values(program: Program) -> list[int]:
    """The uids of those whose names are more than their opcode and a number."""
    return sorted(
        value.uid
        for op in program.graph.ops
        for value in op.values()
        if NUMBERED.sub("", value.name).replace("-", "_") not in ("", op.name.partition(".")[2])
    )


def is_weight(numbers: re.Match[str]) -> bool:
    """For a match of `NUMBERS`. Integers, and a few floats, may say what an op does."""
    elements = math.prod(map(int, numbers["shape"].split("x")[:-1]))
    return numbers["element"].startswith(("f", "bf")) and elements > LONGEST_FLOAT_SETTING


def holds_data(program: Program, op: Op) -> bool:
    """Whether it has numbers that may be the user's: as a constant, or as an unknown op."""
    literal = program.codec.literal(op)
    if literal and not literal.splat and known.ARCHIVED_WEIGHT not in op.attrs.text:
        return True
    return is_unverified(op) and any(map(is_weight, NUMBERS.finditer(op.attrs.text)))


def has_location(op: Op) -> bool:
    return bool(op.loc) or any(value.loc for value in op.values())


def leftovers(program: Program) -> list[str]:
    """What a scrubbed program still holds that may be the user's own."""
    graph = program.graph
    names = [
        name
        for name in private_symbols(program)
        if not (is_declared_only(program, name) and known.PUBLIC_NAME.fullmatch(name))
    ]
    names += [graph.value_by_uid[uid].name for uid in named_values(program)]
    found = [f"the name {_shown(name)}" for name in names]
    for each in private_strings(program):
        if each.use is StringUse.DATA:
            found.append(f"the data of {each.op.name}")
        elif each.use is StringUse.AXIS:
            found.append(f"the mesh axis name {_shown(each.text)}")
        elif each.key not in known.PAYLOADS:
            found.append(f'the text "{_shown(each.text)}" on {each.op.name}')
    for op, attrs in _all_attrs(program):
        for key, text in attrs.items():
            if key in known.PAYLOADS and not _has_only_known_words(text):
                found.append(f"{key} on {op.name}: {_shown(text)}")
            found += [f"the name {_shown(name)} of a weight" for name in RESOURCE.findall(text)]
        if not NEUTRAL_TUPLE.fullmatch(name := attrs.get("#tuple", "")):
            found.append(f"the name {_shown(name)}")
    for op in graph.ops:
        if holds_data(program, op):
            found.append(f"the data of {op.name}")
        if has_location(op):
            found.append(f"the location of {op.name}")
    return list(dict.fromkeys([*found, *_in_trailer(program)]))


def _in_trailer(program: Program) -> Iterator[str]:
    """MLIR's weights are there, and whatever else a tool has attached to the file."""
    for (_, owner, name), text in getattr(program.extras, "resources", {}).items():
        is_pipeline = owner == "mlir_reproducer" and "/" not in text
        if owner != "builtin" and not is_pipeline and any(strings_in(text)):
            yield f"the resource {_shown(name)} of {_shown(owner)}"


def removed_texts(original: Program, result: Program) -> frozenset[str]:
    """The private strings and symbols of `original` that `result` no longer has."""

    def texts(program: Program) -> set[str]:
        strings = (each.text for each in private_strings(program) if each.use is not StringUse.DATA)
        symbols = (each for each in private_symbols(program) if not GIVEN_BY_XLA.fullmatch(each))
        return {*strings, *symbols}

    gone = texts(original) - texts(result)
    return frozenset(
        each for each in gone if len(each) >= SHORTEST_TRACED and not is_harmless(each)
    )


def _shown(text: str) -> str:
    text = text.replace("\0", "")
    return text if len(text) <= LONGEST_SHOWN else f"{text[:LONGEST_SHOWN]}..."
