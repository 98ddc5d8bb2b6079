"""The report's title, and the words by which an earlier report of the bug can be found."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from oracles import Signature
from reducer.dialects.names import known_as
from reducer.ir import Op, Program
from reducer.output.result import Result
from reducer.passes.private import private_strings, private_symbols
from reducer.report import findings
from reducer.report.evidence import Evidence
from reducer.report.failure import error_words, shortenings
from reducer.report.subject import shaped_types, spoken_name, telling_ops

TITLE_LIMIT = 100
"""What a list of issues shows on one line."""
USUAL_ELEMENTS = frozenset({"f32", "i1", "i32", "i64", "si32", "si64", "ui32", "index"})
"""A reduction ends with these unless the bug needs another, which is then worth naming."""
NOT_LEGALIZED = re.compile(r"failed to legalize operation '([\w.]+)'")
NO_LOWERING = re.compile(
    r"legalize operation 'torch\.operator'|has no lowering|missing lowering|implemented in the Fx"
)
"""As torch-mlir, torchax, Inductor and the importer of FX graphs say it."""
PYTORCH_OPS = ("aten.", "prims.", "higher_order.")
ERROR_CODE = re.compile(r"[A-Z_]+\d+")
PHRASE = re.compile(r"(?<!\S)[A-Za-z_]+(?::? [A-Za-z_]+){2,7}(?![^\s:,.])")
"""Three to eight plain words, which another model's error would have too."""
FAILS = re.compile(r" fails(?: to compile)?$")
SELF_EVIDENT = re.compile(r"(?<=crashes) the compiler$|(?<=fails) to compile$")
WORD = re.compile(r"\w+")
SYMPTOMS = {"mismatch": "result", "hang": "hang", "signal": "crash", "check": "crash"}
"""By the kind of failure, a word that any report of it is likely to have."""


@dataclass(frozen=True)
class Title:
    text: str
    searches: list[list[str]]
    """Each is a list of phrases that a duplicate would hold."""


def title_of(
    evidence: Evidence, result: Result, output: str, public: Callable[[str], str]
) -> Title:
    """As in `cc (fold): add on bf16 crashes the compiler: Check failed: a == b`.

    What does not fit is left out whole. `output` is the compiler's, as it is shared.
    """
    signature, ops = evidence.outcome.signature or result.signature, telling_ops(evidence)
    names = [public(spoken_name(evidence.program, op)) for op in ops]
    stage = public(result.diagnosis.get("pass") or result.signature.stage)
    code, error = _printed_code(signature, output), public(_error(evidence, signature, output))
    if code not in error:
        error = f"[{code}] {error}".rstrip()
    verb, errors = findings.what_happens(result), shortenings(error)
    if unsupported := _unsupported(f"{error} {signature.detail}", ops):
        verb, errors = unsupported, []
    compiler = evidence.oracle.tracker.compiler
    heads = list(_heads(compiler, stage, names or ["an empty program"], _element(ops), verb))
    titles = [
        *(_joined(head, each) for each in errors for head in heads),
        *(f"{name}: {each}" for each in errors for name in names[:1]),
        *(f"{head}: {code}" if code else head for head in heads),
    ]
    text = next((each for each in titles if len(each) <= TITLE_LIMIT), titles[-1])
    own = _own_words(evidence.program)
    # A link to a search sends its words before the user has decided to post them.
    errors = [WORD.sub(lambda word: "..." if word[0] in own else word[0], each) for each in errors]
    names = [each if own.isdisjoint(WORD.findall(each)) else each.split()[0] for each in names]
    return Title(public(text), _searches(signature, names, stage, code, errors))


def _joined(head: str, error: str) -> str:
    is_said_twice = error.lower().startswith("failed ")
    return f"{FAILS.sub('', head) if is_said_twice else head}: {error}"


def _own_words(program: Program) -> set[str]:
    texts = (*private_symbols(program), *(each.text for each in private_strings(program)))
    return {word for text in texts for word in WORD.findall(text)}


def _heads(
    compiler: str, stage: str, names: Sequence[str], element: str, verb: str
) -> Iterator[str]:
    """What stands before the error, ever shorter."""
    place = " ".join(filter(None, (compiler, stage and f"({stage})")))
    on = f" on {element}" if element else ""
    brief = SELF_EVIDENT.sub("", verb)
    for where, what in (
        (place, f"{' with '.join(names)}{on} {verb}"),
        (place, f"{names[0]}{on} {brief}"),
        (compiler, f"{names[0]}{on} {brief}"),
        ("", f"{names[0]} {brief}"),
    ):
        yield f"{where}: {what}" if where else what


def _element(ops: Sequence[Op]) -> str:
    elements = (each.element for op in ops for each in shaped_types(op))
    return next((each for each in elements if each.isalnum() and each not in USUAL_ELEMENTS), "")


def _unsupported(error: str, ops: Sequence[Op]) -> str:
    """The verb for an error that says no more than that the op has no lowering."""
    named = NOT_LEGALIZED.search(error)
    if not ops:
        return ""
    # Of an exported graph's op, which its route has wrapped or refused.
    own = re.search(rf"\b{re.escape(ops[0].name.partition('.')[2])}\b", error.replace("::", "."))
    if own and ops[0].name.startswith(PYTORCH_OPS) and NO_LOWERING.search(error):
        return "is not supported"
    if not (named and named[1] in (ops[0].name, f"torch.{ops[0].name}")):
        return ""
    # torch-mlir wraps the ops that it does not know. Any other may have a lowering for other forms.
    is_unknown = known_as(ops[0]) != ops[0].name and known_as(ops[0]).startswith("torch.")
    return "is not supported" if is_unknown else "fails to legalize"


def _printed_code(signature: Signature, output: str) -> str:
    """A code such as `TEN404`, with any letters that this release puts before it."""
    if not ERROR_CODE.fullmatch(signature.code):
        return ""
    printed = re.search(rf"\b\w*{signature.code}\b", output)
    return printed[0] if printed else signature.code


def _function(signature: Signature) -> str:
    return "::".join(next(iter(signature.named_frames), "").split("::")[-2:])


def _error(evidence: Evidence, signature: Signature, output: str) -> str:
    if signature.kind in ("hang", "mismatch"):
        return ""
    if signature.kind == "signal":
        return " in ".join(filter(None, (signature.code, _function(signature))))
    words = error_words(signature, output, evidence.match)
    detail = signature.detail
    if " " in detail:  # A sentence, and so masked.
        detail = error_words(replace(signature, message=detail), output)
    return words if detail in words else f"{words.rstrip(' .:')}: {detail}"


def _searches(
    signature: Signature, names: Sequence[str], stage: str, code: str, errors: Sequence[str]
) -> list[list[str]]:
    """The most telling first. None depends on how we word a title."""
    kind = max(names[0].split(".")[1:] or names[:1], key=len) if names else ""
    # The first clause names the fault, and later ones may be advice that many errors share.
    phrases = (max(PHRASE.findall(each), key=len, default="") for each in reversed(errors))
    phrase = next(filter(None, phrases), "")
    telling = (
        [phrase],
        [_function(signature) if signature.kind == "signal" else ""],
        [kind, stage or code],
    )
    symptom = SYMPTOMS.get(signature.kind)
    widest = [kind, symptom] if symptom else [kind]
    return [each for each in (*telling, widest) if all(each)]
