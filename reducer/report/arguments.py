"""The values that a program is run on, in words. They can be the whole of a bug.

numpy is imported late, since that is slow and most programs are only compiled.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from reducer.dialects.indexing import Indices, indices_of
from reducer.ir import Program
from reducer.report.evidence import Evidence
from reducer.report.subject import spoken_name

MOST_ARGUMENTS, MOST_VALUES, MOST_EXCEPTIONS = 8, 32, 4
"""What is read at a glance. inputs.npz has the rest."""
MOST_INDEX_REMARKS = 2
BARE_POINT = re.compile(r"(?<=\d)\.(?!\d)")
"""numpy writes `1.`, which reads as the end of a sentence."""


def argument_lines(arguments: Mapping[int, Any]) -> list[str]:
    """Those that hold more than one number come first, if not all can be shown."""
    positions = sorted(arguments, key=lambda each: _is_uniform(arguments[each]))[:MOST_ARGUMENTS]
    lines = [f"argument {each}: {_values(arguments[each])}" for each in sorted(positions)]
    if rest := len(arguments) - len(positions):
        lines.append(f"and {rest} more")
    return lines


def _is_uniform(array: Any) -> bool:
    return bool(array.tobytes() == array.ravel()[:1].tobytes() * array.size)


def _text(array: Any) -> str:
    import numpy as np

    known = array if array.dtype.isbuiltin == 1 else array.astype(np.float32)
    text = np.array2string(known, separator=", ", threshold=MOST_VALUES, floatmode="unique")
    return BARE_POINT.sub(".0", " ".join(text.split()).replace("[ ", "[")).replace(" ,", ",")


def _values(array: Any) -> str:
    import numpy as np

    array = np.asarray(array)
    if array.size <= 1:
        return _text(array)
    if _is_uniform(array):
        return f"all {_text(array.ravel()[0, ...])}"
    if array.size <= MOST_VALUES:
        return _text(array)
    if 0 < np.count_nonzero(array) <= MOST_EXCEPTIONS:
        places = np.argwhere(array).tolist()
        exceptions = (f"{_text(array[(*place, ...)])} at {place}" for place in places)
        return f"all 0, but {', '.join(exceptions)}"
    return f"{_text(array.ravel())} (flattened)"


def indices_out_of_range(evidence: Evidence) -> list[str]:
    """A sentence for each op that is given one, as far as the values are known.

    The model's own may be in range, since its tensors are larger.
    """
    program = evidence.program
    uses = [(op, each) for op in program.graph.ops for each in indices_of(program, op)]
    values = evidence.values_of(list(dict.fromkeys(each.value for _, each in uses))) if uses else {}
    remarks = {}
    for op, indices in uses:
        index = _worst(program, indices, values.get(indices.value))
        if index is not None and op not in remarks:
            fitting = f"0 to {indices.last} fit" if indices.last > 0 else "only 0 fits"
            remarks[op] = (
                f"In the repro, {spoken_name(program, op)} is given the index {index}, which is "
                f"out of range: {fitting}. By the specification, {indices.beyond}."
            )
    return list(dict.fromkeys(remarks.values()))[:MOST_INDEX_REMARKS]


def _worst(program: Program, indices: Indices, array: Any | None) -> int | None:
    """The index that is farthest out of range, if any is."""
    if array is None:
        maker = program.graph.producer.get(indices.value)
        literal = program.codec.literal(maker) if maker else None
        extremes = [] if not literal or literal.number is None else [int(literal.number)]
    else:
        held = array if indices.axis is None else array.take(indices.position, indices.axis)
        extremes = [int(held.max()), int(held.min())] if held.size else []
    return next((each for each in extremes if not 0 <= each <= indices.last), None)
