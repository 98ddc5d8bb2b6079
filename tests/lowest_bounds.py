"""One use of each dependency, for `make test-lowest` alone, on the oldest releases that we admit."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path

import pytest

from reducer.formats.hlo import proto
from tests.corpus.standin_compiler import fill

PROTO = Path(__file__).parents[1] / "examples" / "corpus" / "xla-spmd-ring-shift" / "input.pb"
SOUND = """func.func @main(%x: tensor<4xbf16>) -> tensor<4xbf16> {
  %y = stablehlo.tanh %x : tensor<4xbf16>
  return %y : tensor<4xbf16>
}"""
UNKNOWN_CALL = """func.func @main(%x: tensor<4xbf16>) -> tensor<4xbf16> {
  %y = stablehlo.tanh %x : tensor<4xbf16>
  %z = stablehlo.custom_call @missing(%y) : (tensor<4xbf16>) -> tensor<4xbf16>
  return %z : tensor<4xbf16>
}"""


def reduce(*args):
    run = subprocess.run([sys.executable, "-m", "reducer", *args], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


@pytest.mark.parametrize("command", [(), ("corpus",), ("diagnose",)])
def test_help(command):
    assert "--toolchain DIR" in reduce(*command, "--help")


def test_a_proto_is_rewritten():
    module = proto.unwrap(PROTO.read_bytes())
    assert proto.module_span(proto.for_old_readers(module))


def test_a_night_with_the_installed_jaxlib(tmp_path):
    files = {
        "reduce.toml": 'oracle = "xla"',
        "call.mlir": UNKNOWN_CALL,
        "run/reduce.toml": "run = true",
        "run/sound.mlir": SOUND,
    }
    out = tmp_path / "out"
    printed = reduce("corpus", fill(tmp_path / "cases", files), "-o", out, "-j1", "--toolchain", sys.prefix)  # fmt: skip
    summary = json.loads((out / "summary.json").read_text())
    assert [(case["status"], case["message"]) for case in summary["cases"]] == [("new", ""), ("passes", "")]  # fmt: skip
    repro = summary["groups"][0]["repro"]
    assert repro["ops_after"] == 1 and "1 new" in printed
    assert json.loads((out / repro["folder"] / "result.json").read_text())["faults"] == []
