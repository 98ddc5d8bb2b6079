"""The result as a plain PyTorch script, if that is seen to show the same bug."""

from __future__ import annotations

import re
import shutil
from dataclasses import replace

from oracles.environment import path_with
from oracles.process import Finished
from oracles.pytorch.oracle import RoutedOracle
from oracles.pytorch.script import WRONG, TorchScript
from oracles.results import INPUTS_FILE
from oracles.scratch import scratch_folder
from oracles.signatures import signatures_of
from reducer.errors import Stopped
from reducer.frameworks.protocol import Reduced, ReproChecks, ScriptRun
from reducer.output.python_repro import TORCH_REPRO, PythonRepro

START_SECONDS = 30
"""What a script may spend on imports and tracing before it hangs."""
NOT_RUN = f"{TORCH_REPRO} needs a device, so it was not run. What it lowers to shows the bug."
EXCEPTION = re.compile(r"^(?:\w+\.)*(\w+(?:Error|Exception))\b", re.M)
CRASHED_TOOL = re.compile(r"^Error code: -\d+$", re.M)
"""IREE's Python API says so of a compiler that a signal has killed."""


def torch_repro(reduced: Reduced, checks: ReproChecks) -> PythonRepro | None:
    oracle = reduced.oracle
    if not isinstance(oracle, RoutedOracle):
        return None
    needed = [flag for flag in oracle.flags if flag not in reduced.unnecessary_flags]
    script = oracle.script(reduced.file, needed)
    if oracle.name == "neuronx-cc" and not script.only_lowers:
        return PythonRepro(TORCH_REPRO, script.text(), NOT_RUN)
    try:
        trouble = _trouble(script, oracle, reduced, checks)
    except Stopped:
        trouble = "the run was stopped before it was checked"
    if trouble:
        note = f"The result is not given as {TORCH_REPRO}, since {trouble}."
        return PythonRepro(TORCH_REPRO, note=note)
    return PythonRepro(TORCH_REPRO, script.text(), needs_inputs=script.reads_inputs)


def _trouble(
    script: TorchScript, oracle: RoutedOracle, reduced: Reduced, checks: ReproChecks
) -> str:
    (python,) = oracle.programs()
    with scratch_folder() as folder:
        (folder / TORCH_REPRO).write_text(script.text(), encoding="utf-8")
        if script.reads_inputs:
            shutil.copyfile(reduced.file.with_name(INPUTS_FILE), folder / INPUTS_FILE)
        env = {**path_with(python.parent), **oracle.toolchain.variables}
        if oracle.name != "inductor":  # Which keeps its precompiled headers there.
            env["TMPDIR"] = str(folder)
        run = ScriptRun(python, folder / TORCH_REPRO, env)
        if reduced.hang:
            run = replace(run, seconds=reduced.hang + START_SECONDS)
        for _ in range(reduced.tries):
            if fails_alike(finished := checks.run(run), reduced):
                return ""
    raised: list[str] = EXCEPTION.findall(finished.output)
    ending = raised[-1] if raised and finished.status else f"exit status {finished.status}"
    return f"that script does not show the bug ({finished.stopped or ending})"


def fails_alike(finished: Finished, reduced: Reduced) -> bool:
    wanted = reduced.signature
    if wanted.kind == "hang" or finished.stopped:
        return wanted.kind == "hang" and finished.stopped == "timeout"
    if reduced.match:
        return bool(re.search(reduced.match, finished.output, re.M))
    if finished.status == 0:
        return False
    if wanted.kind == "mismatch":
        return "AssertionError" in finished.output and WRONG in finished.output
    if wanted.kind == "signal":
        return bool(finished.signal or CRASHED_TOOL.search(finished.output))
    # The script's own stack differs, and it has the compiler print less beside the error.
    found = signatures_of(finished.output, finished.status, finished.signal)
    return any((each.kind, each.message) == (wanted.kind, wanted.message) for each in found)
