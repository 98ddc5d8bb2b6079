"""Stands for `neuronx-cc` on the script's PATH: keeps the program, and runs the real compiler.

Usage: wrapper.py FOLDER ARGUMENT... It imports nothing of ours. Each compile gets a folder under
FOLDER/compiles with a copy of its program and command.json. If it succeeds, only the empty folder
stays. Streams, environment, signals and the exit status are the real compiler's.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import signal
import sys
from collections.abc import Mapping
from pathlib import Path

COMPILER = "neuronx-cc"
RECORD, TRACED_GRAPH = "command.json", "graph.hlo"
OUTPUT_FLAGS = ("--output", "-o", "--logfile")
PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
PR_SET_PDEATHSIG = 1


def path_without(folder: Path, environment: Mapping[str, str]) -> str:
    entries = environment.get("PATH", os.defpath).split(os.pathsep)
    return os.pathsep.join(each for each in entries if each != str(folder / "bin"))


def leading_path(folder: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """Nothing where there is no compiler, since a script may look for one to choose a device."""
    path = path_without(folder, environment)
    if not shutil.which(COMPILER, path=path):
        return {}
    return {"PATH": f"{folder / 'bin'}{os.pathsep}{path}"}


def record(folder: Path, runs: bool) -> None:
    """The script may have activated an environment, whose compiler then comes before us."""
    os.environ.update(leading_path(folder, os.environ))


def kept(word: str, entry: Path) -> str:
    """The copy in `entry` of the program that `word` names, or else the word."""
    program = Path(word)
    if os.path.isfile(program / TRACED_GRAPH):  # What `torch_neuronx.trace` compiles.
        copy = entry / "model" / TRACED_GRAPH
        program /= TRACED_GRAPH
    elif os.path.isfile(program):
        copy = entry / program.name
    else:
        return word
    if 4 * program.stat().st_size > shutil.disk_usage(entry).free:
        return word  # The script may need the room.
    copy.parent.mkdir(exist_ok=True)
    shutil.copyfile(program, copy)
    return str(copy if copy.parent == entry else copy.parent)


def keep(folder: Path, compiler: str, words: list[str]) -> Path | None:
    import tempfile

    if "compile" not in words or "--help" in words:
        return None
    entry = Path(tempfile.mkdtemp(prefix="", dir=folder / "compiles"))
    arguments, has_weights = list(words), False
    for index, word in enumerate(words):
        if word.startswith("-") or (index and words[index - 1] in OUTPUT_FLAGS):
            continue
        arguments[index] = kept(word, entry)
        has_weights = has_weights or (arguments[index] != word and os.path.isdir(f"{word}/weights"))
    facts = {"compiler": compiler, "arguments": arguments, "has_weights": has_weights}
    (entry / RECORD).write_text(json.dumps(facts))
    return entry


def given_environment() -> dict[str, str]:
    """As it was before Python started, which may add a locale."""
    try:
        entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
    except OSError:
        return dict(os.environ)
    return dict(entry.split("=", 1) for entry in entries if "=" in entry[1:])


def become(argv: list[str], environment: Mapping[str, str]) -> None:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(argv[0], argv, environment)
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr, flush=True)
        os._exit(126)


def supervise(argv: list[str], environment: Mapping[str, str]) -> int:
    """The compiler's exit status, or minus its signal."""
    numbers = [getattr(signal, name) for name in PASSED_ON]
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
    child = os.fork()
    if not child:
        with contextlib.suppress(ImportError, OSError, AttributeError):
            import ctypes

            # A time limit's SIGKILL, which we cannot pass on, must end the compiler too.
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        become(argv, environment)
    for number in numbers:
        signal.signal(number, lambda number, frame: os.kill(child, number))
    signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
    status = os.waitpid(child, 0)[1]
    for number in numbers:
        signal.signal(number, signal.SIG_IGN)
    return os.waitstatus_to_exitcode(status)


def main(folder: Path, words: list[str]) -> int:
    environment = given_environment()
    environment["PATH"] = path_without(folder, environment)
    compiler = shutil.which(COMPILER, path=environment["PATH"])
    if not compiler:
        print(f"{COMPILER}: command not found", file=sys.stderr)
        return 127
    entry = None
    with contextlib.suppress(OSError):
        entry = keep(folder, os.path.abspath(compiler), words)
    if entry is None:
        become([compiler, *words], environment)
    status = supervise([compiler, *words], environment)
    if status == 0 and entry:
        with contextlib.suppress(OSError):
            shutil.rmtree(entry)
            entry.mkdir()
    if status < 0:
        with contextlib.suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    return status


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
