"""What a search costs, in calls and in the ops that it has compiled."""

from dataclasses import dataclass

import pytest

from reducer.engine.compiling.threads import Threads
from reducer.engine.search.order import size_of
from reducer.engine.search.reduction import Reduction
from reducer.passes.slots import droppable
from reducer.passes.tuples import readings
from tests.layered import carrying, has_path, layered, looped
from tests.programs import PredicateGate, exported, first, load, render, verified

BUGS = {
    "in every layer": (3, lambda p: has_path(p, "sine", "cosine", "exponential")),
    "at the end": (2, lambda p: has_path(p, "logistic", "cbrt")),
    "at both ends": (4, lambda p: has_path(p, "tanh", "sign") and has_path(p, "cbrt", "logistic")),
}


@dataclass
class Metered(PredicateGate):
    compiled_ops: int = 0

    def decide(self, candidate, move, cancel, hurry):
        self.compiled_ops += size_of(candidate).ops
        return super().decide(candidate, move, cancel, hurry)


@pytest.fixture(scope="module", params=[layered, looped])
def model(request):
    return request.param()


def cost(program, bug, is_slow):
    """The ops left, the calls, and the ops compiled as a multiple of the model's."""
    gate = Metered(bug)
    left = size_of(Reduction(program, gate, is_slow=is_slow).run()).ops
    return left, gate.calls, gate.compiled_ops / size_of(program).ops


@pytest.mark.parametrize("is_slow", [False, True])
@pytest.mark.parametrize("name", BUGS)
def test_a_bug_of_some_kinds_of_op_costs_less_than_one_whole_model(model, name, is_slow):
    needed, bug = BUGS[name]
    left, calls, compiled = cost(model, bug, is_slow)
    assert left == needed
    assert calls <= 8 + 8 * needed
    assert compiled < 1


def test_a_slow_compiler_gets_no_half_of_the_model_for_a_bug_in_one_layer():
    program = layered()
    uid, sizes = program.graph.ops[400].uid, []

    def bug(candidate):
        sizes.append(size_of(candidate).ops)
        return uid in candidate.graph.op_by_uid

    assert cost(program, bug, is_slow=True)[0] == 1
    assert max(sizes) < size_of(program).ops / 4


def test_ops_far_apart_in_single_layers_are_found_all_the_same():
    program = layered()
    uids = {program.graph.ops[place].uid for place in (70, 250, 480)}
    fast, slow = (
        cost(program, lambda p: uids <= p.graph.op_by_uid.keys(), each) for each in (False, True)
    )
    assert fast[0] == slow[0] == 3
    assert slow[1] <= fast[1] + 15
    assert slow[2] <= fast[2]


@pytest.mark.parametrize("form", ["mlir", "hlo"])
def test_the_values_that_a_loop_only_hands_on_go_together(form):
    def bug(program):
        if not (loop := first(program, "while")):
            return False
        bodies = program.graph.bodies(loop)
        carried = [
            value
            for slot in droppable(program.graph, loop)
            for body, place in slot.arguments
            for value in readings(program, bodies[body].arguments[place], slot.element)
        ]
        ops = [first(program, kind) for kind in ("tanh", "compare", "add")]
        return all(op and op.operands[0] in carried for op in ops)

    gate = PredicateGate(bug)
    result = Reduction(carrying() if form == "mlir" else load(exported(carrying())), gate).run()
    verified(result)
    assert size_of(result).ops == 4
    assert len(droppable(result.graph, first(result, "while"))) == 2
    assert gate.calls <= 35


def test_windows_are_the_same_for_any_number_of_jobs():
    program, (_, bug) = layered(12), BUGS["at both ends"]

    def run(jobs):
        moves = []
        reduction = Reduction(program, PredicateGate(bug), Threads(jobs), is_slow=True)
        reduction.on_step = lambda move, kept: moves.append((move.pass_name, bool(kept)))
        return render(reduction.run()), moves

    assert run(1) == run(16)
