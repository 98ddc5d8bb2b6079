"""What a proto says and its text does not, so that candidates reach the compiler as it came.

The input goes to text and back once. Wherever a candidate still has what came back, it gets what
went in. That needs no list of fields: it covers a vendor's own, the last bits of a float, and
fields that the framework left unset and XLA's parser fills in.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from reducer.formats.hlo import proto
from reducer.formats.hlo.schema import NAMES

NOT_IN_A_NAME = re.compile(rb"[^\w.-]")
"""XLA reads each of these as an underscore."""

# Numbers of fields. Ids are given anew, and debug information must not outlive its scrubbing.
_INSTRUCTION_SKIPS = {1, 7, 35, 36, 37, 38}
_MODULE_SKIPS = {3, 5, 6, 7, 17}
_NAME, _SIGNATURE = 1, 4
_PER_PARAMETER = {_SIGNATURE, 8, 10, 12, 14, 18}
"""These list the module's parameters or results, so they fit only while its signature stays."""
_SETTINGS = {11, 15, 16, 21}
"""These hold for any part of the module, and have no words of the user's."""


class Encodings(NamedTuple):
    """A field as it is encoded. Empty if it is not set."""

    went_in: bytes
    came_back: bytes


@dataclass(frozen=True)
class Unprinted:
    module: Mapping[int, Encodings] = field(default_factory=dict)
    instructions: Mapping[tuple[bytes, bytes], Mapping[int, Encodings]] = field(
        default_factory=dict
    )
    """By opcode and name."""
    defaults: Mapping[bytes, Container[bytes]] = field(default_factory=dict)
    """By opcode: what the parser adds for fields that the input never sets. New ops lose it too."""
    name: bytes = b""
    signature: bytes = b""
    """Both are the module's, as they came back."""
    has_old_groups: bool = False
    """The input has none of the newer fields for replica groups."""

    @classmethod
    def between(cls, original: bytes, returned: bytes) -> Unprinted:
        """`returned` is `original` after a trip through text."""
        has_old_groups = not proto.has_compact_groups(original)
        original = proto.for_old_readers(original, old_groups_only=has_old_groups)
        returned = proto.for_old_readers(returned, old_groups_only=has_old_groups)
        after = {_key(each): each for each in proto.instructions(proto.parse(returned))}
        instructions = {}
        ever_set: dict[bytes, set[int]] = defaultdict(set)
        for instruction in proto.instructions(proto.parse(original)):
            went_in = proto.fields(instruction.SerializeToString(deterministic=True))
            ever_set[instruction.opcode].update(went_in)
            if twin := after.get(_key(instruction)):
                came_back = proto.fields(twin.SerializeToString(deterministic=True))
                if changes := _changes(went_in, came_back, _INSTRUCTION_SKIPS):
                    instructions[_key(instruction)] = changes
        defaults: dict[bytes, set[bytes]] = defaultdict(set)
        for (opcode, _), changes in instructions.items():
            for number in changes.keys() - ever_set[opcode]:
                defaults[opcode].add(changes[number].came_back)
        came_back = proto.fields(returned)
        return cls(
            _changes(proto.fields(original), came_back, _MODULE_SKIPS),
            instructions,
            dict(defaults),
            came_back.get(_NAME, b""),
            came_back.get(_SIGNATURE, b""),
            has_old_groups,
        )

    def restored(self, candidate: bytes) -> bytes:
        """`candidate`, which XLA's parser made from text, as the input's writer would have it."""
        candidate = proto.for_old_readers(candidate, old_groups_only=self.has_old_groups)
        if self.instructions:
            module = proto.parse(candidate)
            for instruction in proto.instructions(module):
                self._restore(instruction)
            candidate = module.SerializeToString(deterministic=True)
        if not self.module:
            return candidate
        fields = proto.fields(candidate)
        wanted = self.module.keys() - _PER_PARAMETER
        if fields.get(_SIGNATURE, b"") == self.signature:
            wanted = set(self.module)
        if fields.get(_NAME, b"") != self.name:  # It has been scrubbed.
            wanted &= _SETTINGS | _PER_PARAMETER
        return _undone(fields, {number: self.module[number] for number in wanted})

    def unseen(self) -> list[str]:
        """The fields that nobody who reads the text would know to be there."""
        counts = Counter(
            (opcode.decode(errors="replace"), _field_name("HloInstructionProto", number))
            for (opcode, _), changes in self.instructions.items()
            for number, change in changes.items()
            if not change.came_back
        )
        words = [
            f"{_field_name('HloModuleProto', number)} of the module"
            for number, change in self.module.items()
            if not change.came_back and number not in _SETTINGS
        ]
        for (opcode, name), count in sorted(counts.items()):
            noun = "instruction" if count == 1 else "instructions"
            words.append(f"{name} of {count} {opcode} {noun}")
        return words

    def _restore(self, instruction: Any) -> None:
        changes = self.instructions.get((instruction.opcode, instruction.name), {})
        defaults = self.defaults.get(instruction.opcode, ())
        if changes or defaults:
            fields = proto.fields(instruction.SerializeToString(deterministic=True))
            added = {
                number: Encodings(b"", own) for number, own in fields.items() if own in defaults
            }
            instruction.ParseFromString(_undone(fields, {**added, **changes}))


def _key(instruction: Any) -> tuple[bytes, bytes]:
    return instruction.opcode, NOT_IN_A_NAME.sub(b"_", instruction.name)


def _changes(
    went_in: Mapping[int, bytes], came_back: Mapping[int, bytes], skips: set[int]
) -> dict[int, Encodings]:
    numbers = sorted({*went_in, *came_back} - skips)
    pairs = {each: Encodings(went_in.get(each, b""), came_back.get(each, b"")) for each in numbers}
    return {number: pair for number, pair in pairs.items() if pair.went_in != pair.came_back}


def _undone(fields: Mapping[int, bytes], changes: Mapping[int, Encodings]) -> bytes:
    """The message with these `fields`. One that an edit has changed stays as the edit left it."""
    merged = dict(fields)
    for number, change in changes.items():
        if fields.get(number, b"") == change.came_back:
            merged[number] = change.went_in
    return b"".join(merged[number] for number in sorted(merged))


def _field_name(message: str, number: int) -> str:
    return NAMES[message].get(number, f"field {number}")
