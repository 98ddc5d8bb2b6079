"""`--run-with`. A Python script stands in for the device, except in the test of the example."""

import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from oracles import Limits, Settings, SetupError, create, process
from oracles.signatures import outcome_of

LIMITS = Limits(seconds=60)
EXAMPLE = Path(__file__).parents[3] / "examples/run_with/iree_run_module.py"
NEGATE = """func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.negate %x : tensor<3xf32>
  return %0 : tensor<3xf32>
}"""
STAND_IN = """import os, sys, time, numpy as np
program, inputs, outputs = sys.argv[1], sys.argv[2], sys.argv[3].removeprefix("--output=")
x = np.load(inputs)["arr_0"]
exec(open(program).read().partition("// ")[2])
"""


@pytest.fixture(scope="module")
def device(tmp_path_factory):
    script = tmp_path_factory.mktemp("device") / "stand_in.py"
    script.write_text(STAND_IN)
    command = f"python3 {script} {{}} {{inputs}} --output={{outputs}}"
    oracle = create("xla", Settings(toolchain=Path(sys.prefix), run_with=command))
    yield oracle
    oracle.close()


@pytest.fixture
def program(write):
    def make(behaviour="", name="in"):
        file = write(f"{name}/a.mlir", f"{NEGATE}\n// {behaviour}")
        np.savez(file.with_name("inputs.npz"), np.float32([1, 2, 3]))
        return file

    return make


def run_repro(repro, file, folder):
    for name, data in {**repro.files, file.name: file.read_bytes()}.items():
        (folder / name).write_bytes(data)
    env = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    return outcome_of(process.run(repro.argv, cwd=folder, limits=LIMITS, env=env))


@pytest.mark.slow
def test_right_and_wrong_results_and_the_repro(device, program, tmp_path):
    right = device.run(program("np.savez(outputs, -x)"), LIMITS)
    assert (right.status, right.compared) == ("passed", 3)
    wrong = device.run(file := program("np.savez(outputs, x)"), Limits(seconds=60, cold=True))
    assert wrong.signature.exact == "mismatch | results differ from the reference"
    assert run_repro(device.repro(file), file, tmp_path).signature == wrong.signature


@pytest.mark.slow
def test_a_crash_on_the_device_is_a_failure_when_run(device, program):
    signature = device.run(program("os.abort()"), LIMITS).signature
    assert (signature.code, signature.running) == ("SIGABRT", True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("behaviour", "advice"),
    [
        ("pass", "left no results"),
        ("np.savez(outputs, y=x)", "cannot be read"),
        ("print('No f32 here.'); sys.exit(3)", "No f32 here."),
    ],
)
def test_a_command_that_gives_no_results_is_no_bug(behaviour, advice, device, program):
    outcome = device.run(program(behaviour), LIMITS)
    assert outcome.status == "setup" and advice in outcome.advice


@pytest.mark.slow
def test_runs_go_one_at_a_time(device, program, tmp_path):
    busy = f"{str(tmp_path / 'busy')!r}"
    behaviour = f"os.mkdir({busy}); time.sleep(0.3); os.rmdir({busy}); np.savez(outputs, -x)"
    statuses = []

    def run(file):
        statuses.append(device.run(file, LIMITS).status)

    threads = [threading.Thread(target=run, args=[program(behaviour, name)]) for name in "ab"]
    for each in threads:
        each.start()
    for each in threads:
        each.join()
    assert statuses == ["passed", "passed"]


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"run_with": "true {inputs}"}, "needs {} for the program"),
        ({"run_with": "true '{}"}, "cannot be split"),
        ({"run_with": "true {}", "run_jobs": 0}, "1 or more"),
        ({"run_with": "true {}", "compare": "xla_a=b"}, "do not go together"),
        ({"run_with": "true {compiled}"}, "leaves no file"),
        ({"run_with": "no-such-runner {}"}, "no-such-runner"),
        ({"run_jobs": 2}, "--run-jobs does not apply"),
    ],
)
def test_a_bad_command_is_refused(settings, error):
    with pytest.raises(SetupError, match=error):
        create("script", Settings(("true", "{}"), **settings))


@pytest.mark.slow
def test_the_example_runs_on_iree_run_module(program, tmp_path):
    if not shutil.which("iree-run-module", path=Path(sys.executable).parent):
        pytest.skip("IREE is not installed")
    command = f"python3 {EXAMPLE} {{compiled}} {{inputs}} {{outputs}} --device=local-sync"
    flags = ("--iree-hal-target-backends=vmvx",)
    oracle = create("iree", Settings(flags, toolchain=Path(sys.prefix), run_with=command))
    outcome = oracle.run(program(), LIMITS)
    oracle.close()
    assert (outcome.status, outcome.compared) == ("passed", 3), outcome
