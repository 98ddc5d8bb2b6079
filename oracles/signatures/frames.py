"""Picks, from a native stack trace, the few frames that identify a crash."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import PurePath

from oracles.outcome import is_named
from oracles.signatures.masking import MAX_WORD, closing_bracket

MAX_FRAMES = 3
"""Besides the rewrite pattern's. Deeper frames tell how an op was reached, which changes."""
MAX_HANDLER_DEPTH = 32
MAX_TRACE = 512
"""Frames. LLVM prints no more than 256, and absl fewer."""

LLVM_FRAME = re.compile(
    r"^ *#(?P<index>\d+) +0x[0-9a-f]+ *(?P<name>.*?) ?"
    r"(?:\((?P<library>[^()]+)\+(?P<offset>0x[0-9a-f]+)\)|(?<!\S)\S+:\d+)?$"
)
UNSYMBOLIZED_FRAME = re.compile(
    r"^(?P<index>\d+) +(?P<library>\S+) +0x[0-9a-f]+(?P<low>[0-9a-f]{3})(?: (?P<name>.*) \+ \d+)?"
    r"(?: *\(\S+\+(?P<offset>0x[0-9a-f]+)\))? *$"
)
ABSL_FRAME = re.compile(r"^ +@ +0x[0-9a-f]+ +(?:(?:\d+|\(unknown\)) +(?=\S))?(?P<name>.*)$")
SPACES = re.compile(r"  +")

NAME_NOISE = re.compile(r"\(anonymous namespace\)::|\[abi:\w+\]| \[clone [^\]]*\]|\blts_\d+::")
OPERATOR = re.compile(r"\boperator ?(?:\(\)|[^\w\s(]+)")
BRACKET = re.compile(r"[<({]")
LAMBDA_SUFFIX = re.compile(r"(?: const)?::(?:\$_\d+|'lambda\d*'|(?=::)|$).*")
SYSTEM_LIBRARY = re.compile(
    r"^(?:lib(?:c|m|pthread|stdc\+\+|c\+\+(?:abi)?|gcc_s|ffi|system_\w+)[.-]"
    r"|ld-|_ctypes|libpython|python[\d.]*$|linux-vdso)"
)
SIGNAL_HANDLING = re.compile(
    r"PrintStackTrace|SignalHandler|log_internal::|LogMessage|__restore_rt|_sigtramp"
    r"|faulthandler_|llvm_unreachable_internal|report_fatal_error|^(?:__GI_)?_*(?:abort|raise|assert_fail\w*)$"
)
PLUMBING = re.compile(
    r"^(?:std|absl|Eigen|tsl|nanobind|pybind11|__gnu_cxx)::|^_|^(?:main|start_thread|clone3?)$"
    r"|^llvm::(?:function_ref|unique_function|detail::|Small|Dense|ArrayRef|ilist|\w*ThreadPool)"
    r"|^llvm::\w*(?:[cC]ast|isa|TypeSwitch|PointerUnion)|^mlir::(?:\w+::)*detail::"
    r"|PatternApplicator|PatternRewriteDriver|applyPatterns|applyOpPatterns|OperationLegalizer"
    r"|OperationConverter|apply(?:Partial|Full)Conversion|walkAndApply|::walk$|executeAction"
    r"|^mlir::(?:Op\w*|Conversion|ConvertOpToLLVM)(?:Rewrite|Conversion)?Pattern(?:Base)?::"
    r"|^mlir::(?:Op|RegisteredOperationName)::|DfsHloVisitorWithDefault"
    r"|HloPassInterface::|HloInstruction::(?:Visit|Accept)|PostOrderDFS|HloComputation::Accept"
)
ACCESSOR = re.compile(
    r"^mlir::(?:Value|Type|Attribute|Operation|Block|Region|Op(?:Result|Operand|FoldResult|State)"
    r"|\w+(?:Range|Attr|Type)|AffineMap|AffineExpr)::(?:get|is|has|size|begin|end|operator)"
    r"|^mlir::(?:getConstantIntValue|getElementTypeOrSelf|matchPattern)$"
    r"|^xla::(?:Shape|Layout|HloInstruction)::[a-z]"
)
PATTERN = re.compile(r"::(?:matchAndRewrite|rewrite|canonicalize|fold|Handle[A-Z]\w+)$")
MLIR_PASS = re.compile(r"\b(\w+)::runOnOperation$")
XLA_PASS = re.compile(r"\b(\w+)::Run(?:Impl|OnModuleGroup|OnChangedComputations)?$")
PASS_RUNNER = re.compile(r"OpToOpPassAdaptor::|HloPassPipeline::|HloPassFix::")


@dataclass(frozen=True)
class StackFrame:
    name: str = ""
    library: str = ""
    offset: str = ""

    @property
    def label(self) -> str:
        return self.name or f"{self.library}+{self.offset}"


def plain_name(symbol: str) -> str:
    """A function's qualified name, without its return type, templates and parameters."""
    text, position = OPERATOR.sub("operator", NAME_NOISE.sub("", symbol)), 0
    pieces = []
    while bracket := BRACKET.search(text, position):
        pieces.append(text[position : bracket.start()])
        position = closing_bracket(text, bracket.start()) + 1
    flat = LAMBDA_SUFFIX.sub("", "".join([*pieces, text[position:]]))
    words = [word for word in flat.split() if word not in ("const", "&", "&&")]
    return words[-1].lstrip("*&")[:MAX_WORD] if words else ""


def parse_trace(output: str) -> list[StackFrame]:
    """The frames of the first native trace in `output`, innermost first."""
    frames: list[StackFrame] = []
    last_index = -1
    for line in output.splitlines():
        if "0x" not in line[:80]:
            continue
        line = SPACES.sub(" ", line)
        match = LLVM_FRAME.match(line) or UNSYMBOLIZED_FRAME.match(line) or ABSL_FRAME.match(line)
        if not match:
            continue
        fields = match.groupdict("")
        index = int(fields.get("index", last_index + 1))
        if index < last_index or len(frames) == MAX_TRACE:
            break
        last_index = index
        library = PurePath(fields.get("library", "")).name
        # Libraries are loaded at page boundaries, so the low bits of an address never vary.
        offset = fields.get("offset") or (f"0x...{fields['low']}" if "low" in fields else "")
        frames.append(StackFrame(plain_name(fields["name"]), library, offset))
    return frames


def telling_frames(trace: list[StackFrame]) -> tuple[tuple[str, ...], str]:
    """The frames that go into a signature, and the name of the pass that was running."""
    trace = _below_signal_handler(trace)
    inside, stage = _split_at_pass(trace)
    telling = [frame for frame in inside if _is_telling(frame)]
    labels = list(dict.fromkeys(frame.label for frame in telling))
    pattern = next((index for index, label in enumerate(labels) if PATTERN.search(label)), None)
    if pattern is not None:
        return (*labels[:pattern][:MAX_FRAMES], labels[pattern]), stage
    chosen = labels[:MAX_FRAMES]
    if not any(map(is_named, chosen)):
        # Offsets say nothing in another release, or of a crash a little deeper.
        chosen += [label for label in labels[: 2 * MAX_FRAMES] if is_named(label)][:1]
    if not stage and len(inside) < len(trace):
        # In a stripped build the pass has no name, but it is still the frame that the runner calls.
        chosen += labels[MAX_FRAMES:][-1:]
    return tuple(dict.fromkeys(chosen)), stage


def _below_signal_handler(trace: list[StackFrame]) -> list[StackFrame]:
    """LLVM's handlers may have no names, but the return through libc follows them."""
    start = 0
    for index, frame in enumerate(trace[:MAX_HANDLER_DEPTH]):
        if SIGNAL_HANDLING.search(frame.name):
            start = index + 1
    rest = trace[start:]
    for index, frame in enumerate(rest[:4]):
        if SYSTEM_LIBRARY.match(frame.library):
            return rest[index:]
        if frame.name:
            break
    return rest


def _split_at_pass(trace: list[StackFrame]) -> tuple[list[StackFrame], str]:
    for index, frame in enumerate(trace):
        if PASS_RUNNER.search(frame.name):
            inside = trace[:index]
            for depth in reversed(range(index)):
                name = inside[depth].name
                match = MLIR_PASS.search(name) or XLA_PASS.search(name)
                if match and not PLUMBING.search(name):
                    return inside[:depth], match[1]
            return inside, ""
    for index, frame in enumerate(trace):
        if match := MLIR_PASS.search(frame.name):
            return trace[:index], match[1]
    return trace, ""


def _is_telling(frame: StackFrame) -> bool:
    if SYSTEM_LIBRARY.match(frame.library):
        return False
    if not frame.name:
        return bool(frame.offset)
    return not (PLUMBING.search(frame.name) or ACCESSOR.search(frame.name))
