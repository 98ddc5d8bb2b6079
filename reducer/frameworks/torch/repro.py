"""The result as a plain PyTorch script, if that is seen to show the same bug."""

from __future__ import annotations

import re
import shutil

from oracles import Signature
from oracles.environment import path_with
from oracles.process import Finished
from oracles.pytorch.oracle import RoutedOracle
from oracles.pytorch.script import WRONG, TorchScript
from oracles.results import INPUTS_FILE
from oracles.scratch import scratch_folder
from oracles.signatures import signatures_of
from reducer.errors import Stopped
from reducer.frameworks.protocol import Reduced, ReproChecks, ScriptRun
from reducer.frameworks.script_runs import missing_bug
from reducer.output.python_repro import TORCH_REPRO, PythonRepro

START_SECONDS = 30
"""What a script may spend on imports and tracing before it hangs."""
NOT_RUN = f"{TORCH_REPRO} needs a device, so it was not run. What it lowers to shows the bug."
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
        missing = missing_bug(run, reduced, checks, _is_alike, START_SECONDS)
    return missing and f"that script does not show the bug ({missing})"


def _is_alike(finished: Finished, wanted: Signature) -> bool:
    if wanted.kind == "mismatch":
        return "AssertionError" in finished.output and WRONG in finished.output
    if wanted.kind == "signal":
        return bool(finished.signal or CRASHED_TOOL.search(finished.output))
    # The script's own stack differs, and it has the compiler print less beside the error.
    found = signatures_of(finished.output, finished.status, finished.signal)
    return any((each.kind, each.message) == (wanted.kind, wanted.message) for each in found)
