"""Attribute dictionaries, whose values stay text of their format."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

STRING_OR_SYMBOL = re.compile(r'"(?:[^"\\]|\\.)*"|@(?:([\w$.\-]+)|"((?:[^"\\]|\\.)*)")')


class Attrs(Mapping[str, str]):
    """Immutable. Every format spells a reference to a symbol `@name`.

    Keys that start with `#` are a format's own bookkeeping, and are not written as they stand.
    """

    def __init__(
        self,
        entries: Mapping[str, str] | Iterable[tuple[str, str]] = (),
        properties: frozenset[str] = frozenset(),
    ) -> None:
        self._entries = dict(entries)
        self.properties = properties
        """The keys that MLIR holds as properties."""

    # Equal text is read into one object, so identity is a cheap and safe stand-in for equality.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __getitem__(self, key: str) -> str:
        return self._entries[key]

    def __contains__(self, key: object) -> bool:
        return key in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return f"Attrs({self._entries})"

    def updated(self, changes: Mapping[str, str | None]) -> Attrs:
        """A copy with `changes`, where None removes a key."""
        merged = {**self._entries, **changes}
        return Attrs({k: v for k, v in merged.items() if v is not None}, self.properties)

    @cached_property
    def references(self) -> tuple[str, ...]:
        texts = (text for text in self._entries.values() if "@" in text)
        found = (m[1] or m[2] for text in texts for m in STRING_OR_SYMBOL.finditer(text))
        return tuple(name for name in found if name)

    @cached_property
    def symbol(self) -> str | None:
        name = self._entries.get("sym_name")
        return name and name[1:-1]

    @cached_property
    def text(self) -> str:
        """All that is written, for comparing sizes and contents."""
        return "".join(f"{k}={v}," for k, v in self._entries.items() if not k.startswith("#"))

    def renamed(self, names: Mapping[str, str]) -> Attrs:
        """With symbols renamed, both defined and referred to."""
        if not names.keys() & {self.symbol, *self.references}:
            return self

        def rename(match: re.Match[str]) -> str:
            name = match[1] or match[2]
            return f"@{names[name]}" if name in names else match[0]

        changes = {key: STRING_OR_SYMBOL.sub(rename, text) for key, text in self.items()}
        if self.symbol and self.symbol in names:
            changes["sym_name"] = f'"{names[self.symbol]}"'
        return self.updated(changes)


NO_ATTRS = Attrs()
