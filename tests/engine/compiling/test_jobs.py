"""Deadlines, threads and the room in the pool."""

import bisect
import contextlib
import threading

import pytest

from oracles import Outcome
from reducer.engine.compiling import pool
from reducer.engine.compiling.budget import Deadline, deadline, until
from reducer.engine.compiling.limits import Costs
from reducer.engine.compiling.threads import Threads
from reducer.engine.search.order import Size
from reducer.errors import Stopped

GIB = 1 << 30


def test_a_deadline_reaches_the_threads_that_were_started_under_it():
    with until(end := threading.Event()), until(seconds=100):
        waiting = Threads(2).spawn(lambda: deadline().wait(100))
    end.set()
    assert waiting.result() and not deadline().is_set()


def test_a_pause_stops_its_own_time_and_no_other():
    outer = Deadline(seconds=0.1)
    inner = Deadline(outer, seconds=100)
    with inner.paused():
        spent = inner.spent
        assert inner.wait(100) and inner.spent == spent


@pytest.mark.parametrize("jobs", [1, 2, 3, 16])
def test_a_bisection_ends_alike_for_any_jobs_even_if_its_test_is_not_ordered(jobs):
    for bits in range(0, 512, 7):
        answers = [bool(bits >> place & 1) for place in range(9)]
        assert Threads(jobs).first_that(answers, bool) == bisect.bisect_left(answers, True)


def test_tasks_whose_answers_are_not_wanted_are_stopped():
    stopped = []

    def task(number):
        if number:
            stopped.append(deadline().wait(100))
        return number

    assert next(Threads(3).each(task, range(10))) == 0
    assert stopped == [True, True]


def test_memory_goes_with_size():
    costs = Costs()
    costs.learn(None, Outcome("failed", peak_memory=11 * GIB))
    assert costs.memory(Size(10, 1), 1000) == 11 * GIB
    costs.learn(Size(0, 1), Outcome("passed", peak_memory=GIB))
    assert [costs.memory(size, 1000) // GIB for size in (Size(10, 1), Size(500, 1), None)] == [1, 6, 11]  # fmt: skip


@pytest.mark.parametrize(("each", "held"), [(1, 7), (5, 1), (50, 1), (0, 16)])
def test_many_small_compiles_fit_where_one_large_one_does(each, held, monkeypatch):
    monkeypatch.setattr(pool, "available_memory", lambda: 11 * GIB)
    local, count = pool.LocalPool(), 0
    with contextlib.ExitStack() as running, pytest.raises(Stopped):
        while True:
            with until(seconds=100 if count < held else 0.1):
                running.enter_context(local.room(16, each * GIB))
            count += 1
    assert count == held
