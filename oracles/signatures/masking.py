"""Hides the parts of a message that change as a program shrinks or moves."""

from __future__ import annotations

import re

from click import unstyle

MAX_INPUT = 8000
MAX_WORDS, MAX_WORD = 64, 200
"""A message is cut by words, so that where it ends does not depend on the length of a name."""
NAME = "<name>"

_ELEMENT = r"(?:bf16|tf32|f\d+(?:[Ee]\d\w*)?|[su]?i\d{1,3}|[suc]\d{1,3}|pred)"

LONG_WORD = re.compile(rf"(?<!\S)(\S{{{MAX_WORD // 2}}})\S+(\S{{{MAX_WORD // 2}}})")
MLIR_TYPE_START = re.compile(r"\b(?:tensor|memref|vector|complex|tuple)<|![\w.]+<")
MLIR_ATTRIBUTE_START = re.compile(
    r"#[\w.]+<|\b(?:dense|dense_resource|array|affine_map|affine_set|strided)<"
)
LOCATION_START = re.compile(r"\s*\bloc\(|,?\s*\b(?:metadata|frontend_attributes)=\{")
TIME = re.compile(r"\b(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?Z?")
SOURCE_PATH = re.compile(r"(?<![\w.+/-])[\w.+/-]*/([\w+-]+\.(?:cc|cpp|cxx|c|h|hpp|inc))\b")
PATH = re.compile(
    r"(?<![\w>)/])(?:\.{0,2}|~)/[\w.+@-][\w.+@/-]*(?::\d+)*"
    r"|(?<![\w.+/-])[\w.+/-]+\.(?:mlir|mlirbc|hlo|pb|py|neff|vmfb)\b(?::\d+)*"
)
ADDRESS = re.compile(r"\b0x[0-9a-fA-F]+\b|\b(?=[a-f-]{0,36}\d)[0-9a-f]{8}[0-9a-f-]{4,}\b")
HLO_SHAPE = re.compile(rf"\b(?:{_ELEMENT}|token)\[[\d,<=? ]*\](?:\{{[^{{}}]*\}})?")
HLO_SHARDING = re.compile(
    r"\{(?:devices=[^{}]*(?:\{[^{}]*\})?|replicated|manual|maximal device=\d+)\}"
)
ELEMENT_TYPE = re.compile(
    rf"\b(?:(?:[\d?]+x|(?:nx)?v\d+)*{_ELEMENT}|BF16|[FSUC](?:8|16|32|64|128)|PRED|b?float\d+|u?int\d+)\b"
)
VALUE_NAME = re.compile(r"%[\w.$#-]*\w")
SYMBOL_NAME = re.compile(r'@(?:"[^"]*"|[\w.$-]*\w)(?:::@[\w.$-]*\w)*')
NUMBERED_NAME = re.compile(
    r"(?<![\w.$-])(?![A-Z_\d]+\b(?!\.\d))[A-Za-z_][\w$-]*?(?:\.[A-Za-z_][\w-]*?)*?[._]\d+(?![a-wyz\d])[\w$]*"
    r"(?:[.-]\w+)*"
)
NUMBER = re.compile(
    r"(?<![\w.])-?\d+(?:\.\d+)?(?:e[+-]?\d+)?(?:x[\d?]+)*(?:st|nd|rd|th|[mun]?s|[KMGT]i?B|B)?\b"
)
LETTERED_NUMBER = re.compile(r"\b[dt]\d+\b")
"""A dimension of an affine map, or a node of LLVM's instruction selector."""
TEMPORARY_NAME = re.compile(r"\btmp\.?(?=\w{6})\w+")
GLUED_NUMBER = re.compile(r"(?<![\w.])[A-Za-z_]+\d\w*")
MEANINGFUL_NUMBER = re.compile(
    r"[A-Z_]+\d{3,4}|[A-Za-z_]+\d[dD](?![a-z\d])\D*|_*(?i:atan|expm?|log|relu|gfx|trn|inf|avx|sse)\d.*"
)
"""An error code, a rank as in `conv2d`, a function such as `log2`, or a processor."""
DIGITS = re.compile(r"\d+")
INDEX_COMMENT = re.compile(r"/\*index=\w+\*/")
SIZES = re.compile(r"(?<![\w.])(?:N|\?)(?:(?:, ?| ?[x*] ?| )(?:N|\?)(?!\w))+")
REPEATS = re.compile(r"(?<!\w)('?(?:<type>|<name>|\w+N|\[N\]|\{N\}|\(N\))'?)(?:,? ?\1(?!\w))+")
EMPTY_LIST = re.compile(r"(?<![\w>)])(?:\[\]|\(\))|\{\}|[\[(] ?(?:\?|N),? ?[\])]")
NESTED_LIST = re.compile(r"\((<type>)\)|\[(\[N\])\]|\{(\{N\})\}|\((\(N\)),?\)")
MOST_NESTING = 8

_JOINED_OPCODE = (
    r"all_(?:gather|reduce|to_all)|batch_norm_(?:grad|inference|training)|bitcast_convert"
    r"|collective_permute|custom_call|dynamic(?:_update)?_slice|get_tuple_element|opt_barrier"
    r"|reduce_(?:precision|scatter|window)|rng_bit_generator|select_and_scatter|triangular_solve"
)
_OPCODE = _JOINED_OPCODE.replace("_", "[_-]") + (
    r"|abs|add|atan2|bitcast|broadcast|call|ceil|clamp|compare|concatenate|conditional|constant"
    r"|convert|convolution|copy|cosine|divide|dot|exponential|floor|fusion|gather|iota|log|logistic"
    r"|maximum|minimum|multiply|negate|pad|parameter|power|reduce|remainder|reshape|reverse|rng"
    r"|rsqrt|scatter|select|sign|sine|slice|sort|sqrt|subtract|tanh|transpose|tuple"
)
NAME_BEFORE_SHAPE = re.compile(r'(?<=")(?<!vs ")[\w-]+(?=" \(?<type>)')
"""After `vs` stands what a pass has just made. It is not yet numbered, and tells which rewrite."""
OPCODE_AS_NAME = re.compile(
    r"""(\b(?i:instruction|tensor|buffer|value|memloc|location|named?|found):? ['"`]?)"""
    rf"(?:{_OPCODE})(?:_\w+)?(?![\w(-]|\.\w| op)"
    rf"|(?<![\w.'`-])(?:{_JOINED_OPCODE})(?![\w(]|\.\w| op)"
)
"""After a word that brings in a name, or with the underscores that only a name has."""
ABOUT_A_KIND = re.compile(r"support|implement|legaliz|lower|handle|opcode|unknown|invalid", re.I)


def shortened(text: str) -> str:
    """Patterns may take time that is quadratic in the length of a word, such as a constant."""
    return LONG_WORD.sub(r"\1\2", text)[:MAX_INPUT]


def mask(text: str) -> str:
    """One line without shapes, types, numbers, value names, paths, addresses and times."""
    text = " ".join(shortened(unstyle(text)).split())
    text = replace_bracketed(text, LOCATION_START, "")
    text = replace_bracketed(text, MLIR_ATTRIBUTE_START, "<attribute>")
    text = replace_bracketed(text, MLIR_TYPE_START, "<type>")
    for pattern, replacement in (
        (INDEX_COMMENT, ""),
        (TIME, "<time>"),
        (SOURCE_PATH, r"\1"),
        (PATH, "<path>"),
        (ADDRESS, "N"),
        (HLO_SHARDING, "<sharding>"),
        (HLO_SHAPE, "<type>"),
        (VALUE_NAME, NAME),
        (SYMBOL_NAME, NAME),
        (NUMBERED_NAME, NAME),
        (TEMPORARY_NAME, NAME),
        (ELEMENT_TYPE, "<type>"),
        (NUMBER, "N"),
        (LETTERED_NUMBER, "N"),
    ):
        text = pattern.sub(replacement, text)
    text = without_bare_names(_collapse_lists(GLUED_NUMBER.sub(_without_number, text)))
    return " ".join(word[:MAX_WORD] for word in text.split()[:MAX_WORDS])


def without_bare_names(masked: str) -> str:
    """XLA names the first instruction of a kind by its opcode alone: `add`, and then `add.1`.

    Only the words around it tell such a name from the kind of op, which must stay.
    """
    masked = NAME_BEFORE_SHAPE.sub(NAME, masked)
    return masked if ABOUT_A_KIND.search(masked) else OPCODE_AS_NAME.sub(rf"\1{NAME}", masked)


def _without_number(word: re.Match[str]) -> str:
    """`buf22` keeps its stem. A word with several numbers in it is made up, as a hash is."""
    if MEANINGFUL_NUMBER.fullmatch(word[0]):
        return word[0]
    stem, numbers = DIGITS.subn("N", word[0])
    return stem if numbers == 1 else NAME


def _collapse_lists(text: str) -> str:
    """Make a list read the same at any length, since ranks and operand counts shrink."""
    text = EMPTY_LIST.sub(lambda empty: f"{empty[0][0]}N{empty[0][-1]}", SIZES.sub("N", text))
    for _ in range(MOST_NESTING):
        text = NESTED_LIST.sub(r"\1\2\3\4", REPEATS.sub(r"\1", text))
    return text


def replace_bracketed(text: str, start: re.Pattern[str], replacement: str) -> str:
    """Replace each match of `start`, which ends in a bracket, through its closing bracket."""
    pieces, position = [], 0
    while match := start.search(text, position):
        pieces += [text[position : match.start()], replacement]
        position = closing_bracket(text, match.end() - 1) + 1
    return "".join([*pieces, text[position:]])


def closing_bracket(text: str, index: int) -> int:
    """The index of the bracket that closes the one at `index`, else the end of the text."""
    opening = text[index]
    closing, depth = {"<": ">", "(": ")", "{": "}", "[": "]"}[opening], 0
    for position in range(index, len(text)):
        if text[position] == opening:
            depth += 1
        elif text[position] == closing and text[position - 1 : position + 1] != "->":
            depth -= 1
            if depth == 0:
                return position
    return len(text)
