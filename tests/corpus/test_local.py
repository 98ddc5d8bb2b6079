"""`reduce corpus` as a user runs it, with worker processes."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from reducer import Options
from reducer.corpus import reduce_corpus
from tests.corpus.standin_compiler import error, fill, program, wait_until

PROGRAMS = Path(__file__).parents[1] / "oracles" / "programs"
HELD_AFTER = 6


@pytest.fixture
def start(corpus, out, standin):
    """Starts a night whose one reduction gets stuck in the stand-in."""
    fill(corpus, {"a.hlo": program("abs", "negate", "tanh", "abs", "floor")})
    standin.release(tanh=error("cannot lower tanh")).hold_after(HELD_AFTER)
    argv = [sys.executable, "-m", "reducer", "corpus", corpus, "-o", out, "--oracle", "command"]
    argv += ["--jobs", "1", "--fail-on", "new", "--", *standin.command]
    started = []

    def run() -> subprocess.Popen:
        started.append(subprocess.Popen(argv, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.communicate()


def ended(process: subprocess.Popen, out: Path) -> tuple[int, dict, str]:
    _, messages = process.communicate(timeout=200)
    return process.returncode, json.loads((out / "summary.json").read_text()), messages


def is_gone(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_killed_run_resumes_with_nothing_lost(start, out, standin):
    first = start()
    worker = standin.wait_until_held()
    compilers = [each.pid for each in psutil.Process(worker).children(recursive=True)]
    first.kill()
    wait_until(lambda: all(map(is_gone, [worker, *compilers])))
    standin.let_go()

    status, summary, _ = ended(start(), out)

    assert (status, summary["cases"][0]["status"]) == (1, "new")
    assert summary["groups"][0]["repro"]["ops_after"] == 1
    assert not set(standin.calls[:HELD_AFTER]) & set(standin.calls[HELD_AFTER:])
    status, summary, _ = ended(start(), out)
    assert (status, summary["oracle_calls"]) == (0, 0)


def test_a_killed_workers_case_is_redone(start, out, standin):
    night = start()
    os.kill(standin.wait_until_held(), signal.SIGKILL)
    standin.let_go()
    _, summary, messages = ended(night, out)
    assert "its worker died" in messages and summary["groups"][0]["repro"]["finished"]


def test_an_interrupted_run_reports_what_it_has(start, out, standin):
    night = start()
    standin.wait_until_held()
    night.send_signal(signal.SIGINT)
    status, summary, _ = ended(night, out)
    assert (status, summary["status"]) == (130, "interrupted")
    assert summary["groups"][0]["repro"]["finished"] is False


@pytest.mark.slow
@pytest.mark.long
def test_real_failures_of_two_compilers_are_grouped(corpus, out):
    window = (PROGRAMS / "cropping_window.hlo").read_text()
    contraction = (PROGRAMS / "empty_contraction.mlir").read_text()
    flags = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
    files = {
        "window.hlo": window,
        "renamed.txt": window.replace("image", "picture"),
        "resized.hlo": window.replace("[6,6]", "[12,9]").replace("[4,6]", "[10,9]"),
        "healthy.hlo": program("abs"),
        "corrupt.hlo": window[:200],
        "iree/reduce.toml": f'oracle = "iree"\nflags = {json.dumps(flags)}',
        "iree/dot.mlir": contraction,
        "iree/resized.mlir": contraction.replace("6x", "24x"),
    }
    argv = [sys.executable, "-m", "reducer", "corpus", fill(corpus, files), "-o", out, "--json"]
    argv += ["--toolchain", sys.prefix]

    first, second = (json.loads(subprocess.check_output(argv, timeout=600)) for _ in range(2))

    assert sorted(group["cases"] for group in first["groups"]) == [
        ["iree/dot.mlir", "iree/resized.mlir"],
        ["renamed.txt", "resized.hlo", "window.hlo"],
    ]
    assert [case["status"] for case in first["cases"][:2]] == ["error", "passes"]
    assert all(group["repro"]["finished"] for group in first["groups"])
    assert second["oracle_calls"] == 0


WINDOW_IN_WINDOW = """func.func @main(%row: tensor<6xf32>, %outer: tensor<i32>, %inner: tensor<i32>) -> tensor<1xf32> {
  %page = stablehlo.dynamic_slice %row, %outer, sizes = [3] : (tensor<6xf32>, tensor<i32>) -> tensor<3xf32>
  %item = stablehlo.dynamic_slice %page, %inner, sizes = [1] : (tensor<3xf32>, tensor<i32>) -> tensor<1xf32>
  return %item : tensor<1xf32>
}"""
UNKNOWN_INSTRUCTION = """tt.func public @kernel(%out: !tt.ptr<i32>, %n: i32) {
  %twice = arith.addi %n, %n : i32
  %r = tt.elementwise_inline_asm "frobnicate.b32 $0, $1;" {constraints = "=r,r", packed_element = 1 : i32, pure = true} %twice : i32 -> i32
  tt.store %out, %r : !tt.ptr<i32>
  tt.return
}"""


@pytest.mark.slow
@pytest.mark.long
def test_cases_are_run_on_their_own_inputs(corpus, out, executor):
    fill(corpus, dict.fromkeys(("beyond.mlir", "within.mlir"), WINDOW_IN_WINDOW))
    for name, inner in {"beyond": 4, "within": 1}.items():
        np.savez(corpus / name, np.arange(6, dtype=np.float32), np.int32(0), np.int32(inner))
    options = Options(reference="interpreter", diagnose=False)

    first, second = (reduce_corpus(corpus, "xla", out=out, options=options) for _ in range(2))

    assert [case.status for case in first.cases] == ["new", "passes"] and not first.ignored
    (group,) = first.groups
    assert group.signature.kind == "mismatch" and "inputs.npz" in group.repro.bundle
    assert second.oracle_calls == 0


@pytest.mark.slow
def test_a_triton_kernel_needs_no_consent(corpus, out, executor):
    pytest.importorskip("triton")
    fill(corpus, {"kernel.ttir": UNKNOWN_INSTRUCTION, "reduce.toml": 'gpu-target = "sm_90"'})
    (group,) = reduce_corpus(corpus, out=out, options=Options(diagnose=False)).groups
    assert (group.oracle, group.repro.file) == ("triton", "reduced.ttir")
    assert "arith.addi" not in group.repro.text
