"""GSPMD sharding strings, which HLO and StableHLO share."""

from __future__ import annotations

import re

TILES = re.compile(r'^("?\{devices=\[)([\d,]+)(\])')


def tiling(text: str) -> tuple[int, ...]:
    match = TILES.match(text)
    return tuple(int(count) for count in match[2].split(",") if count) if match else ()


def without_axis(text: str, axis: int) -> str:
    tiles = [str(count) for index, count in enumerate(tiling(text)) if index != axis]
    return TILES.sub(lambda match: match[1] + ",".join(tiles) + match[3], text)
