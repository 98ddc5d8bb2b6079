import pytest

from oracles import Outcome, Signature
from oracles.signatures import signatures_of
from oracles.tracker import Tracker
from reducer.formats import mlir
from reducer.report.title import TITLE_LIMIT
from tests.programs import REPOSITORY
from tests.report.conftest import StandinOracle

POOL = """
"builtin.module"() ({
  "func.func"() <{function_type = (tensor<2xf32>) -> tensor<1xf32>, sym_name = "main"}> ({
  ^bb0(%x: tensor<2xf32>):
    %0 = "arith.constant"() <{value = 0.0 : f32}> : () -> f32
    %1 = "standin.pool"(%x, %0) ({
    ^bb0(%a: f32):
      %2 = "standin.add"(%a, %a) : (f32, f32) -> f32
      "standin.yield"(%2) : (f32) -> ()
    }) : (tensor<2xf32>, f32) -> tensor<1xf32>
    "func.return"(%1) : (tensor<1xf32>) -> ()
  }) : () -> ()
}) : () -> ()
"""


@pytest.fixture
def titled(bundle, monkeypatch):
    monkeypatch.setattr(StandinOracle, "tracker", Tracker("cc"))

    def run(signature, output="", evidence=None, **fields):
        evidence = {"outcome": Outcome("failed", signature, output=output), **(evidence or {})}
        return bundle(None, signature=signature, evidence=evidence, **fields)[0]

    return run


def test_it_has_the_pass_the_op_and_the_real_numbers(titled):
    result = titled(
        Signature("diagnostic", "expected a rank of N for <type>", stage="Verifier"),
        "a.mlir:3:1: error: expected a rank of 5 for tensor<4xf32>",
        diagnosis={"pass": "fold"},
    )
    assert result.title == (
        "cc (fold): standin.bad fails to compile: expected a rank of 5 for tensor<4xf32>"
    )
    assert result.sharing["searches"] == [["expected a rank of"], ["bad", "fold"], ["bad"]]


@pytest.mark.parametrize(
    ("signature", "fields", "ending"),
    [
        (
            Signature("signal", code="SIGSEGV", frames=("lib.so+0x1", "a::B::walk")),
            {},
            "crashes the compiler: SIGSEGV in B::walk",
        ),
        (Signature("signal", code="SIGBUS", running=True), {}, "crashes when run: SIGBUS"),
        (Signature("hang", running=True), {}, "does not finish when run"),
        (Signature("hang"), {}, "hangs the compiler"),
        (Signature("mismatch", "values differ"), {}, "gives a wrong result"),
        (
            Signature("mismatch", "values differ", weak=True),
            {"settings": {"compare": "fast=1"}},
            "gives different results with and without fast=1",
        ),
    ],
)
def test_it_says_what_happens(titled, signature, fields, ending):
    assert titled(signature, **fields).title == f"cc: standin.bad {ending}"


@pytest.mark.parametrize(
    ("blamed", "subject"),
    [
        (None, "standin.pool with standin.add"),
        ("standin.add", "standin.pool with standin.add"),
        ("standin.pool", "standin.pool"),
    ],
)
def test_an_op_on_scalars_is_named_after_the_one_on_tensors(titled, blamed, subject):
    program = mlir.parse(POOL)
    op = next((op for op in program.graph.ops if op.name == blamed), None)
    result = titled(Signature("hang"), evidence={"program": program, "blamed": op})
    assert result.title == f"cc: {subject} hangs the compiler"


def test_a_long_error_ends_before_an_open_bracket(titled):
    words = f"Check failed: it is OK ({'since ' * 90})"
    title = titled(Signature("check", words), words).title
    assert title.endswith(": Check failed: it is OK") and len(title) <= TITLE_LIMIT


@pytest.mark.parametrize(
    ("detail", "second_line", "ending"),
    [
        ("no room for N banks", "no room for 12 banks", "no room for 12 banks"),
        ("my_call", "", "my_call"),
    ],
)
def test_a_detail_completes_the_error(titled, detail, second_line, ending):
    signature = Signature("diagnostic", "Compilation failed", detail=detail)
    title = titled(signature, f"error: Compilation failed:\n{second_line}").title
    assert title.endswith(f"compile: Compilation failed: {ending}")


def test_an_op_is_named_as_people_know_it(titled):
    text = POOL.replace('"standin.pool"(%x, %0)', '"torch.operator"(%x, %0) <{name = "onnx.Pool"}>')
    result = titled(Signature("hang"), evidence={"program": mlir.parse(text)})
    assert result.title.startswith("cc: onnx.Pool with")


def test_a_second_op_on_tensors_says_more_than_a_body(titled):
    scale = '%3 = "standin.scale"(%1) : (tensor<1xf32>) -> tensor<1xf32>\n"func.return"(%3)'
    program = mlir.parse(POOL.replace('"func.return"(%1)', scale))
    result = titled(Signature("hang"), evidence={"program": program})
    assert result.title.startswith("cc: standin.pool with standin.scale ")


def test_an_unusual_element_type_is_named(titled):
    program = mlir.parse(POOL.replace("f32", "bf16"))
    result = titled(Signature("hang"), evidence={"program": program})
    assert result.title == "cc: standin.pool with standin.add on bf16 hangs the compiler"
    assert result.sharing["searches"] == [["pool", "hang"]]


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("torch.aten.diff", "cc: aten.diff is not supported"),
        ("onnx.Conv", "cc: onnx.Conv fails to legalize"),
    ],
)
def test_an_op_without_a_lowering_is_named_once(titled, name, title):
    text = POOL.replace('"standin.pool"(%x, %0)', f'"torch.operator"(%x, %0) <{{name = "{name}"}}>')
    program = mlir.parse(text)
    words = "failed to legalize operation 'torch.operator' that was explicitly marked illegal"
    output = f'a.mlir:1:1: error: {words}: %4 = "torch.operator"(%arg0, %3) <{{name = "{name}"}}>'
    blamed = next(op for op in program.graph.ops if op.name == "torch.operator")
    (signature,) = signatures_of(output, 1, None)
    assert titled(signature, output, {"program": program, "blamed": blamed}).title == title


@pytest.mark.parametrize(
    ("output", "ending"),
    [
        ('error: it has no users: %4 = "a.b"(%arg0, %3) <{n = 1}>', ": it has no users"),
        ("error: 2026-01-02T03:04:05Z it has no users - Please open a ticket", ": it has no users"),
        (f"error: it has no users, {'and so on ' * 20}", ": it has no users"),
        (f"error: it has no users by <class '{'long.' * 20}'>", ": it has no users"),
        (f"error: {'one long clause ' * 20}", "standin.bad fails to compile"),
    ],
)
def test_it_ends_with_a_whole_clause_and_no_debris(titled, output, ending):
    assert titled(signatures_of(output, 1, None)[0], output).title.endswith(ending)


def test_a_code_stays_as_printed_when_nothing_else_fits(titled):
    words = "one long clause " * 20
    title = titled(Signature("diagnostic", words, "TEN404"), f"[NCC_ITEN404] {words}").title
    assert title == "cc: standin.bad fails to compile: NCC_ITEN404"


def test_real_errors_fit_and_can_be_searched_for(titled):
    for file in sorted((REPOSITORY / "tests/oracles/outputs").glob("*.txt")):
        output = file.read_text()
        result = titled(signatures_of(output, 1, None)[0], output)
        assert len(result.title) <= TITLE_LIMIT and result.sharing["searches"], file.name
        assert result.title.count("(") == result.title.count(")"), result.title


def test_a_name_that_had_to_stay_is_in_no_search(titled):
    program = mlir.parse(POOL.replace('"main"', '"madeup_score"'))
    output = "error: no implementation is registered for madeup_score"
    result = titled(signatures_of(output, 1, None)[0], output, {"program": program})
    assert result.sharing["searches"] == [["no implementation is registered for"], ["pool"]]


def test_it_does_not_say_twice_that_it_fails(titled):
    output = "a.mlir:1:1: error: failed to find a tile"
    title = titled(signatures_of(output, 1, None)[0], output).title
    assert title == "cc: standin.bad: failed to find a tile"


def test_a_crash_in_an_ops_own_code_names_that_op(titled):
    signature = Signature("signal", code="SIGSEGV", frames=("mlir::StandinPoolOp::verify",))
    title = titled(signature, evidence={"program": mlir.parse(POOL)}).title
    assert title.startswith("cc: standin.pool crashes")
