"""Plants a true bug beside a look-alike that only a cut or an edit can create."""

import random
import re
import threading
from dataclasses import dataclass, field

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

import reducer
from oracles import Oracle, Outcome, Signature
from reducer import Options
from reducer.api.cause import tied
from reducer.api.clock import Clock
from reducer.api.search import search
from reducer.engine.compiling.files import CandidateFiles
from reducer.engine.compiling.journal import Journal
from reducer.engine.compiling.runner import Runner, RunPolicy
from reducer.engine.judging.baseline import Baseline
from reducer.engine.judging.gate import OracleGate
from reducer.engine.judging.target import Target
from reducer.formats import mlir
from reducer.formats.format import Verification
from tests.programs import kinds, load

BUG = Signature("diagnostic", "the same words")
FAILED = Outcome("failed", BUG, seconds=0.01)
COMMON = ("abs", "negate", "tanh", "exponential", "log")
TYPE = "tensor<4x8xbf16>"


def chain(*ops):
    """Each op as `name` or `name {attributes}`."""
    lines = [
        f"%{n + 1} = stablehlo.{op.partition(' ')[0]} %{n} {op.partition(' ')[2]} : {TYPE}"
        for n, op in enumerate(ops)
    ]
    body = "\n".join([*lines, f"return %{len(ops)} : {TYPE}"])
    return f"func.func @main(%0: {TYPE}) -> {TYPE} {{\n{body}\n}}"


def of(program, kind):
    return [op for op in program.graph.ops if op.name == f"stablehlo.{kind}"]


def takes_an_argument(program, kind):
    return any(op.operands[0] not in program.graph.producer for op in of(program, kind))


def is_returned(program, kind):
    users = (program.graph.users.get(op.results[0], ()) for op in of(program, kind))
    return any(user.name == "func.return" for each in users for user in each)


LOOK_ALIKES = {
    "argument": takes_an_argument,
    "result": is_returned,
    "attribute": lambda p, kind: any("x.mode" not in op.attrs for op in of(p, kind)),
    "type": lambda p, kind: any(op.results[0].type.element == "f32" for op in of(p, kind)),
    "shape": lambda p, kind: any(op.results[0].type.elements < 5 for op in of(p, kind)),
    "boundary": lambda p, kind: any(len(f.blocks[0].arguments) > 1 for f in p.graph.entries),
}


class StandinCompiler(Oracle):
    name = "stand-in"

    def __init__(self, fails):
        self.fails = fails

    def run(self, file, limits):
        return FAILED if self.fails(mlir.read(file)) else Outcome("passed")


@dataclass
class Notes:
    jobs: int = 1
    notes: list = field(default_factory=list)

    def note(self, text):
        self.notes.append(text)

    def step(self, move, improved=None):
        pass

    def other_failure(self, program, outcome):
        pass


def reduced(program, fails, folder):
    files = CandidateFiles(None, "mlir", folder, verification=Verification.NONE)
    runner = Runner(StandinCompiler(fails), files, RunPolicy(), Journal(), threading.Event())
    start = Baseline(program, OracleGate(runner, Target(BUG), FAILED), [], [])
    clock, watcher = Clock(None, None), Notes()
    return tied(search(start, clock, watcher), start, program, FAILED, clock, watcher)


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    seed=st.integers(0, 10_000),
    needs=st.sampled_from([("sine",), ("sine", "cosine")]),
    look_alike=st.sampled_from(sorted(LOOK_ALIKES)),
    kind=st.sampled_from([*COMMON, "sine"]),
)
@example(seed=1, needs=("sine", "cosine"), look_alike="argument", kind="sine")
@example(seed=0, needs=("sine",), look_alike="result", kind="exponential")
@example(seed=1, needs=("sine", "cosine"), look_alike="boundary", kind="abs")
def test_it_never_ends_on_a_look_alike_unflagged(tmp_path_factory, seed, needs, look_alike, kind):
    dice = random.Random(seed)
    ops = dice.choices(COMMON, k=24) + list(needs)
    dice.shuffle(ops)
    program = load(chain("sqrt", *(f"{op} {{x.mode = 1}}" for op in ops), "sqrt"))
    assume(not LOOK_ALIKES[look_alike](program, kind))

    def is_true_bug(each):
        return all(of(each, name) for name in needs)

    def fails(each):
        return is_true_bug(each) or LOOK_ALIKES[look_alike](each, kind)

    found = reduced(program, fails, tmp_path_factory.mktemp("files"))
    assert is_true_bug(found.program) or not found.cause.confirmed or found.cause.doubts


@pytest.mark.parametrize("look_alike", ["argument", "result"])
def test_the_search_recovers_from_a_cut_that_makes_the_failure(look_alike, tmp_path):
    program = load(chain(*COMMON * 4, "sine", *COMMON[:2]))
    found = reduced(
        program, lambda p: bool(of(p, "sine")) or LOOK_ALIKES[look_alike](p, "tanh"), tmp_path
    )
    assert (kinds(found.program), found.cause.confirmed) == (["sine"], True)


def test_an_edit_that_makes_a_healthy_twin_fail_is_barred(tmp_path):
    program = load(chain("abs", "sine {x.mode = 0}", *COMMON, "sine {x.mode = 1}", "abs"))

    def fails(each):
        return any(op.attrs.get("x.mode", "1").startswith("1") for op in of(each, "sine"))

    found = reduced(program, fails, tmp_path)
    (sine,) = of(found.program, "sine")
    assert (sine.attrs["x.mode"], found.cause.confirmed) == ("1 : i64", True)


def test_a_failure_that_no_op_explains_is_not_confirmed(tmp_path):
    found = reduced(load(chain(*COMMON)), lambda p: bool(p.graph.entries[0].blocks[0].arguments), tmp_path)  # fmt: skip
    assert not found.cause.confirmed
    assert "may not be the bug in your model" in found.cause.explanation


def failing_on(**errors):
    def behaviour(text, *_):
        found = (error for op, error in errors.items() if f"stablehlo.{op}" in text)
        return next((Signature("diagnostic", error) for error in found), None)

    return behaviour


MODEL = chain(*COMMON, "sine", *COMMON, "cosine", "sine", "floor", *COMMON)


def test_the_result_says_that_the_model_compiles_without_its_ops(standin):
    result = reducer.reduce(MODEL, standin(failing_on(sine="first")))
    assert result.diagnosis["cause"] == "confirmed"
    assert result.diagnosis["explanation"] == (
        "Without these ops (2 stablehlo.sine) the whole model compiles."
    )
    assert (result.doubts, result.blockers) == ([], [])


def test_the_next_blocker_is_saved_ready_to_reduce(standin, tmp_path):
    oracle = standin(failing_on(sine="first", cosine="second"))
    (blocker,) = reducer.reduce(MODEL, oracle, out=tmp_path / "out").blockers
    assert blocker["signature"]["message"] == "second"
    assert "stablehlo.cosine" in reducer.reduce(tmp_path / "out" / blocker["file"], oracle).text


def test_every_blocker_is_reduced_in_one_run(standin, tmp_path):
    oracle = standin(failing_on(sine="first", cosine="second", floor="third"))
    first = reducer.reduce(MODEL, oracle, out=tmp_path, options=Options(all_blockers=True, jobs=1))
    results = [first, *(reducer.Result.load(tmp_path / each["folder"]) for each in first.blockers)]
    ops = [re.findall(r"stablehlo\.(\w+)", each.text) for each in results]
    assert ops == [["sine"], ["cosine"], ["floor"]]
    assert first.oracle_calls == len(oracle.texts)


def test_a_second_cause_with_the_same_words_is_told(standin, tmp_path):
    result = reducer.reduce(MODEL, standin(failing_on(sine="same", floor="same")), out=tmp_path)
    assert result.diagnosis["cause"] == "confirmed"
    assert "two reasons" in result.diagnosis["explanation"]
    both = result.text + (tmp_path / result.blockers[0]["file"]).read_text()
    assert sorted(re.findall(r"stablehlo\.(\w+)", both)) == ["floor", "sine"]


def test_a_failure_that_the_gap_makes_is_neither_a_cure_nor_a_blocker(standin, tmp_path):
    def compiler(text, *_):
        is_gapped = re.search(r"function_type = \([^)]*,|stablehlo.constant", text)
        error = "gap" if is_gapped and "floor" in text else "first" * ("stablehlo.sine" in text)
        return error and Signature("diagnostic", error)

    result = reducer.reduce(MODEL, standin(compiler), out=tmp_path)
    assert (result.diagnosis["cause"], result.blockers) == ("unconfirmed", [])
    assert "The gap that they leave" in result.diagnosis["explanation"]


def test_a_run_that_is_stopped_claims_no_cause(standin):
    stop = threading.Event()

    def watch(event):
        if getattr(event, "improved", False):
            stop.set()

    result = reducer.reduce(MODEL, standin(failing_on(sine="first")), on_event=watch, stop=stop)
    assert result.diagnosis["cause"] == "unconfirmed"


def test_a_resumed_run_ends_no_worse_than_it_had_saved(standin, tmp_path, monkeypatch):
    oracle = standin(failing_on(sine="first"))
    assert reducer.reduce(MODEL, oracle, out=tmp_path).ops_after == 1
    monkeypatch.setattr("reducer.engine.search.reduction.Reduction._explore", lambda *_, **__: None)
    again = reducer.reduce(MODEL, oracle, out=tmp_path, options=Options(resume=True))
    assert (again.ops_after, again.diagnosis["cause"]) == (1, "confirmed")
