"""Which lines of the user's Python made the ops that remain. Never part of what is shared."""

from __future__ import annotations

import linecache
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from oracles import standalone
from reducer.dialects.constants import is_constant
from reducer.dialects.names import is_from_jax, known_as
from reducer.dialects.structure import counts
from reducer.formats.call_sites import likely_calls
from reducer.formats.format import SourceLine
from reducer.formats.loading import FX, format_of
from reducer.ir import Graph, Op, Program

PYTHON_FILE = re.compile(r".*\.(?:py|ipynb)|<(?:ipython-input|stdin|string).*>")
LIBRARY_FILE = re.compile(r"(?:^|/)(?:site-packages|dist-packages|lib/python[\d.]+|jax/_src)/")
OUR_FOLDERS = (f"{os.path.dirname(os.path.dirname(__file__))}/", f"{standalone.FOLDER}/")
INSTALLED = re.compile(r".*/(?:site|dist)-packages/(.*)")
PYTORCH_FILE = re.compile(r"(?:^|/)(?:site|dist)-packages/torch(?:_xla|ax)?/")
NOT_MODEL_CODE = re.compile(
    r"(?:torch|torch_(?:xla|mlir|neuronx)|torchax|iree|jax|_?pytest|pluggy|IPython|ipykernel)/"
    r"|\w+/utils/|accelerate/hooks"
)
"""Among installed files. Libraries of models keep their decorators in `utils`."""
TORCH_OP = re.compile(r"\b(?:aten(?:__|::)|xla___op_)\w+")
"""As torch_xla names an op in its metadata: `aten__max_pool2d`, `xla___op_ArgmaxImpl`."""
TORCH_ADVICE = (
    "The input has no source lines. `reduce capture -- python script.py` finds them. So does MLIR "
    "that is written with `module.operation.get_asm(enable_debug_info=True)`, and not with "
    "`str` or `save_mlir`."
)
JAX_ADVICE = (
    "The input has no source lines for them. `reduce capture -- python script.py` finds those. "
    "So does MLIR that is written with `lowered.as_text(debug_info=True)`."
)
CALLED_FROM = "called from"
MOST_NESTING, SHOWN_CALLERS, CODE_LENGTH = 20, 4, 100


@dataclass(frozen=True)
class Whence:
    frames: tuple[SourceLine, ...]
    """Innermost first."""
    module: str = ""
    other_calls: tuple[SourceLine, ...] = ()
    """They call the same function, and are as likely to be the way to it."""


def source_lines(program: Program, original: Program, ops: Sequence[Op] | None = None) -> list[str]:
    """Each as `file:line: the code, if the file is here (the ops)`, with a line for each caller.

    By default for all the ops of `program`. Those without a line get the PyTorch op that made them.
    """
    made: dict[Whence, dict[str, None]] = defaultdict(dict)
    without_lines: dict[str, dict[str, None]] = defaultdict(dict)
    finder = _Finder(program, original)
    # A constant's line says least: JAX gives many of them that of the outermost call.
    for op in sorted(filter(counts, program.graph.ops if ops is None else ops), key=is_constant):
        name, whence = known_as(op).removeprefix("hlo."), finder.whence(op)
        if whence.frames or whence.module:
            made[whence][name] = None
        elif torch_op := finder.torch_op(op):
            without_lines[torch_op][name] = None
    lines = [_described(whence, ", ".join(names)) for whence, names in made.items()]
    return lines + [f"{name} ({', '.join(names)})" for name, names in without_lines.items()]


def advice_for(original: Program) -> str:
    """How to get source lines, if the program's ops show what wrote it."""
    if is_from_jax(original.root):
        return JAX_ADVICE
    return TORCH_ADVICE if original.graph.derived(_has_torch_ops) else ""


def _has_torch_ops(graph: Graph) -> bool:
    return any(known_as(op).startswith("torch.aten.") for op in graph.ops)


def _described(whence: Whence, names: str) -> str:
    if not whence.frames:
        return f"in the module {whence.module} ({names})"
    place, *callers = whence.frames
    if len(callers) > SHOWN_CALLERS:  # The outermost is the user's own, if any is.
        callers = [*callers[: SHOWN_CALLERS - 1], callers[-1]]
    lines = [f"{_line(*place)} ({names})"]
    if whence.module:
        lines.append(f"in the module {whence.module}")
    lines += [f"{CALLED_FROM} {_line(*caller)}" for caller in callers]
    lines += [f"or {CALLED_FROM} {_line(*caller)}" for caller in whence.other_calls[:SHOWN_CALLERS]]
    return "\n  ".join(lines)


class _Finder:
    def __init__(self, program: Program, original: Program) -> None:
        self.program, self.original, self.format = program, original, format_of(original)
        self.stack_of = self.format.stacks(original)

    def whence(self, op: Op) -> Whence:
        way = list(self.outwards(op))
        frames: list[SourceLine] = []
        for stack in (self.own_stack(each) for each, _ in way):
            # Both reach the outermost call, so this is a loop around the op, and no caller.
            if not (len(frames) > 1 and stack[-1:] == frames[-1:]):
                frames = list(dict.fromkeys((*frames, *stack)))
        is_pytorch = self.format is FX or self.original.graph.derived(_has_torch_ops)
        is_pytorch = is_pytorch or any(PYTORCH_FILE.search(file) for file, _ in frames)

        def shown(stack: Sequence[SourceLine]) -> tuple[SourceLine, ...]:
            return tuple(frame for frame in stack if _is_model_code(frame[0], is_pytorch))

        rivals = (shown(self.own_stack(call))[:1] for _, calls in way for call in calls)
        others = dict.fromkeys(line for lines in rivals for line in lines if line not in frames)
        module = self.format.module_of(self.original, way[0][0].loc) if way else ""
        return Whence(shown(frames), module, tuple(others))

    def torch_op(self, op: Op) -> str:
        for each, _ in self.outwards(op):
            for text in self.format.location_texts(self.original, each.loc):
                if found := TORCH_OP.search(text):
                    return found[0].replace("aten__", "aten::", 1)
        return ""

    def outwards(self, op: Op) -> Iterator[tuple[Op, list[Op]]]:
        """The op in the input, then what holds or calls it, each with the calls that it may be too.

        A library's functions have no frames of the user's.
        """
        graph = self.original.graph
        current, rivals = graph.op_by_uid.get(op.origin), list[Op]()
        for _ in range(MOST_NESTING):
            if current is None:
                return
            if not current.is_function:
                yield current, rivals
                current, rivals = next(graph.ancestors(current), None), []
            elif graph.callers(current):
                current, *rivals = likely_calls(self.program, op, self.original, current)
            else:
                return

    def own_stack(self, op: Op) -> list[SourceLine]:
        """A function is traced once, so its ops have the frames of whichever call came first."""
        graph, stack = self.original.graph, list(self.stack_of(op.loc))
        function = graph.function_of(op)
        calls = graph.callers(function) if function else []
        for call in calls if len(calls) > 1 else ():
            entry = next((frame for frame in self.stack_of(call.loc) if _is_python(frame[0])), None)
            if entry and entry in stack[1:]:
                return stack[: stack.index(entry, 1)]
        return stack


def _is_python(file: str) -> bool:
    return bool(PYTHON_FILE.fullmatch(file))


def _is_model_code(file: str, is_pytorch: bool) -> bool:
    """A PyTorch model is often all in a library, such as transformers."""
    if file.startswith(OUR_FOLDERS):  # The hooks of `reduce capture`.
        return False
    if is_pytorch and (installed := INSTALLED.fullmatch(file)):
        return _is_python(file) and not NOT_MODEL_CODE.match(installed[1])
    return _is_python(file) and not LIBRARY_FILE.search(file)


def _line(file: str, line: int) -> str:
    text = linecache.getline(file, line).strip() if os.path.isfile(file) else ""
    return f"{file}:{line}: {text[:CODE_LENGTH]}" if text else f"{file}:{line}"
