"""The result as a plain JAX script, if that is seen to show the same bug.

Two runs decide. The oracle is given what the script lowers to, and must find the very bug. Then
the script is run as a maintainer would run it, and must fail in those words.
"""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import InvalidVersion, Version

from oracles import process
from oracles.environment import inspect, path_with
from oracles.errors import Unreadable
from oracles.process import Finished, Limits
from oracles.protocol import JaxRoute
from oracles.results import INPUTS_FILE
from oracles.scratch import scratch_folder
from oracles.signatures import signatures_of
from oracles.standalone import arrays
from reducer.dialects.jax.code import Inexpressible
from reducer.dialects.jax.writer import translate
from reducer.formats import mlir
from reducer.formats.hlo import proto
from reducer.formats.loading import MLIR, format_of
from reducer.ir import Program
from reducer.report import jax_script
from reducer.report.evidence import Evidence
from reducer.report.jax_script import Script

NAME = "jax_repro.py"
WIDTHS = (48, 96, 240)
"""How long a nested expression may be. A longer one saves lines, and is harder to read."""
SHARDY_BY_DEFAULT = (0, 7)
LOWERING_SECONDS = 120
START_SECONDS = 5
"""What a script may spend on imports and tracing before it hangs."""
WRONG_RESULT = re.compile(r"^AssertionError: \s*(?:Not equal to tolerance|Arrays are not)", re.M)
EXCEPTION = re.compile(r"^(?:\w+\.)*(\w+(?:Error|Exception))\b", re.M)
LOWERING = """\
lowered = f.trace(*args).lower(lowering_platforms=({platform!r},))
with open("lowered/program.mlir", "w") as file:
    file.write(lowered.as_text())
if {runs}:
    np.savez("lowered/{inputs}", *args)"""


@dataclass(frozen=True)
class JaxRepro:
    text: str | None = None
    note: str = ""
    """Why there is no script, or what was not checked."""
    needs_inputs: bool = False
    """It reads the result's inputs.npz."""


class _NotShown(Exception):
    """The message is a clause that says what a script did in place of showing the bug."""


def jax_repro(evidence: Evidence, file: Path, unnecessary: Sequence[str] = ()) -> JaxRepro:
    """`file` is the result, with any inputs beside it. The `unnecessary` flags are left out."""
    if not (route := evidence.oracle.jax_route()):
        return JaxRepro()
    route = replace(route, flags=tuple(each for each in route.flags if each not in unnecessary))
    reasons = []
    try:
        for script in _scripts(_as_stablehlo(evidence), route, file.with_name(INPUTS_FILE)):
            try:
                text = _confirmed(script, file, evidence)
            except _NotShown as reason:
                reasons.append(str(reason))
                continue
            note = f"{NAME} needs a device, so it was not run. What it lowers to shows the bug."
            return JaxRepro(text, note * route.lowers_only, script.reads_inputs)
    except Inexpressible as reason:
        reasons.append(str(reason))
    if evidence.limits.cancel and evidence.limits.cancel.is_set():
        reasons = ["the run was stopped before one was checked"]
    return JaxRepro(note=f"The result is not given as a JAX script, since {reasons[0]}.")


def _as_stablehlo(evidence: Evidence) -> Program:
    format = format_of(evidence.program)
    if format is MLIR:
        return evidence.program
    with scratch_folder() as folder:
        format.write(evidence.program, folder / "result.hlo")
        try:
            evidence.oracle.toolchain.hlo_to_mlir(folder / "result.hlo", folder / "result.mlir")
        except Unreadable:
            raise Inexpressible("its HLO does not convert to StableHLO") from None
        return mlir.reader.read(folder / "result.mlir")


def _release(python: Path) -> tuple[int, ...]:
    environment = inspect(python)
    try:
        return Version(environment.versions("jax")["jax"] if environment else "").release
    except (KeyError, InvalidVersion):
        return (1,)  # Built from source, and so most likely recent.


def _scripts(program: Program, route: JaxRoute, inputs: Path) -> Iterator[Script]:
    """The plainest first."""
    release = _release(route.python)
    saved = arrays.load(inputs) if route.runs and not route.compare and inputs.exists() else {}
    for width in WIDTHS:
        function = translate(program, route.devices, release, width)
        choices = [jax_script.shapes(function)]
        if route.runs:
            choices = [jax_script.values(function, saved, from_file=each) for each in (False, True)]
        longest = jax_script.comparing(function, None, None) if route.runs else ["compile"]
        if Script(function, choices[-1], route).text(longest).count("\n") < jax_script.MOST_LINES:
            break
    partitioners: list[bool | None] = [None]
    if function.mesh.size > 1 and bool(function.mesh.given) != (release >= SHARDY_BY_DEFAULT):
        partitioners.append(bool(function.mesh.given))
    for shardy in partitioners:
        for arguments in dict.fromkeys(map(tuple, choices)):
            yield Script(function, arguments, route, shardy)


def _confirmed(script: Script, file: Path, evidence: Evidence) -> str:
    route, signature = script.route, evidence.outcome.signature
    is_wrong = signature is not None and signature.kind == "mismatch"
    ending = jax_script.running() if route.runs else jax_script.compiling()
    script.short_text(ending)
    with scratch_folder() as folder:
        if script.reads_inputs:
            shutil.copyfile(file.with_name(INPUTS_FILE), folder / INPUTS_FILE)
        lowered = _lowered(script, folder, evidence)
        if route.lowers_only and file.suffix == ".pb":
            lowered = _as_proto(lowered, evidence)
        if not evidence.shows_bug(lowered):
            raise _NotShown("the bug does not show in what JAX makes of the same ops")
        if is_wrong:
            right, calls = evidence.oracle.evaluate(lowered, evidence.limits)
            for _ in range(calls):
                evidence.count_call()
            ending = jax_script.comparing(script.function, route.compare, right)
        text = script.short_text(ending)
        if not route.lowers_only:
            _require_failure(text, route, folder, evidence, is_wrong)
    return text


def _lowered(script: Script, folder: Path, evidence: Evidence) -> Path:
    """The program that the script gives the compiler, with its arguments beside it."""
    route, file = script.route, folder / "lowered" / "program.mlir"
    file.parent.mkdir()
    runs = route.runs and not route.compare
    ending = LOWERING.format(platform=route.platform, runs=runs, inputs=INPUTS_FILE)
    flags = f"--xla_force_host_platform_device_count={script.function.mesh.size}"
    limits = replace(evidence.limits, seconds=LOWERING_SECONDS)
    finished = _run(
        script.text([ending]), route, folder, limits, JAX_PLATFORMS="cpu", XLA_FLAGS=flags
    )
    if finished.status != 0:
        raise _NotShown(f"JAX does not take the same ops ({_ending(finished)})")
    return file


def _as_proto(file: Path, evidence: Evidence) -> Path:
    binary = file.with_suffix(".pb")
    try:
        evidence.oracle.toolchain.mlir_to_proto(file, binary)
    except Unreadable:
        raise _NotShown("what JAX makes of the same ops does not convert to HLO") from None
    binary.write_bytes(proto.for_old_readers(binary.read_bytes()))
    return binary


def _require_failure(
    text: str, route: JaxRoute, folder: Path, evidence: Evidence, is_wrong: bool
) -> None:
    limits = evidence.limits
    if evidence.hang:
        limits = replace(limits, seconds=evidence.hang + START_SECONDS)
    for _ in range(evidence.tries):
        finished = _run(text, route, folder, limits, XLA_FLAGS="")
        evidence.count_call()
        if WRONG_RESULT.search(finished.output) if is_wrong else _fails_alike(finished, evidence):
            return
    raise _NotShown(f"the script does not show the bug when it is run ({_ending(finished)})")


def _fails_alike(finished: Finished, evidence: Evidence) -> bool:
    wanted = evidence.outcome.signature
    assert wanted is not None
    if wanted.kind == "hang" or finished.stopped:
        return wanted.kind == "hang" and finished.stopped == "timeout"
    if evidence.match:
        return bool(re.search(evidence.match, finished.output, re.M))
    if finished.status == 0:
        return False
    found = signatures_of(finished.output, finished.status, finished.signal)
    # A plain script prints no frames, and so no pass either.
    gist = (wanted.kind, wanted.code, wanted.place, wanted.message)
    return any((each.kind, each.code, each.place, each.message) == gist for each in found)


def _run(text: str, route: JaxRoute, folder: Path, limits: Limits, **env: str) -> Finished:
    (folder / NAME).write_text(text)
    env |= {**path_with(route.python.parent), "TMPDIR": str(folder)}
    return process.run([route.python, folder / NAME], cwd=folder, limits=limits, env=env)


def _ending(finished: Finished) -> str:
    """Only the exception's class, since its words may hold paths."""
    if finished.stopped:
        return f"it was stopped: {finished.stopped}"
    raised: list[str] = EXCEPTION.findall(finished.output)
    return raised[-1] if raised and finished.status else f"exit status {finished.status}"
