"""Finds the files that NKI kernels refer to, which each run and the repro need.

A kernel names its file by an absolute path. The compiler also takes the last folder and the name
of that path under its working directory, so that is where we put it.
"""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from oracles.reading import Data, mapped

NATIVE_KERNEL = b"AwsNeuronCustomNativeKernel"
KERNEL_CALL = re.compile(rb"AwsNeuron\w+")
TEXT_CONFIG = re.compile(rb'backend_config ?= ?("[^"\\]*(?:\\.[^"\\]*)*"|\{.*\})')
MLIR_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2})")
BASE64 = re.compile(rb"[A-Za-z0-9+/]{16,}")
PATH_WORD = re.compile(rb"[\w.+/\x80-\xff-]{3,1000}")
ARTIFACT = re.compile(
    rb'\\?"binary\\?" ?: ?\\?"((?:/|\{nki_cache\})[^"\\\0]+)'
    rb'|"((?:/|\{nki_cache\})[^"\\\0]+\.(?:klir|colz))\\?"'
)
"""Other absolute paths, such as that of the kernel's source, are not the compiler's to read."""
CACHE_MARK = "{nki_cache}"

_COMPUTATIONS, _PAYLOADS, _INSTRUCTIONS, _TARGET, _CONFIG, _CONFIG_PAYLOAD = 3, 22, 2, 28, 43, 99
"""Numbers of fields in XLA's protos. New writers may keep a config in a payload."""


@dataclass(frozen=True)
class KernelFiles:
    found: dict[str, Path]
    """By the name that each needs under the compiler's working directory."""
    missing: tuple[str, ...]
    """The base names of the others."""


def kernel_files(program: Path, folders: Sequence[Path]) -> KernelFiles:
    """Those that `program` refers to. What is not at its own path is sought under `folders`."""
    data = mapped(program)
    configs = set(_proto_configs(data) if program.suffix == ".pb" else _text_configs(data))
    texts = [text for config in sorted(configs) for text in _readings(config)]
    words = {os.fsdecode(word) for text in texts for word in PATH_WORD.findall(text)}
    found, missing = files_named(sorted(words), folders), []
    for text in texts:
        for match in ARTIFACT.finditer(text):
            path = Path(os.fsdecode(match[1] or match[2]).replace(CACHE_MARK, _nki_cache(), 1))
            name = str(Path(path.parent.name, path.name))
            # The program may be a stranger's, and what it names goes into a zip.
            is_hidden = name.startswith(".") or path.name.startswith(".")
            places = (path, *(folder / name for folder in folders))
            place = None if is_hidden else next(filter(os.path.isfile, places), None)
            if place:
                found[name] = place
            else:
                missing.append(path.name)
    return KernelFiles(found, tuple(dict.fromkeys(missing)))


def _nki_cache() -> str:
    default = f"/var/tmp/nki-intermediate-cache-uid{os.getuid()}"
    return os.environ.get("NKI_COMPILE_CACHE_URL") or default


def files_named(words: Iterable[str], folders: Sequence[Path]) -> dict[str, Path]:
    """Those of `words` that are the relative path of a file inside one of `folders`."""
    files: dict[str, Path] = {}
    for word in words:
        name = PurePosixPath(word)
        if name.is_absolute() or ".." in name.parts or not ("." in word or "/" in word):
            continue
        for folder in folders:
            try:
                if (folder / name).is_file():
                    files.setdefault(str(name), folder / name)
            except OSError:  # The name is too long.
                break
    return files


def _text_configs(data: Data) -> Iterator[bytes]:
    for call in KERNEL_CALL.finditer(data):
        start, end = data.rfind(b"\n", 0, call.start()) + 1, data.find(b"\n", call.end())
        if config := TEXT_CONFIG.search(data, start, len(data) if end < 0 else end):
            yield MLIR_ESCAPE.sub(lambda escape: bytes([int(escape[1], 16)]), config[1])


def _proto_configs(data: Data) -> Iterator[bytes]:
    if not KERNEL_CALL.search(data):
        return
    module = data[:]
    yield from _members(module, _PAYLOADS)
    for computation in _members(module, _COMPUTATIONS):
        for instruction in filter(KERNEL_CALL.search, _members(computation, _INSTRUCTIONS)):
            if any(map(KERNEL_CALL.match, _members(instruction, _TARGET))):
                yield from _members(instruction, _CONFIG, _CONFIG_PAYLOAD)


def _members(message: bytes, *numbers: int) -> list[bytes]:
    """None of a damaged proto, which its reader will report."""
    try:
        fields: Any = UnknownFieldSet(Empty.FromString(message))
    except DecodeError:
        return []
    found = (field.data for field in fields if field.field_number in numbers)
    return [data for data in found if isinstance(data, bytes)]


def _readings(config: bytes) -> list[bytes]:
    """The config is opaque: it may be JSON, or that in base64."""
    decoded = [base64.b64decode(run + b"A" * (-len(run) % 4)) for run in BASE64.findall(config)]
    return [config, *decoded]
