"""Colours for MLIR and HLO text, for which Pygments has no lexer."""

from __future__ import annotations

from typing import Any, ClassVar

from pygments.lexer import RegexLexer
from pygments.token import Comment, Keyword, Name, Number, String, Text

COMMENT = r"//.*|/\*.*?\*/"
OP_NAME = r'"\w+\.[\w.]+"(?=\()|\b[a-z_]\w*(?:\.\w+)+(?![\w.]| =)|(?<=[\]})] )[a-z][\w-]*(?=\()'
STRING = r'"(?:[^"\\\n]|\\.)*"'
VALUE = r"[%^][\w.$-]+"
SYMBOL = r"[@#][\w.$]+"
TYPE = r"(?:tensor|memref|vector|![\w.]+)<[^<>\n]*>|\b[a-z]\w*\[[\d,<=?]*\]"
KEYWORD = r"\b(?:module|return|attributes|HloModule|ENTRY|ROOT)\b"
NUMBER = r"-?\d[\w.+-]*"
OTHER = r"\w+|\s+|."


class ProgramLexer(RegexLexer):  # type: ignore[misc]
    tokens: ClassVar[dict[str, list[tuple[str, Any]]]] = {
        "root": [
            (COMMENT, Comment),
            (OP_NAME, Name.Function),
            (STRING, String),
            (VALUE, Name.Variable),
            (SYMBOL, Name.Decorator),
            (TYPE, Keyword.Type),
            (KEYWORD, Keyword),
            (NUMBER, Number),
            (OTHER, Text),
        ]
    }
