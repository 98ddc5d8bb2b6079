"""Names offsets in ELF files from their symbol tables.

Usage: symbol_table.py LIBRARY+0xOFFSET... Prints a JSON object with those that have a name.
"""

from __future__ import annotations

import bisect
import contextlib
import ctypes
import json
import mmap
import re
import struct
import sys

ELF64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
SECTION = struct.Struct("<4xI16xQQI")
SYMBOL = struct.Struct("<IB3xQQ")
SYMTAB, DYNSYM, FUNCTION = 2, 11, 2
MANGLED_SCOPE = re.compile(r"_ZZ?N?K?L?(St)?")
MANGLED_LENGTH = re.compile(r"\d+")


def mangled_names(library: str, offsets: list[int]) -> dict[int, bytes]:
    with open(library, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as elf:
        if elf[:6] != ELF64_LITTLE_ENDIAN:
            return {}
        table, stride, count = struct.unpack_from("<Q10xHH", elf, 0x28)
        sections = [SECTION.unpack_from(elf, table + index * stride) for index in range(count)]
        by_kind = {section[0]: section for section in sections}
        _, start, size, link = by_kind.get(SYMTAB) or by_kind[DYNSYM]
        offsets, names = sorted(offsets), {}
        for name, info, address, length in SYMBOL.iter_unpack(elf[start : start + size]):
            index = bisect.bisect_left(offsets, address)
            # A call that never returns can be the last instruction, so the end is included.
            while index < len(offsets) and offsets[index] <= address + length:
                offset = offsets[index]
                if info & 15 == FUNCTION and (offset < address + length or offset not in names):
                    names[offset] = sections[link][1] + name
                index += 1
        return {offset: elf[name : elf.find(b"\0", name)] for offset, name in names.items()}


def demangle(name: bytes) -> str:
    for runtime in ("libstdc++.so.6", "libc++abi.so.1"):
        with contextlib.suppress(OSError):
            function = ctypes.CDLL(runtime)["__cxa_demangle"]
            function.restype = ctypes.c_char_p
            if name.startswith(b"_Z") and (plain := function(name, None, None, None)):
                return str(plain.decode(errors="replace"))
    return leading_scopes(name.decode(errors="replace"))


def leading_scopes(name: str) -> str:
    """The start of a mangled name, for one that is too long for the C++ runtime."""
    if not (start := MANGLED_SCOPE.match(name)):
        return name
    scopes, position = ["std"] if start[1] else [], start.end()
    while length := MANGLED_LENGTH.match(name, position):
        position = length.end() + int(length[0])
        scopes.append(name[length.end() : position])
    return "::".join(scope for scope in scopes if not scope.startswith("_GLOBAL__N")) or name


def main(places: list[str]) -> None:
    wanted: dict[str, list[int]] = {}
    for place in places:
        library, _, offset = place.rpartition("+")
        wanted.setdefault(library, []).append(int(offset, 16))
    found = {}
    for library, offsets in wanted.items():
        with contextlib.suppress(OSError, ValueError, LookupError, struct.error):
            for address, name in mangled_names(library, offsets).items():
                found[f"{library}+{address:#x}"] = demangle(name)
    print(json.dumps(found))


if __name__ == "__main__":
    main(sys.argv[1:])
