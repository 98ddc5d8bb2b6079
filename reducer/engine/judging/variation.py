"""Measures which words of a failure vary, by compiling the same program under other names."""

from __future__ import annotations

import re
from dataclasses import replace

from oracles import Outcome, Signature
from reducer.dialects.names import known_as
from reducer.dialects.structure import ENTRY_NAME
from reducer.engine.compiling.request import Build, Request
from reducer.engine.compiling.runner import Runner
from reducer.engine.judging.target import Target
from reducer.faults import guarded
from reducer.ir import Op, Program, Value
from reducer.ir.rewrite import map_attrs, replace_ops, substitute
from reducer.passes.cutting import hints

PURPOSE = "signature"
WORD = re.compile(r"\w[\w.-]*\w|\w")
QUOTED_NAME = re.compile(r"""(['"`])[A-Za-z_][\w$/()-]*\1""")
"""It may come from a location, or be made from a symbol. An op's name has a dot in it."""


def measured(target: Target, program: Program, runner: Runner, build: Build) -> Target:
    """`target` without the names of `program`. It costs a compile only if it may hold one."""
    return remeasured(target, program, runner, build) if may_hold_names(target, program) else target


def may_hold_names(target: Target, program: Program) -> bool:
    message = target.signature.message
    if target.signature.kind not in ("diagnostic", "check"):
        return False
    names = {*_symbols(program), *(value.name for value in _named_values(program))}
    return not names.isdisjoint(WORD.findall(message)) or bool(QUOTED_NAME.search(message))


def remeasured(target: Target, program: Program, runner: Runner, build: Build) -> Target:
    """`target` without whatever changes when `program` is given other names and numbering."""
    if not (other := guarded(PURPOSE, lambda: _disguised(program))):
        return target
    run = runner.run(Request(other, PURPOSE, build, names_matter=True))
    return allowing(target, run.outcome, program)


def allowing(target: Target, outcome: Outcome, program: Program) -> Target:
    """`target`, widened if `outcome` is a variant. That is from a rewriting of `program`."""
    if outcome.signature and is_variant(target, outcome, program):
        return target.widened(outcome.signature) or target
    return target


def is_variant(target: Target, outcome: Outcome, program: Program) -> bool:
    """Whether it is nearly the target's failure, and not that of another kind of op."""
    if not (outcome.signature and target.is_other_failure(outcome)):
        return False
    new_words = _words(outcome.signature) - _words(target.signature)
    return bool(target.widened(outcome.signature)) and new_words.isdisjoint(_kinds(program))


def _words(signature: Signature) -> set[str]:
    return set(map(_stem, WORD.findall(f"{signature.message} {signature.detail}")))


def _kinds(program: Program) -> set[str]:
    return {_stem(word) for op in program.graph.ops for word in known_as(op).split()}


def _stem(name: str) -> str:
    """One spelling of `stablehlo.all_reduce`, `all-reduce` and `AllReduceOp`."""
    return re.sub(r"[_-]|op$", "", name.rpartition(".")[2].lower())


def _symbols(program: Program) -> list[str]:
    """Not the entry or a declaration, whose names tell the compiler what they are."""
    defined = (
        op.symbol for op in program.graph.ops if op.blocks or "function_type" not in op.attrs
    )
    return [name for name in defined if name and name != ENTRY_NAME]


def _named_values(program: Program) -> list[Value]:
    return [value for op in program.graph.ops for value in op.values() if value.name]


def _disguised(program: Program) -> Program:
    """With other locations, symbols and value names, and an unused op to shift the numbering."""
    program = hints.labelled(program)
    names = {old: f"symbol_{number}" for number, old in enumerate(_symbols(program))}
    values = {
        old: replace(old, name=f"value_{number}")
        for number, old in enumerate(_named_values(program))
    }
    firsts = (
        op for entry in program.graph.entries for block in entry.blocks for op in block.ops[:1]
    )
    doubled = {op.uid for op in firsts if op.results and not op.regions}
    root = map_attrs(substitute(program.root, values), lambda attrs: attrs.renamed(names))
    twice = {op.uid: [_unused_copy(op), op] for op in root.walk() if op.uid in doubled}
    return program.with_root(replace_ops(root, twice))


def _unused_copy(op: Op) -> Op:
    results = tuple(Value(value.type, attrs=value.attrs) for value in op.results)
    return Op(op.name, op.operands, results, op.attrs, operand_attrs=op.operand_attrs)
