"""The result as a plain JAX script, if that is seen to show the same bug.

Two runs decide. The oracle is given what the script lowers to, and must find the very bug. Then
the script is run as a maintainer would run it, and must fail in those words.
"""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.version import InvalidVersion, Version

from oracles import Signature
from oracles.environment import inspect, path_with
from oracles.errors import Unreadable
from oracles.process import Finished
from oracles.protocol import JaxRoute
from oracles.results import INPUTS_FILE
from oracles.scratch import scratch_folder
from oracles.signatures import signatures_of
from oracles.standalone import arrays
from reducer.errors import Stopped
from reducer.formats import mlir
from reducer.formats.hlo import proto
from reducer.formats.loading import MLIR, format_of
from reducer.frameworks.jax import script as scripts
from reducer.frameworks.jax.code import Inexpressible
from reducer.frameworks.jax.script import ReproScript
from reducer.frameworks.jax.writer import translate
from reducer.frameworks.protocol import Reduced, ReproChecks, ScriptRun
from reducer.frameworks.script_runs import ending_of, missing_bug
from reducer.ir import Program
from reducer.output.python_repro import JAX_REPRO, PythonRepro

WIDTHS = (48, 96, 240)
"""How long a nested expression may be. A longer one saves lines, and is harder to read."""
SHARDY_BY_DEFAULT = (0, 7)
LOWERING_SECONDS = 120
START_SECONDS = 5
"""What a script may spend on imports and tracing before it hangs."""
WRONG_RESULT = re.compile(r"^AssertionError: \s*(?:Not equal to tolerance|Arrays are not)", re.M)
LOWERING = """\
lowered = f.trace(*args).lower(lowering_platforms=({platform!r},))
with open("lowered/program.mlir", "w") as file:
    file.write(lowered.as_text())
if {runs}:
    np.savez("lowered/{inputs}", *args)"""


class _NotShown(Exception):
    """The message is a clause that says what a script did in place of showing the bug."""


def jax_repro(reduced: Reduced, checks: ReproChecks) -> PythonRepro | None:
    if not (route := reduced.oracle.jax_route()):
        return None
    flags = tuple(each for each in route.flags if each not in reduced.unnecessary_flags)
    route, inputs = replace(route, flags=flags), reduced.file.with_name(INPUTS_FILE)
    note = ""
    if route.lowers_only:
        note = f"{JAX_REPRO} needs a device, so it was not run. What it lowers to shows the bug."
    reasons = []
    try:
        for script in _scripts(_as_stablehlo(reduced), route, inputs):
            try:
                text = _confirmed(script, reduced, checks)
            except _NotShown as reason:
                reasons.append(str(reason))
                continue
            return PythonRepro(JAX_REPRO, text, note, script.reads_inputs)
    except Inexpressible as reason:
        reasons.append(str(reason))
    except Stopped:
        reasons = ["the run was stopped before one was checked"]
    note = f"The result is not given as a JAX script, since {reasons[0]}."
    return PythonRepro(JAX_REPRO, note=note)


def _as_stablehlo(reduced: Reduced) -> Program:
    format = format_of(reduced.program)
    if format is MLIR:
        return reduced.program
    with scratch_folder() as folder:
        format.write(reduced.program, folder / "result.hlo")
        try:
            reduced.oracle.toolchain.hlo_to_mlir(folder / "result.hlo", folder / "result.mlir")
        except Unreadable:
            raise Inexpressible("its HLO does not convert to StableHLO") from None
        return mlir.reader.read(folder / "result.mlir")


def _release(python: Path) -> tuple[int, ...]:
    environment = inspect(python)
    try:
        return Version(environment.versions("jax")["jax"] if environment else "").release
    except (KeyError, InvalidVersion):
        return (1,)  # Built from source, and so most likely recent.


def _scripts(program: Program, route: JaxRoute, inputs: Path) -> Iterator[ReproScript]:
    """The plainest first."""
    release = _release(route.python)
    saved = arrays.load(inputs) if route.runs and not route.compare and inputs.exists() else {}
    for width in WIDTHS:
        function = translate(program, route.devices, release, width)
        choices = [scripts.shapes(function)]
        if route.runs:
            choices = [scripts.values(function, saved, from_file=each) for each in (False, True)]
        longest = scripts.comparing(function, None, None) if route.runs else ["compile"]
        if ReproScript(function, choices[-1], route).text(longest).count("\n") < scripts.MOST_LINES:
            break
    partitioners: list[bool | None] = [None]
    if function.mesh.size > 1 and bool(function.mesh.given) != (release >= SHARDY_BY_DEFAULT):
        partitioners.append(bool(function.mesh.given))
    for shardy in partitioners:
        for arguments in dict.fromkeys(map(tuple, choices)):
            yield ReproScript(function, arguments, route, shardy)


def _confirmed(script: ReproScript, reduced: Reduced, checks: ReproChecks) -> str:
    route, file = script.route, reduced.file
    ending = scripts.running() if route.runs else scripts.compiling()
    script.short_text(ending)
    with scratch_folder() as folder:
        if script.reads_inputs:
            shutil.copyfile(file.with_name(INPUTS_FILE), folder / INPUTS_FILE)
        lowered = _lowered(script, folder, checks)
        if route.lowers_only and file.suffix == ".pb":
            lowered = _as_proto(lowered, reduced)
        if not checks.shows_bug(lowered):
            raise _NotShown("the bug does not show in what JAX makes of the same ops")
        if reduced.signature.kind == "mismatch":
            right = checks.evaluate(lowered)
            ending = scripts.comparing(script.function, route.compare, right)
        text = script.short_text(ending)
        if not route.lowers_only:
            run = _written(text, route, folder, XLA_FLAGS="")
            if missing := missing_bug(run, reduced, checks, _is_alike, START_SECONDS):
                raise _NotShown(f"the script does not show the bug when it is run ({missing})")
    return text


def _lowered(script: ReproScript, folder: Path, checks: ReproChecks) -> Path:
    """The program that the script gives the compiler, with its arguments beside it."""
    route, file = script.route, folder / "lowered" / "program.mlir"
    file.parent.mkdir()
    runs = route.runs and not route.compare
    ending = LOWERING.format(platform=route.platform, runs=runs, inputs=INPUTS_FILE)
    flags = f"--xla_force_host_platform_device_count={script.function.mesh.size}"
    lowering = _written(script.text([ending]), route, folder, JAX_PLATFORMS="cpu", XLA_FLAGS=flags)
    finished = checks.run(replace(lowering, seconds=LOWERING_SECONDS, compiles=False))
    if finished.status != 0:
        raise _NotShown(f"JAX does not take the same ops ({ending_of(finished)})")
    return file


def _as_proto(file: Path, reduced: Reduced) -> Path:
    binary = file.with_suffix(".pb")
    try:
        reduced.oracle.toolchain.mlir_to_proto(file, binary)
    except Unreadable:
        raise _NotShown("what JAX makes of the same ops does not convert to HLO") from None
    binary.write_bytes(proto.for_old_readers(binary.read_bytes()))
    return binary


def _is_alike(finished: Finished, wanted: Signature) -> bool:
    if wanted.kind == "mismatch":
        return bool(WRONG_RESULT.search(finished.output))
    found = signatures_of(finished.output, finished.status, finished.signal)
    # A plain script prints no frames, and so no pass either.
    gist = (wanted.kind, wanted.code, wanted.place, wanted.message)
    return any((each.kind, each.code, each.place, each.message) == gist for each in found)


def _written(text: str, route: JaxRoute, folder: Path, **env: str) -> ScriptRun:
    (folder / JAX_REPRO).write_text(text)
    env |= {**path_with(route.python.parent), "TMPDIR": str(folder)}
    return ScriptRun(route.python, folder / JAX_REPRO, env)
