import pytest

from oracles import Signature
from oracles.signatures import signatures_of
from reducer.report.failure import error_words, in_brief, telling_lines, with_short_lines
from tests.programs import REPOSITORY


def failure(name, signal=None):
    output = (REPOSITORY / "tests/oracles/outputs" / f"{name}.txt").read_text()
    return next(iter(signatures_of(output, 1, signal))), output


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("xla-moe-bf16-allreduce", "Invalid binary instruction opcode copy"),
        (
            "xla-gpu-scatter-layout",
            "Binary op with incompatible shapes: f32[4,6,4] and f32[6,4,4].",
        ),
        (
            "iree-unet-torch-upsample",
            "'tensor.collapse_shape' op expected reassociation map #0 "
            "to have size equal to the expanded rank (5), but it is 4.",
        ),
    ],
)
def test_the_error_has_its_real_numbers(name, words):
    assert error_words(*failure(name)) == words


def test_a_failed_check_is_told_by_its_line_and_its_frames():
    assert telling_lines(*failure("xla-moe-bf16-allreduce", 6)).split("\n") == [
        "hlo_instruction.cc:1615] Invalid binary instruction opcode copy",
        "    @ xla::HloInstruction::CreateBinary()",
        "    @ xla::(anonymous namespace)::CloneAllReduce()",
        "    @ xla::ChangeOpDataType::RunImpl()",
        "    @ xla::AllReducePromotion::RunImpl()",
    ]


def test_a_crash_is_told_by_its_frames_and_its_pass():
    lines = telling_lines(*failure("iree-llama-pack-segv", 11)).split("\n")
    assert "foldDynamicToStaticDimSizes" in lines[0] and "DecomposePackUnPackOpsPass" in lines[-1]
    assert len(lines) < 6 and not any("0x0" in line for line in lines)


def test_an_error_keeps_its_op_and_loses_callers_and_dumps():
    error, note = telling_lines(*failure("iree-unet-torch-upsample")).split("\n")
    assert "error: 'tensor.collapse_shape'" in error and "see current operation" in note
    assert "module" not in telling_lines(*failure("iree-llama-tp8-affinity"))


def test_a_match_picks_the_line_and_silence_gives_the_last_ones():
    output = "\n".join(["error: noise", *(f"line {n}:" for n in range(20))])
    assert telling_lines(Signature("accepted"), output, "line 7") == "line 7:"
    assert telling_lines(Signature("accepted"), output[6:]).split("\n")[-1] == "line 19:"


def test_a_dump_on_one_line_is_cut():
    long, short = with_short_lines("x" * 1_000_000 + "\nend").split("\n")
    assert len(long) < 5_000 and short == "end"


def test_bare_offsets_give_way_to_frames_with_names():
    lines = telling_lines(*failure("mlir-int-range-reproducer", 11))
    assert "IntegerRangeAnalysis::visitNonControlFlowArguments" in lines and "+0x" not in lines


def test_a_warning_of_the_driver_is_never_taken_for_the_error():
    output = (
        "run.py:71: DeprecationWarning: it will be an error\n  np.array(value)\n"
        "Compiled. Running the program.\nloading\n"
    )
    assert telling_lines(Signature("signal", code="SIGSEGV"), output) == ""
    assert telling_lines(Signature("diagnostic", code="exit 1"), output) == "loading"


@pytest.mark.parametrize("depth", [20, 200])
def test_the_stack_before_an_error_does_not_crowd_it_out(depth):
    stack = 'callsite("torch/_ops.py":875:0 at ' * depth + '"model.py":4:0' + ")" * depth
    output = f"loc({stack}): error: the operand must be real"
    (signature,) = signatures_of(output, 1, None)
    assert telling_lines(signature, with_short_lines(output)) == "error: the operand must be real"


def test_a_note_is_quoted_only_if_it_adds_the_op():
    op = '%0 = "a.b"() : () -> f32'
    note = f"a.mlir:1:1: note: see current operation: {op}"
    for error, has_note in (("error: no tile", True), (f"error: no tile: {op}", False)):
        output = f"a.mlir:1:1: {error}\n{note}"
        assert (note in telling_lines(signatures_of(output, 1, None)[0], output)) is has_note


def test_an_error_may_start_with_any_quotation_mark():
    output = "kernel.cpp:13:29: error: \u2018tmp\u2019 was not declared"
    assert error_words(signatures_of(output, 1, None)[0], output) == output.split("error: ")[1]


@pytest.mark.parametrize(
    ("message", "detail", "brief"),
    [
        (
            "failed to legalize operation 'a.b' that was explicitly marked illegal: a.b(...)",
            "torch.aten.histc",
            "failed to legalize operation 'a.b': torch.aten.histc",
        ),
        ("failed to legalize operation 'a.b': a.b(...)", "", "failed to legalize operation 'a.b'"),
        ("cannot fit <type>", "no room " * 30, "cannot fit"),
        ("", "my_call", "my_call"),
    ],
)
def test_a_brief_error_keeps_what_tells_it_from_others(message, detail, brief):
    assert in_brief(Signature("diagnostic", message, detail=detail)) == brief


def test_an_error_is_quoted_without_its_callers_or_the_errors_that_follow():
    error = "a.mlir:4:5: error: no tile\n    %1 = a.b %0"
    caller = "a.mlir:2:3: note: called from\n  func.func @main() {\n  ^"
    output = f"{error}\n    ^\n{caller}\na.mlir:1:1: error: failed to run translation"
    assert telling_lines(signatures_of(output, 1, None)[0], output) == error
