"""Colours for MLIR and HLO text, for which Pygments has no lexer."""

from __future__ import annotations

import re

from rich.text import Text

TOKEN = re.compile(
    r"(?P<comment>//.*|/\*.*?\*/)"
    r'|(?P<op>"\w+\.[\w.]+"(?=\()|[a-z_]\w*(?:\.\w+)+(?![\w.]| =)|(?<=[\]})] )[a-z][\w-]*(?=\())'
    r'|(?P<string>"(?:[^"\\\n]|\\.)*")'
    r"|(?P<value>[%^][\w.$-]+)"
    r"|(?P<symbol>[@#][\w.$]+)"
    r"|(?P<type>(?:tensor|memref|vector|![\w.]+)<[^<>\n]*>|[a-z]\w*\[[\d,<=?]*\])"
    r"|(?P<keyword>(?:module|return|attributes|HloModule|ENTRY|ROOT)\b)"
    r"|\w+"
)
STYLES = {
    "comment": "dim",
    "op": "bold green",
    "string": "yellow",
    "value": "blue",
    "symbol": "magenta",
    "type": "cyan",
    "keyword": "bold",
}


def highlighted(program: str) -> Text:
    text = Text(program)
    for token in TOKEN.finditer(program):
        if token.lastgroup:
            text.stylize(STYLES[token.lastgroup], *token.span())
    return text
