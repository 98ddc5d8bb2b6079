import contextlib
import io
import os
import pty
import re
import threading

import pytest
from rich.console import Console

from oracles import Signature
from reducer import Progress, Result
from reducer.cli.highlighting import STYLES, highlighted
from reducer.cli.progress import Display
from reducer.cli.summary import print_summary
from reducer.cli.terminal import print_wrapped, text
from tests.cli.workbench import PATIENCE

COLOUR = re.compile(r"\x1b\[(?:\d+;)*(?:3|9)\d(?:;\d+)*m")


def terminal(width):
    return Console(
        file=io.StringIO(), width=width, force_terminal=True, color_system=None, soft_wrap=True
    )


@pytest.mark.parametrize("width", [24, 40, 120])
def test_the_display_holds_every_figure_at_any_width(width):
    with Display(terminal(width), threading.Event()) as display:
        display(Progress("baseline", 5730, 131072, 1, 0, 2.0, 1200))
        display(Progress("a pass with a very long name indeed", 12, 64, 31, 4, 75.0, 1200, True))
    screen = terminal(width)
    screen.print(display, soft_wrap=False)
    shown = screen.file.getvalue()
    for fact in (
        "a pass with",
        "12 ops of 5,730",
        "64 elements",
        "31 calls",
        "4 cache hits",
        "of 20m00s",
    ):
        assert fact in shown
    assert max(map(len, shown.splitlines())) <= width


def test_wrapping_keeps_paths_whole():
    screen = terminal(24)
    print_wrapped(screen, text("See the file /a/very/long/path/to/a-file.mlir for more.\nNext."), 2)
    assert screen.file.getvalue().splitlines() == [
        "  See the file",
        "  /a/very/long/path/to/a-file.mlir",
        "  for more.",
        "  Next.",
    ]


@pytest.mark.parametrize("no_color", [False, True])
def test_in_a_terminal(bench, no_color):
    ours, theirs = pty.openpty()
    env = {"TERM": "xterm-256color", "COLUMNS": "100", **({"NO_COLOR": "1"} if no_color else {})}
    child = bench.start(bench.line(), env, stdout=theirs, stderr=theirs)
    os.close(theirs)
    seen = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(ours, 4096):
            seen += chunk
    os.close(ours)
    shown = seen.decode()
    assert child.wait(PATIENCE) == 0
    assert "checking the input" in shown and "cache hit" in shown and "func.return" in shown
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l")
    assert bool(COLOUR.search(shown)) != no_color


def test_the_summary_lists_parts_and_other_failures_and_clips_a_long_program(tmp_path):
    result = Result(
        "budget",
        "reduced.mlir",
        Signature("signal", code="SIGSEGV"),
        900,
        70,
        failure_rate=0.6,
        parts=[{"file": "dispatch.mlir", "ops": 3}],
        other_failures=[
            {"file": "other-failures/1.mlir", "signature": Signature("check", "[b]x").to_json()}
        ],
        pipelines=[{"given": "a,b", "needed": "only-b"}],
        matters=[f"without op{n}" for n in range(10)],
        text="\x1b[2Jline\n" * 70,
    )
    screen = terminal(300)
    print_summary(screen, result, tmp_path, verbose=False)
    shown = screen.file.getvalue()
    for words in (
        "The budget ended at 70 ops of 900",
        "in 60% of runs",
        "dispatch.mlir (3 ops)",
        "1.mlir: [b]x",
        "only-b",
        "and 2 more",
        "10 more lines",
        "--resume",
        f"reduce diagnose {tmp_path}",
        "NOT CONFIRMED",
        "any names and weights",
    ):
        assert words in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize(
    ("line", "tokens"),
    [
        (
            '%0 = stablehlo.add %a, @f {k = "s"} : tensor<4xf32> // c',
            {
                "%0": "value",
                "stablehlo.add": "op",
                "%a": "value",
                "@f": "symbol",
                '"s"': "string",
                "tensor<4xf32>": "type",
                "// c": "comment",
            },
        ),
        (
            "ROOT %r.1 = f32[4,6]{1,0} reduce-window(%x)",
            {
                "ROOT": "keyword",
                "%r.1": "value",
                "f32[4,6]": "type",
                "reduce-window": "op",
                "%x": "value",
            },
        ),
    ],
)
def test_highlighting(line, tokens):
    spans = {line[span.start : span.end]: span.style for span in highlighted(line).spans}
    assert spans == {token: STYLES[kind] for token, kind in tokens.items()}
