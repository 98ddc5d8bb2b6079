"""The files that are attached to an issue."""

from __future__ import annotations

import json
import os
import re
import shutil
import stat
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from oracles import Repro
from oracles.environment import program_folders
from oracles.flags import group_flags
from oracles.process.watchdog import watchdog
from reducer.formats.source_lines import source_lines
from reducer.ir import Program
from reducer.output.folder import STATE, OutputFolder
from reducer.output.python_repro import PYTHON_REPROS
from reducer.output.result import FILE_NAME, Result
from reducer.passes.private import NEUTRAL_SYMBOL, removed_texts
from reducer.report import findings, issue, script
from reducer.report.evidence import Evidence
from reducer.report.failure import with_short_lines
from reducer.report.portable_repro import PortableRepro, portable_repro
from reducer.report.redaction import Redaction, quoted_in
from reducer.report.script_check import check_script
from reducer.report.title import title_of

ZIP, SETTINGS = "repro.zip", "repro.json"
OUR_NAMES = (script.NAME, *PYTHON_REPROS, issue.NAME, issue.OUTPUT, SETTINGS, ZIP, FILE_NAME, STATE)
UPLOAD_LIMIT = 25_000_000
NAME_USE = re.compile(r"[@%]([\w$.-]+)|\b([A-Za-z_]\w*(?:\.\w+)+)")


@dataclass(frozen=True)
class Bundle:
    files: list[str]
    """The names of those that are fit to share."""
    private: list[str]
    """What they still hold of this machine and its user."""
    source_lines: list[str]
    title: str
    sharing: dict[str, Any]
    """What the summary and `reduce attach` need. docs/output.md has its keys."""


def write_bundle(evidence: Evidence, result: Result, folder: OutputFolder) -> Bundle:
    places = (folder.path, watchdog().folder, *evidence.toolchains)
    redaction = Redaction.here(evidence.source, result.reduced, places)
    scrubbed = _names(evidence.original) - _names(evidence.program)
    files = {name: (folder.path / name).read_bytes() for name in (result.reduced, result.readable)}
    files |= _side_programs(evidence, result, folder, redaction, scrubbed)

    def public(text: str) -> str:
        return _without_names(redaction.prose(text), scrubbed)

    def add(name: str, text: str) -> None:
        files[name] = text.encode(errors="replace")
        folder.write(name, files[name])

    output = redaction.prose(with_short_lines(evidence.outcome.output))
    sharing: dict[str, Any] = {"options": list(evidence.options), "path": None}
    repros = issue.Repros()
    unnecessary = (result.flags or {}).get("unnecessary", ())
    if repro := evidence.oracle.repro(folder.path / result.reduced):
        command = portable_repro(repro, redaction, result.reduced, {*files, *OUR_NAMES})
        # The last run's own signature may hold words that were measured to vary.
        failure = replace(evidence.outcome, signature=result.signature)
        trouble = _add_script(command, files, replace(evidence, outcome=failure), folder)
        shown = _without_flags(command.repro, list(map(redaction.code, unnecessary)))
        repros = issue.Repros(shown, list(command.missing), not trouble)
        sharing["path"] = None if trouble else _local_path(command, evidence)
    if evidence.python and evidence.python.text:
        add(evidence.python.name, redaction.code(evidence.python.text))
    add(SETTINGS, _settings(evidence, result, redaction))
    if output.strip():
        add(issue.OUTPUT, output)
    title = title_of(evidence, result, output, public)
    tracker = json.loads(json.dumps(asdict(evidence.oracle.tracker)))  # As it is read back.
    sharing |= {"tracker": tracker, "searches": title.searches}
    changes = [each for each in findings.changes(result) if not _mentions(each, scrubbed)]
    report = issue.Issue(evidence, result, title.text, output, public, files, repros, changes)
    add(issue.NAME, report.text())
    _write_zip(files, folder)
    private = list(_still_private(files, redaction, evidence))
    if (folder.path / ZIP).stat().st_size > UPLOAD_LIMIT:
        evidence.note(f"{ZIP} is over the 25 MB that GitHub takes. Share it in another way.")
    lines = source_lines(evidence.program, evidence.original)
    return Bundle([*files, ZIP], private, lines, title.text, sharing)


def _settings(evidence: Evidence, result: Result, redaction: Redaction) -> str:
    """With these, the zip is an input that needs no options."""

    def shared(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(shared, value))
        return redaction.code(value) if isinstance(value, str) else value

    settings = {name: shared(value) for name, value in result.settings.items()}
    settings |= {"match": evidence.match, "hang": evidence.hang}
    settings = {name: value for name, value in settings.items() if value is not None}
    recorded = {"oracle": result.oracle, "reduced": result.reduced, "settings": settings}
    return json.dumps(recorded, indent=1) + "\n"


def _still_private(
    files: Mapping[str, bytes], redaction: Redaction, evidence: Evidence
) -> Iterator[str]:
    """What the result has lost may come back in the error, or in a side program."""
    removed = removed_texts(evidence.original, evidence.program)
    for name, content in files.items():
        yield from (f"{each} in {name}" for each in redaction.traces(content))
        texts = quoted_in(content.decode(errors="replace"), removed)
        yield from (f'the text "{each}" in {name}' for each in texts)


def _names(program: Program) -> set[str]:
    """Its symbols, and the attributes that a front end may have made up."""
    ops = program.graph.ops
    symbols = {op.symbol for op in ops if op.symbol and not NEUTRAL_SYMBOL.fullmatch(op.symbol)}
    return symbols | {key for op in ops for key in op.attrs if "." in key}


def _mentions(text: str, names: set[str]) -> bool:
    return any(symbol in names or key in names for symbol, key in NAME_USE.findall(text))


def _without_names(text: str, names: set[str]) -> str:
    return NAME_USE.sub(lambda use: "(a name)" if _mentions(use[0], names) else use[0], text)


def _without_flags(repro: Repro, flags: Sequence[str]) -> Repro:
    """They may stand in its command, or in a variable."""

    def without(words: Sequence[str]) -> list[str]:
        kept = list(words)
        for group in group_flags(flags):
            places = (slice(start, start + len(group)) for start in range(len(kept)))
            if place := next((each for each in places if tuple(kept[each]) == group), None):
                del kept[place]
        return kept

    env = {name: " ".join(without(value.split(" "))) for name, value in repro.env.items()}
    env = {name: value for name, value in env.items() if value or not repro.env[name]}
    return replace(repro, argv=(repro.argv[0], *without(repro.argv[1:])), env=env)


def _local_path(command: PortableRepro, evidence: Evidence) -> list[str] | None:
    """What must lead the user's PATH for the script to run here. None if that is not enough."""
    repro, missing = command.repro, command.missing
    arguments = " ".join((*repro.argv[1:], *repro.env.values()))
    if any(name in arguments or not shutil.which(path) for name, path in missing.items()):
        return None
    folders = [path.parent for path in missing.values()]
    ours = shutil.which(repro.argv[0], path=os.pathsep.join(map(str, evidence.search_path)))
    if ours and ours != shutil.which(repro.argv[0]):
        folders.append(Path(ours).parent)
    # A script of the user's may call any of the toolchain's programs.
    tools = (each for root in evidence.toolchains for each in program_folders(root))
    folders += (each for each in tools if any(map(shutil.which, each.glob("*"))))
    return list(dict.fromkeys(map(str, folders)))


def _side_programs(
    evidence: Evidence,
    result: Result,
    folder: OutputFolder,
    redaction: Redaction,
    scrubbed: set[str],
) -> dict[str, bytes]:
    """These were not scrubbed themselves, and a compiler may have put paths into a part."""
    files = {}
    symbols = scrubbed & evidence.original.graph.symbols.keys()
    names = (
        result.diagnosis.get("test", {}).get("file"),
        *map(result.diagnosis.get, issue.PASS_FILES),
        *(part["file"] for part in result.parts),
        evidence.passing,
    )
    for name in filter(None, names):
        text = (folder.path / name).read_text(encoding="utf-8", errors="surrogateescape")
        if _mentions(text, symbols):
            evidence.note(f"{name} holds names from the input, so it stays out of {ZIP}.")
        else:
            files[name] = redaction.code(text).encode(errors="surrogateescape")
            folder.write(name, files[name])
    return files


def _add_script(
    command: PortableRepro, files: dict[str, bytes], evidence: Evidence, folder: OutputFolder
) -> str | None:
    """Returns what went wrong when it was run."""
    text = script.script_text(
        command.repro,
        failure=evidence.outcome,
        hang=evidence.hang,
        match=evidence.match,
        tries=evidence.tries,
    )
    added = {**command.repro.files, script.NAME: text.encode(errors="surrogateescape")}
    for name, content in added.items():
        with folder.replacing(name) as draft:
            draft.write_bytes(content)
            draft.chmod(_mode(content))
    files |= added
    if command.missing:
        paths = ", ".join(map(str, command.missing.values()))
        evidence.note(f"{script.NAME} names these, which {ZIP} lacks: {paths}")
    if trouble := check_script(files, command.missing, evidence):
        evidence.note(f"{script.NAME} is not confirmed: {trouble}. Try it before you share it.")
    return trouble


def _mode(content: bytes) -> int:
    return 0o755 if content.startswith(b"#!") else 0o644


def _write_zip(files: Mapping[str, bytes], folder: OutputFolder) -> None:
    with folder.replacing(ZIP) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, content in files.items():
            member = zipfile.ZipInfo(name)  # With no date or owner.
            member.external_attr = (stat.S_IFREG | _mode(content)) << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
