"""Files as they travel between machines."""

from __future__ import annotations

import os
import stat
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePath

from reducer.errors import ReduceError


@dataclass(frozen=True)
class PackedFile:
    name: str
    """Its path from the root."""
    content: bytes
    mode: int = 0o644
    modified_ns: int = 0
    """Times order the modules of a dump, and tell builds of a compiler apart."""


Packed = tuple[PackedFile, ...]


def pack(root: Path, files: Iterable[Path]) -> Packed:
    packed = []
    for file in files:
        name, status = str(file.relative_to(root)), file.stat()
        mode = stat.S_IMODE(status.st_mode)
        packed.append(PackedFile(name, file.read_bytes(), mode, status.st_mtime_ns))
    return tuple(packed)


def pack_folder(root: Path) -> Packed:
    return pack(root, (file for file in root.rglob("*") if file.is_file()))


def unpack(packed: Packed, root: Path) -> None:
    """Each file appears whole."""
    root.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".arriving", dir=root.parent) as drafts:
        for file in packed:
            if PurePath(file.name).is_absolute() or ".." in PurePath(file.name).parts:
                raise ReduceError(f"{file.name} would lie outside {root}. Check the cluster.")
            draft, target = Path(drafts, "draft"), root / file.name
            draft.write_bytes(file.content)
            draft.chmod(file.mode & 0o755 | 0o600)
            os.utime(draft, ns=(file.modified_ns, file.modified_ns))
            target.parent.mkdir(parents=True, exist_ok=True)
            os.replace(draft, target)
