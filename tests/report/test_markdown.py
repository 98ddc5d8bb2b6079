import pytest
from markdown_it import MarkdownIt

from oracles import Signature
from reducer.report.failure import excerpt, headline
from reducer.report.markdown import clipped, code, fence
from reducer.report.plain import plain

AWKWARD = [
    "```\n# out",
    "a\n````\n~~~\n</details>",
    "`",
    " ```\r```\r# out",
    "`" * 500 + "\n# out",
    "@someone #1 <img>",
    "",
]


@pytest.mark.parametrize("text", AWKWARD)
def test_nothing_breaks_out_of_a_fence(text):
    tokens = MarkdownIt().parse(f"{fence(text, 'mlir')}\n\nafter")
    assert [token.type for token in tokens] == [
        "fence",
        "paragraph_open",
        "inline",
        "paragraph_close",
    ]
    assert tokens[2].content == "after"


@pytest.mark.parametrize("text", AWKWARD)
def test_nothing_breaks_out_of_a_span(text):
    _, inline, _ = MarkdownIt().parse(f"a {code(text)} b")
    assert [child.type for child in inline.children] == ["text", "code_inline", "text"]


def test_plain_text():
    assert plain("\x1b[1;31merror\x1b[0m\x1b]8;;http://x\x1b\\:\ta\r\nb\rc") == "error:\ta\nb\nc"
    assert plain("\x00\x1bc\x9b\u202e\udc80é") == "\ufffd\ufffdc\ufffd\ufffd\ufffdé"


def test_clipping_keeps_both_ends():
    text = "\n".join(f"line {n}" for n in range(1000))
    short = clipped(text, 200)
    assert short.startswith("line 0\n") and short.endswith("\nline 999") and "left out" in short
    assert len(short) < 250 and len(clipped("x" * 9999, 200)) < 250
    assert clipped(text, len(text)) == text


@pytest.mark.parametrize(
    "error",
    [
        "a.mlir:1:2: error: 'tensor.collapse_shape' op expected",
        "F1225 04:46:48.914429   30475 hlo_instruction.cc:1615] Invalid binary instruction opcode copy",
        "JaxRuntimeError: INTERNAL: RET_CHECK failure",
        "Stack dump:",
    ],
)
def test_the_excerpt_starts_near_the_error(error):
    output = "\n".join(
        ["warning: " + "x" * 999] * 100 + [error] + ["\t"] * 50 + ["frame"] * 100 + ["last"]
    )
    lines = excerpt(output).split("\n")
    assert (lines[3], lines[4], lines[-1]) == (error, "frame", "last")
    assert len(lines) < 50 and max(map(len, lines)) < 420


@pytest.mark.parametrize(
    ("signature", "words"),
    [
        (Signature("signal", code="SIGFPE", stage="Annotate"), "SIGFPE in Annotate"),
        (Signature("signal", code="SIGSEGV", frames=("lib.so+0x1", "walk")), "SIGSEGV in walk"),
        (Signature("check", "Bad opcode", stage="Promotion"), "Promotion: Bad opcode"),
        (Signature("hang"), "does not finish in 30 s"),
        (Signature("mismatch", "values differ"), "wrong result: values differ"),
        (Signature("accepted"), "the test fails"),
        (Signature("diagnostic", "x" * 500), "x" * 117 + "..."),
    ],
)
def test_headlines(signature, words):
    assert headline(signature, 30) == words
