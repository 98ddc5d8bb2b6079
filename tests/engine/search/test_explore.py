import threading

import pytest

from reducer.engine.compiling.threads import Threads
from reducer.engine.search.edits import each_edit
from reducer.engine.search.explore import Inline, Verdict, explore
from reducer.engine.search.lists import minimize
from reducer.engine.search.steps import finish
from reducer.errors import Stopped
from reducer.faults import PassFault
from reducer.passes.delete import delete_ops
from reducer.passes.edit import Edit
from tests.generated import generate
from tests.programs import load


def deletions():
    return each_edit(delete_ops)(load(generate(0, count=30, depth=0)), finish)


def test_jobs_run_side_by_side_and_are_cancelled_when_of_no_more_use():
    together, cancelled, stop = threading.Barrier(3, timeout=20), [], threading.Event()
    steps = deletions()

    def decide(candidate, move, cancel):
        if not stop.is_set():
            together.wait()
        if move is steps.proposal.move:
            return Verdict(True)
        cancelled.append(cancel.wait(20))
        return Verdict(False, guess=True)

    with pytest.raises(Stopped):
        explore(steps, decide, lambda *_: stop.set(), Threads(3), stop)
    assert cancelled == [True, True]


def test_nothing_is_run_ahead_of_answers_that_are_on_record():
    asked, committed = [], []

    def decide(candidate, move, cancel):
        asked.append(move)
        return Verdict(False)

    def commit(move, *_):
        committed.append(move)

    explore(deletions(), decide, commit, Threads(16), threading.Event(), patience=20)
    assert len(asked) > 10
    assert asked == committed


def test_an_error_in_a_job_reaches_the_caller():
    def decide(*_):
        raise OSError("disk")

    with pytest.raises(OSError, match="disk"):
        explore(deletions(), decide, lambda *_: None, Threads(2), threading.Event())


@pytest.mark.parametrize("needed", [set(), {0}, {19}, {3, 4, 17}])
def test_a_list_is_minimised(needed):
    assert minimize(range(20), lambda items: needed <= set(items)) == sorted(needed)


def test_a_fault_in_one_edit_costs_only_that_edit():
    def faulty(program):
        yield Edit("faulty", "", lambda program: {}["missing"])
        yield from delete_ops(program)

    moves, first = [], each_edit(faulty)(load(generate(0, count=5, depth=0)), finish)
    with pytest.warns(PassFault, match="faulty skipped an edit.*KeyError"):
        explore(
            first,
            lambda *_: Verdict(False),
            lambda move, *_: moves.append(move),
            Inline(),
            threading.Event(),
        )
    assert len(moves) > 2
