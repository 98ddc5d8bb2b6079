"""repro.sh and its files, with no more of the user's flags and files than the bug needs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from oracles import Oracle
from oracles.flags import group_flags, sets_the_task
from reducer.output.result import Result
from reducer.report import script
from reducer.report.evidence import Evidence
from reducer.report.flags import Flag, own_values
from reducer.report.names import SCRIPT
from reducer.report.portable_repro import PortableRepro, portable_repro
from reducer.report.redaction import Redaction
from reducer.report.script_check import check_script

T = TypeVar("T")


@dataclass(frozen=True)
class SharedCommand:
    oracle: Oracle
    """With the flags that are shared."""
    flags_left_out: tuple[Flag, ...]
    command: PortableRepro | None = None
    """None if the oracle has no command. Its files are those that are shared."""
    files_left_out: tuple[str, ...] = ()
    script: bytes = b""
    trouble: str | None = None
    """What the script did, if it did not show the bug."""

    @property
    def files(self) -> dict[str, bytes]:
        return {**self.command.repro.files, SCRIPT: self.script} if self.command else {}


def shared_command(
    evidence: Evidence,
    result: Result,
    file: Path,
    programs: Mapping[str, bytes],
    redaction: Redaction,
    taken: Collection[str],
) -> SharedCommand:
    """`file` is the result, and `programs` its forms. No other file may have a `taken` name.

    What may be the user's own is shared only if repro.sh shows the bug with it and not without.
    That is tried here, since a diagnosis may have been skipped or cut short.
    """
    given = group_flags(evidence.oracle.flags)

    @functools.cache
    def written(flags: tuple[Flag, ...], files: tuple[str, ...]) -> SharedCommand:
        """Without these."""
        oracle = _without(evidence.oracle, flags)
        left_out = tuple(each for each in given if each not in group_flags(oracle.flags))
        if not (repro := oracle.repro(file)):
            return SharedCommand(oracle, left_out)
        command = portable_repro(repro, redaction, file.name, taken).without(files)
        # The last run's own signature may hold words that were measured to vary.
        failure = replace(evidence.outcome, signature=result.signature)
        text = script.script_text(
            command.repro,
            failure=failure,
            hang=evidence.hang,
            match=evidence.match,
            tries=evidence.tries,
        )
        return SharedCommand(
            oracle, left_out, command, files, text.encode(errors="surrogateescape")
        )

    @functools.cache
    def checked(flags: tuple[Flag, ...], files: tuple[str, ...]) -> SharedCommand:
        shared = written(flags, files)
        if not shared.command:
            return shared
        trouble = check_script({**programs, **shared.files}, shared.command.missing, evidence)
        return replace(shared, trouble=trouble)

    def own_files(flags: tuple[Flag, ...]) -> tuple[str, ...]:
        command = written(flags, ()).command
        return command.dispensable if command else ()

    idle, untried = _idle_and_untried(given, result, evidence)
    barest = checked((*idle, *untried), own_files((*idle, *untried)))
    if not barest.trouble:
        return barest
    if checked(idle, ()).trouble:
        # Some flags that the bug can do without may be needed to make up for others that stay.
        idle = tuple(filter(own_values, idle))
    if checked(idle, ()).trouble:
        # Nothing shows that any of it is needed.
        return replace(barest, trouble=checked(idle, ()).trouble)
    flags = (*idle, *_spare(untried, lambda some: not checked((*idle, *some), ()).trouble))
    return checked(flags, _spare(own_files(flags), lambda some: not checked(flags, some).trouble))


def _idle_and_untried(
    given: Sequence[Flag], result: Result, evidence: Evidence
) -> tuple[tuple[Flag, ...], tuple[Flag, ...]]:
    """The flags that are known not to be needed, and the private ones of which nothing is known.

    One that the bug does not need stays if the command could not pass without it, once it is fixed.
    """
    verdicts = result.flags or {}
    needed, unnecessary = (group_flags(verdicts.get(key, ())) for key in ("needed", "unnecessary"))
    idle = [each for each in given if each in unnecessary and not sets_the_task(each)]
    private = tuple(each for each in idle if own_values(each))

    def can_pass(plain: tuple[Flag, ...]) -> bool:
        return evidence.can_pass(_words(given, but=(*private, *plain)))

    plain = _spare([each for each in idle if each not in private], can_pass)
    untried = (each for each in given if own_values(each) and each not in (*needed, *unnecessary))
    return (*private, *plain), tuple(untried)


def _spare(items: Sequence[T], can_go: Callable[[tuple[T, ...]], bool]) -> tuple[T, ...]:
    """All at once if possible, and else one by one."""
    if not items or can_go(tuple(items)):
        return tuple(items)
    gone: tuple[T, ...] = ()
    for each in items:
        if can_go((*gone, each)):
            gone += (each,)
    return gone


def _words(flags: Sequence[Flag], but: Collection[Flag]) -> list[str]:
    return [word for flag in flags if flag not in but for word in flag]


def _without(oracle: Oracle, flags: Collection[Flag]) -> Oracle:
    try:
        return oracle.with_flags(_words(group_flags(oracle.flags), but=flags)) if flags else oracle
    except NotImplementedError:  # Its flags then stay, and are listed.
        return oracle
