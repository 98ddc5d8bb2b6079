"""Binary HLO: telling it, unwrapping it, and writing it so that old compilers load it.

A proto is reduced as HLO text. This module does what jaxlib's conversions leave undone.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from mmap import mmap
from typing import Any

from google.protobuf.message import DecodeError
from google.protobuf.wrappers_pb2 import BytesValue, UInt64Value

from reducer.errors import InputError
from reducer.formats.hlo.replica_groups import COMPACT_FIELDS, explicit_groups
from reducer.formats.hlo.schema import module_class

OPCODE = re.compile(rb"[a-z][a-z0-9-]{1,40}")
MODULE_START = re.compile(
    rb"(?:\n[\x80-\xff]{0,4}[\0-\x7f]){1,3}[ -~]{1,400}\x12[\1-\xff]{1,400}\x1a"
)
"""A module's name, its entry's name and the tag of a computation, perhaps inside wrappers."""
VARINT = re.compile(rb"[\x80-\xff]{0,8}[\0-\x7f]|[\x80-\xff]{9}[\0\1]")

_LOCAL_ID = 0xFFFFFFFF
_VARINT, _DELIMITED, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}
"""Protobuf's wire types."""
# Weights in hexadecimal text read as well-formed fields, for as long as they go on.
_MAX_OTHER_FIELDS = 50_000


def is_damaged(data: bytes | mmap) -> bool:
    """Whether `data` starts as a module does, but is cut short or corrupt."""
    return MODULE_START.match(data) is not None and module_span(data) is None


def module_span(data: bytes | mmap) -> tuple[int, int] | None:
    """Where in `data` the module lies, found without copying or parsing its constants."""
    span = (0, len(data))
    for _ in range(3):  # HloSnapshot holds an HloProto, which holds the module; all in field 1.
        if _is_module(data, *span):
            return span
        inner = _members(data, *span, number=1)
        if not inner:
            break
        span = inner[0]
    return None


def unwrap(data: bytes) -> bytes:
    """The module inside an `HloProto`. Anything else is returned as it is."""
    span = module_span(data)
    return data if span is None else data[span[0] : span[1]]


def wrap(module: bytes) -> bytes:
    """An `HloProto` that holds `module`."""
    return BytesValue(value=module).SerializeToString()  # Both have it in field 1.


def for_old_readers(data: bytes, *, old_groups_only: bool = False) -> bytes:
    """The same module in a form that old and new releases of XLA read alike.

    Equal modules give equal bytes. Replica groups are written in the old field, and unless
    `old_groups_only` also stay in the newer ones.
    """
    module = parse(data)
    try:
        _renumber(module)
        _inline_payloads(module)
        for instruction in instructions(module):
            _spell_out_groups(instruction)
            if old_groups_only:
                for field in COMPACT_FIELDS:
                    instruction.ClearField(field)
    except (LookupError, ValueError) as error:
        raise InputError(
            f"The HLO proto is inconsistent ({type(error).__name__}: {error}). Dump it again."
        ) from error
    return bytes(module.SerializeToString(deterministic=True))


def has_compact_groups(data: bytes) -> bool:
    """Whether the module uses any of the newer fields for replica groups."""
    return any(each.HasField(name) for each in instructions(parse(data)) for name in COMPACT_FIELDS)


def without_api_version(data: bytes, version: int) -> bytes:
    """The module in which the custom calls of this `api_version` have none."""
    module = parse(data)
    for instruction in instructions(module):
        if instruction.custom_call_api_version == version:
            instruction.ClearField("custom_call_api_version")
    return bytes(module.SerializeToString(deterministic=True))


def fields(message: bytes) -> dict[int, bytes]:
    """Each field of a well-formed message as it is encoded, with its tag, by its number."""
    pieces: dict[int, list[bytes]] = {}
    for tag, start, _, end in _records(message, 0, len(message)):
        pieces.setdefault(tag >> 3, []).append(message[start:end])
    return {number: b"".join(each) for number, each in pieces.items()}


def parse(data: bytes) -> Any:
    try:
        return module_class().FromString(unwrap(data))
    except DecodeError as error:
        raise InputError(f"The HLO proto is corrupt ({error}). Dump it again.") from error


def instructions(module: Any) -> Iterator[Any]:
    for computation in module.computations:
        yield from computation.instructions


def _renumber(module: Any) -> None:
    # Readers sort instructions by id, so the new ids keep the order of the old ones.
    ordered = sorted(
        (instruction.id, computation.id)
        for computation in module.computations
        for instruction in computation.instructions
    )
    ids = {(owner, old): new for new, (old, owner) in enumerate(ordered, 1)}
    # A 64-bit id is the computation's id over a local one, and a reference may give either.
    ids = {(owner, old & _LOCAL_ID): new for (owner, old), new in ids.items()} | ids
    owners = sorted(computation.id for computation in module.computations)
    computation_ids = {old: new for new, old in enumerate(owners, 1)}

    def renumbered(owner: int, old: int) -> int:
        return ids.get((owner, old)) or ids[owner, old & _LOCAL_ID]

    for computation in module.computations:
        owner = computation.id
        for instruction in computation.instructions:
            instruction.id = renumbered(owner, instruction.id)
            for references in (instruction.operand_ids, instruction.control_predecessor_ids):
                references[:] = [renumbered(owner, old) for old in references]
            called = instruction.called_computation_ids
            called[:] = [computation_ids[old] for old in called]
        computation.root_id = renumbered(owner, computation.root_id)
        computation.id = computation_ids[owner]
    if module.HasField("schedule"):
        sequences = module.schedule.sequences
        schedule = {owner: list(sequences[owner].instruction_ids) for owner in sequences}
        sequences.clear()
        for owner, order in schedule.items():
            sequence = sequences[computation_ids[owner]]
            sequence.instruction_ids.extend(renumbered(owner, old) for old in order)
    module.entry_computation_id = computation_ids[module.entry_computation_id]
    # These count the modules that the writing process has made.
    module.ClearField("id")
    module.ClearField("pjrt_id")


def _inline_payloads(module: Any) -> None:
    """New writers may pool backend configs in the module, where old readers do not look."""

    def content(payload: Any) -> Any:
        return module.payloads[payload.id] if payload.HasField("id") else payload.value

    for instruction in instructions(module):
        if instruction.HasField("backend_config_payload"):
            instruction.backend_config = content(instruction.backend_config_payload)
            instruction.ClearField("backend_config_payload")
        payload = instruction.metadata.metadata_payload
        if payload.HasField("id"):
            payload.value = content(payload)
    module.ClearField("payloads")


def _spell_out_groups(instruction: Any) -> None:
    if not instruction.replica_groups:
        for group in explicit_groups(instruction):
            instruction.replica_groups.add(replica_ids=group)


def _is_module(data: bytes | mmap, start: int, end: int) -> bool:
    """Protos carry no type, so look for a computation whose first instruction has an opcode."""
    for number in (3, 2, 2):
        members = _members(data, start, end, number)
        if not members:
            return False
        start, end = members[0]
    return OPCODE.fullmatch(data, start, end) is not None


def _members(data: bytes | mmap, start: int, end: int, number: int) -> list[tuple[int, int]]:
    """The spans of a message's length-delimited field; none if the message is malformed."""
    spans: list[tuple[int, int]] = []
    others, at = 0, start
    for tag, _, content, at in _records(data, start, end):
        if tag == number << 3 | _DELIMITED:
            spans.append((content, at))
        else:
            others += 1
        if others > _MAX_OTHER_FIELDS:
            return []
    return spans if at == end else []


def _records(data: bytes | mmap, at: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """The tag of each field, where it starts, where its content does, and where it ends.

    It stops before `end`, or beyond it, if the message is malformed.
    """
    while at < end:
        start = at
        tag, content = _varint(data, at, end)
        wire_type = tag & 7
        if tag < 8 or wire_type not in (_VARINT, _DELIMITED, *_FIXED_SIZES):
            return
        if wire_type in _FIXED_SIZES:
            at = content + _FIXED_SIZES[wire_type]
        else:
            value, at = _varint(data, content, end)
            if wire_type == _DELIMITED:
                content, at = at, at + value
        yield tag, start, content, at


def _varint(data: bytes | mmap, at: int, end: int) -> tuple[int, int]:
    """The value and the position after it, which lies beyond `end` if it is cut short."""
    if at < end and data[at] < 0x80:
        return data[at], at + 1
    if not (found := VARINT.match(data, at, end)):
        return 0, end + 1
    tagged = b"\x08" + data[at : found.end()]
    return UInt64Value.FromString(tagged).value, found.end()
