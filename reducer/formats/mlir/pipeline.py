"""Textual pass pipelines, as a flat list of passes that each know where they are nested."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from reducer.formats.scanning import HLO_TOKEN, MAX_DEPTH, split_list

NESTING = re.compile(r"([\w.]+)\s*\((.*)\)", re.S)
PIPELINE_FLAG = re.compile(r"(--?(?:[\w-]*pass-pipeline|p))(?:=(.*))?", re.S)


@dataclass(frozen=True)
class Stage:
    """One pass with its options."""

    text: str
    anchors: tuple[tuple[str, int], ...]
    """The op names around it. The numbers keep `f(a), f(b)` from turning into `f(a, b)`."""


def parse(text: str, anchors: tuple[tuple[str, int], ...] = ()) -> list[Stage]:
    stages = []
    for number, item in enumerate(split_list(text, HLO_TOKEN)):
        if (match := NESTING.fullmatch(item)) and len(anchors) < MAX_DEPTH:
            stages += parse(match[2], (*anchors, (match[1], number)))
        else:
            stages.append(Stage(item, anchors))
    return stages


def render(stages: Sequence[Stage], depth: int = 0) -> str:
    items = []
    for anchor, group in itertools.groupby(stages, lambda stage: stage.anchors[depth : depth + 1]):
        inner = list(group)
        items += (
            [f"{anchor[0][0]}({render(inner, depth + 1)})"] if anchor else [s.text for s in inner]
        )
    return ",".join(items)
