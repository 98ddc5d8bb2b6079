"""Reading, verifying and reducing programs in tests, with no compiler run."""

import contextlib
import functools
from dataclasses import dataclass
from pathlib import Path

from oracles import Outcome, Signature
from oracles.scratch import scratch_folder
from oracles.toolchain import default_toolchain
from reducer.dialects.structure import counts
from reducer.engine.compiling.threads import Threads
from reducer.engine.search.explore import Inline, Verdict
from reducer.engine.search.reduction import Reduction
from reducer.formats import hlo, mlir
from reducer.formats.loading import MLIR, format_of

REPOSITORY = Path(__file__).parents[1]
CORPUS = REPOSITORY / "examples" / "corpus"


@functools.cache
def _bindings(iree):
    if iree:
        from iree.compiler import ir

        return ir, ir.Context
    from jax._src.interpreters import mlir as jax_mlir

    return jax_mlir.ir, jax_mlir.make_ir_context


def printed(source, generic=True, iree=False, locations=False):
    """As MLIR itself prints it. Raises if it does not verify."""
    ir, context = _bindings(iree)
    with context():
        module = ir.Module.parse(source)
        return module.operation.get_asm(print_generic_op_form=generic, enable_debug_info=locations)


def render(program):
    return format_of(program).render(program)


def load(source, iree=False):
    """HLO text, or MLIR in any syntax."""
    return hlo.parse(source) if "ENTRY" in source else mlir.parse(printed(source, iree=iree))


@contextlib.contextmanager
def as_file(program):
    with scratch_folder() as folder:
        file = folder / f"program.{format_of(program).form}"
        format_of(program).write(program, file)
        yield file


def verified(program, iree=False):
    """The program as people read it. Raises if it does not verify."""
    if format_of(program) is MLIR:
        return printed(render(program), generic=False, iree=iree)
    with as_file(program) as file:
        default_toolchain().verify(file)
    return render(program)


def exported(program):
    """StableHLO as HLO text, which fails for more than the verifier does."""
    with as_file(program) as file:
        default_toolchain().mlir_to_proto(file, file.with_suffix(".pb"))
        default_toolchain().proto_to_text(file.with_suffix(".pb"), file.with_suffix(".hlo"))
        return file.with_suffix(".hlo").read_text()


def kinds(program):
    """The ops that count, without their dialects, in the order of the text."""
    return [op.name.partition(".")[2] for op in program.graph.ops if counts(op)]


def extents(program):
    values = (value for op in program.graph.ops for value in op.values())
    return {dim for value in values for leaf in value.type.leaves() for dim in leaf.dims}


def first(program, kind):
    return next((op for op in program.graph.ops if op.name.partition(".")[2] == kind), None)


def results(propose, program):
    """What each edit of a pass makes of `program`."""
    return [new for edit in propose(program) if (new := edit.apply(program))]


@dataclass
class PredicateGate:
    """Stands in for a compiler. With `check`, an invalid candidate is fatal."""

    predicate: object
    check: object = None
    rough: bool = False
    calls: int = 0

    def decide(self, candidate, move, cancel, hurry):
        if self.check:
            try:
                self.check(candidate)
            except Exception as error:
                raise AssertionError(f"{move}: {error}\n{render(candidate)}") from None
        self.calls += 1
        if self.predicate(candidate):
            return Verdict(True, Outcome("failed", Signature("accepted")))
        return Verdict(False, Outcome("passed"))

    def accept(self, candidate, verdict):
        pass

    def review(self, best):
        pass

    def reconsider(self, trail, others):
        return None


def reduced(program, predicate, check=verified, jobs=1):
    assert predicate(program)
    workers = Threads(jobs) if jobs > 1 else Inline()
    return Reduction(program, PredicateGate(predicate, check), workers).run()
