import os
import sys

import pytest

from tests.cli.workbench import OPT_TOOL, invoke, program

VALID = "func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {\n  return %x : tensor<4xf32>\n}\n"


def assert_refused(run, status, *words):
    assert (run.exit_code, run.stdout) == (status, ""), run.output
    assert all(word in run.stderr for word in words), run.stderr
    assert "Traceback" not in run.stderr and "Internal error" not in run.stderr
    assert len(run.stderr.splitlines()) < 12
    assert not os.path.exists("net.reduced")


def test_a_missing_file(bench):
    assert_refused(bench.reduce(source="gone/net.mlir"), 2, "gone/net.mlir")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (program()[:400].encode(), "whole"),
        (bytes(range(256)), "net.mlir"),
        (b"Dear diary\n", "net.mlir"),
    ],
    ids=["empty", "truncated", "binary", "prose"],
)
def test_a_file_that_is_no_program(bench, content, cause):
    bench.input.write_bytes(content)
    assert_refused(bench.reduce(), 2, "net.mlir", cause)
    assert bench.input.read_bytes() == content


def test_an_unknown_oracle(bench):
    assert_refused(invoke("net.mlir", "--oracle", "gcc"), 2, "gcc", "xla, iree")


def test_no_oracle(bench):
    assert_refused(invoke("net.mlir"), 2, "--oracle")


def test_a_compiler_that_is_not_installed(bench):
    assert_refused(
        invoke("net.mlir", "--oracle", "iree", "--toolchain", bench.scratch),
        2,
        "iree-compile",
        "pip install",
    )
    assert_refused(
        invoke("net.mlir", "--oracle", "command", "--", "no-such-cc"), 2, "no-such-cc", "Install"
    )


def test_rejected_flags(bench):
    assert_refused(bench.reduce(flags=["--unknown"]), 2, "--unknown")


def test_an_input_that_does_not_fail(bench):
    bench.input.write_text(program(bad=None))
    assert_refused(bench.reduce(), 1, "net.mlir does not fail", "--toolchain")


def test_a_test_that_accepts_an_empty_program(bench):
    run = invoke("net.mlir", "-q", "--oracle", "script", "--opt-tool", OPT_TOOL, "--", "true")
    assert_refused(run, 2, "even an empty program")


@pytest.mark.parametrize(
    ("options", "word"),
    [
        (["--budget", "soon"], "soon"),
        (["--memory", "8"], "8G"),
        (["--jobs", "0"], "above zero"),
        (["--match", "("], "regular expression"),
        (["--resume", "--overwrite"], "do not go together"),
        (["--no-such-option"], "No such option"),
        (["second.mlir"], "second.mlir"),
    ],
)
def test_bad_options(bench, options, word):
    assert_refused(bench.reduce(*options), 2, word)


def test_flags_are_not_taken_for_the_input(bench):
    assert_refused(invoke("--oracle", "iree", "--", "net.mlir"), 2, "INPUT")


def test_capture_needs_a_script_that_fails(bench):
    assert_refused(invoke("capture"), 2, "python train.py")
    assert_refused(invoke("capture", "--", sys.executable, "-c", "pass"), 1, "succeeded")


@pytest.mark.slow
def test_real_compilers_on_truncated_text_and_unknown_flags(bench):
    bench.input.write_text(VALID[:-20])
    assert_refused(invoke("net.mlir", "--oracle", "xla"), 2, "net.mlir", "cannot be read")
    bench.input.write_text(VALID)
    assert_refused(
        invoke("net.mlir", "--oracle", "iree", "--", "--no-such-flag"), 2, "--no-such-flag"
    )
