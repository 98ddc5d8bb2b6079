"""The shapes of errors are those of public reports; names and numbers are varied here."""

from __future__ import annotations

from itertools import combinations

import pytest

from oracles.compilers.neuron.errors import failure_of, read_errors
from oracles.compilers.neuron.setup_errors import (
    COMPLAINTS,
    complaint_in,
    unless_every_program_fails,
)
from oracles.outcome import Signature
from oracles.process import Finished, signal_of

TICKET = " - Please open a support ticket at https://github.com/aws-neuron/aws-neuron-sdk/issues/new. You may also"
VERIFIER = (
    "[NLA001]  Unhandled exception with message: === BIR verification failed ===\n"
    "Reason: {}\nInstruction: I-NUM\nOpcode: {}\nMemory Location: {{NAME_set}}@dram\n"
)
BROADCAST = "BIRCodegen does not support broadcast patterns, but found one in {0,+,0}[NUM]"
CUSTOM_CALL = (
    "loc(\"PLACE{{hlo_id=NUM}}\"): error: 'mhlo.custom_call' op Error: Unsupported CustomCall target: {}\n"
    "2024-09-01 10:00:00.123456: F hlo2penguin/main.cc:729] conversion failed\n"
)
BUGS = {
    "broadcast": f"[TEN404] (PLACE) Internal tensorizer error: BirCodeGenLoop:{BROADCAST}{TICKET}",
    "broadcast without a code": BROADCAST,
    "function name": f"[TEN404] (PLACE) Internal tensorizer error: BirCodeGenLoop:identical function name{TICKET}",
    "other pass": "[TEN404] Internal tensorizer error: NeuronInstComb:identical function name",
    "dtype": VERIFIER.format("Output dtype must match input", "CollectiveCompute"),
    "memset": VERIFIER.format("Access pattern out of bound.", "Memset"),
    "activation": VERIFIER.format("Access pattern out of bound.", "Activation"),
    "allocation": "[NLA001] Unhandled exception with message: Allocated memory out of bound {NAME_VN_0_x}@SB<0,NUM>(128xNUM)#Internal DebugInfo: <NAME||UNDEF||[NUM, 1]>",
    "resize": CUSTOM_CALL.format("ResizeBilinear"),
    "kernel 1": CUSTOM_CALL.format("kernel_1d"),
    "kernel 2": CUSTOM_CALL.format("kernel_2d"),
    "fusion": "[INTERNAL_ERROR] [NCC_ITRF901] TritiumFusion assertion error: Cannot fuse NAME in I-NUM-0",
    "fusion 2": "[INTERNAL_ERROR] [NCC_ITRF901] TritiumFusion assertion error: Unexpected axis NUM of PLACE",
    "sort": "[ERROR] [NCC_EVRF029] (PLACE) Operation sort is not supported on trn2",
    "atan2": "[ERROR] [NCC_EVRF029] Operation atan2 is not supported on trn2",
    "instruction": "[NCC_EVRF001] Cannot lower %NAME = f32[NUM]{0} cholesky(f32[NUM]{0} %NAME), lower=true",
    "f64": "[NCC_ESPP004] f64 dtype is not supported",
    "c64": "[NCC_ESPP004] c64 dtype is not supported",
    "on chip": "[INTERNAL_ERROR] [NCC_IBIR229] State buffer allocation failed for NUM bytes",
    "on chip 2": "[INTERNAL_ERROR] [NCC_IGCA030] Cannot allocate NAME",
    "check": "F0000 00:00:1735000000.123456 NUM shape_util.cc:42] Check failed: rank == NUM",
    "logger": "ERROR NUM [Codegen]: Instruction Pool I-NUM-0 generates invalid ISA instruction:",
    "python": 'Traceback (most recent call last):\n  File "a.py", line NUM, in f\nKeyError: unknown tensor NAME',
}
VARIANTS = (
    ("", "jit(f)/jit(main)/mul_multiply.0", "maximum.11", "128"),
    ("....2025-01-03T03:08:31Z ", "reduce_op_123_multiply.77", "bitcast_convert.1", "1"),
    (
        "2023-05-02T03:25:51Z WARNING 25325 [StaticProfiler]: [TEN001] transposes take up 97.12 percent\n"
        "x.py:1: UserWarning: ValueError: odd\n0%   10   20   100%\n|----|\n",
        "jit(g)/transpose(jvp(f))/a_add.3",
        "custom-call.52",
        "4096",
    ),
)


def first(output: str, log: str = "") -> Signature:
    return read_errors(output, log)[0]


def outputs(bug: str) -> list[str]:
    return [
        before
        + BUGS[bug].replace("PLACE", place).replace("NAME", name).replace("NUM", number)
        + "\nCompiler status ERROR\n"
        for before, place, name, number in VARIANTS
    ]


@pytest.mark.parametrize("bug", BUGS)
def test_a_signature_holds_as_names_and_numbers_change(bug):
    [signature] = {first(output) for output in outputs(bug)}
    assert not signature.weak and complaint_in([signature]) is None
    assert "ticket" not in signature.message


def test_different_bugs_have_different_signatures():
    for one, other in combinations(BUGS, 2):
        assert first(outputs(one)[0]).exact != first(outputs(other)[0]).exact, (one, other)


def test_the_parts_of_a_signature():
    assert first(outputs("broadcast")[0]) == Signature(
        "diagnostic",
        "BIRCodegen does not support broadcast patterns, but found one in <pattern>",
        "TEN404",
        "BirCodeGenLoop",
    )
    assert (
        first(outputs("dtype")[0]).message
        == "BIR verification failed: Output dtype must match input: CollectiveCompute"
    )
    assert first(outputs("fusion")[0]).stage == "TritiumFusion"
    diagnostic, check = read_errors(outputs("resize")[0], "")
    assert diagnostic.message.endswith("target: ResizeBilinear") and check.place == "main.cc:729"


def test_old_and_new_codes_and_any_rank_agree():
    old = outputs("broadcast")[0]
    new = old.replace("[TEN404]", "[INTERNAL_ERROR] [NCC_ITEN404]").replace(
        "{0,+,0}", "{{0,+,1}[4],+,0}"
    )
    assert first(old) == first(new)


def test_the_log_is_left_alone_when_the_error_is_telling():
    assert first(outputs("broadcast")[0], LOG + CAUSE) == first(outputs("broadcast")[0])


LOG = (
    "2024-08-15T14:51:04Z INFO 38 [root]: /bin/neuronx-cc compile input.pb --target trn1\n"
    "Selecting 23116 allocations for this many words\n"
    "2024-08-15T14:51:04Z INFO 38 [sg0000/Tensorizer/Simplifier]: Running Simplifier\n"
    "2024-08-15T14:51:05Z INFO 38 [sg0000/Tensorizer/TensorInitialization]: Running TensorInitialization\n"
)
CAUSE = "2024-08-15T14:51:06Z ERROR 38 [Tensorizer]: AssertionError: no store to tensor t.17\n"
ABNORMAL = f"[F134] neuronx-cc terminated abnormally{TICKET}"


@pytest.mark.parametrize(
    "text", ["Internal tensorizer error: TensorInitialization:", "Internal tensorizer error"]
)
def test_a_weak_error_is_completed_from_the_log(text):
    output = f"[TEN404] {text}{TICKET}"
    assert first(output, LOG) == Signature(
        "diagnostic", "", "TEN404", "TensorInitialization", weak=True
    )
    completed = first(output, LOG + CAUSE + output)
    assert completed == Signature(
        "diagnostic", "AssertionError: no store to tensor <name>", "TEN404", "TensorInitialization"
    )


def test_an_abnormal_end_gives_way_to_anything_more_specific():
    assert first(ABNORMAL, LOG) == Signature(
        "signal", "", "F134", "TensorInitialization", weak=True
    )
    assert first(ABNORMAL, LOG + outputs("memset")[1]) == first(outputs("memset")[0])
    assert first(f"{ABNORMAL}\n{outputs('check')[0]}").kind == "check"
    assert first(outputs("broadcast without a code")[0] + ABNORMAL).message.startswith("BIRCodegen")
    assert first(ABNORMAL.replace("F134", "F139")) != first(ABNORMAL)


def test_an_error_without_its_code_in_the_verifier():
    output = "what(): === BIR verification failed ===\n\nReason: Starts at partition 48\n\nOpcode: TensorCopy\n"
    assert first(output).message == "BIR verification failed: Starts at partition N: TensorCopy"


@pytest.mark.parametrize(
    ("output", "status"),
    [
        *(
            (f"[ERROR] [NCC_{code}] Some limit of 5 is exceeded", "resources")
            for code in (
                "LUR015",
                "ELUR015",
                "EOOM001",
                "EOOM002",
                "EXSP001",
                "EVRF007",
                "EVRF009",
                "EBVF030",
                "EXTP003",
                "EXTP004",
            )
        ),
        ("[F137] neuronx-cc was forcibly killed", "resources"),
        (
            "[TEN404] Internal tensorizer error: Unroll:Too many instructions after unroll!",
            "resources",
        ),
        *(
            (f"[NCC_{code}] Something is wrong", "setup")
            for code in ("EARG001", "EARG002", "EVRF059", "EVRF064", "EVRF065")
        ),
        (
            f"F ./xla/hlo/ir/hlo_instruction.h:1848] Check failed: unique_id_ < (2147483647) (4294967297 vs. 2147483647)\n{ABNORMAL}",
            "setup",
        ),
        ("RuntimeError: INVALID_ARGUMENT: Unknown opcode: sinh", "setup"),
        ("input.mlir:3:5: error: custom op 'stablehlo.new' is unknown", "setup"),
        ("neuronx-cc: error: unrecognized arguments: --fast", "setup"),
        ("ModuleNotFoundError: No module named 'neuronxcc'", "setup"),
    ],
)
def test_complaints(output, status):
    complaint = complaint_in(read_errors(output, ""))
    assert complaint in COMPLAINTS and complaint.status == status


def test_a_bug_is_a_bug_whatever_follows_it():
    assert complaint_in(read_errors(outputs("broadcast")[0] + "[F137] killed", "")) is None


@pytest.fixture
def failure(tmp_path):
    def failure(output, log="", status=70):
        (tmp_path / "log").write_text(log)
        return failure_of(Finished(status, signal_of(status), output), tmp_path / "log")

    return failure


def logged(level, logger, text):
    return f"2025-01-01T00:00:00Z {level} 5 [{logger}]: {text}\n"


def report(*lines):
    return "".join(logged("ERROR", "neuronxcc.driver.CommandDriver", line) for line in lines)


def frame(function):
    return f'  File "neuronxcc/starfish/Tile.py", line 3, in neuronxcc.starfish.Tile.{function}'


BARE = f"[TEN404] Internal tensorizer error{TICKET}"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("size must be more than 0, input1_set", "size must be more than 0, add.3_set"),
        ("no stride in sg0002 at [[8,2],[1,4]]", "no stride in sg0000 at [[1,4]]"),
        ("bad copy: float32<4 x 8> SB float32 (2, 8) %'a_sg01'", "bad copy: bfloat16<1> PSUM %b"),
        ("undefined use: inst__I-7-0, users: [I-1, I-2]", "undefined use: I-3, users: [I-9]"),
    ],
)
def test_names_and_dumps_of_the_back_end_are_hidden(one, other):
    assert first(f"[NCC_INLA001] {one}") == first(f"[NCC_INLA001] {other}")


@pytest.mark.parametrize(
    ("text", "one", "other"),
    [
        ("[NLA001] Unhandled exception with message: === BIR error ===\nReason: {}", "a b", "c d"),
        ("[NLA001] Unhandled exception with message:\n{}", "no free bank", "cycle in the graph"),
        ("[NCC_IBIR243] Access pattern out of bounds.\nOpcode: {}", "Memset", "Activation"),
        ("[NCC_EVRF051] Data type {} is not supported on TRN1", "f8e4m3fn", "f64"),
        (f"LLVM ERROR: {{}}\n{ABNORMAL}", "no attributes", "no groups"),
        (f"walrus: a.cpp:3: void f(): Assertion `{{}}' failed.\n{ABNORMAL}", "size", "bank"),
    ],
)
def test_what_tells_bugs_apart_is_kept(text, one, other):
    errors = [first(text.format(each)) for each in (one, other)]
    assert errors[0].exact != errors[1].exact and not errors[0].weak


def test_a_bare_error_is_told_by_the_innermost_function_in_the_log(failure):
    log = LOG + report("Command line: /a/neuronx-cc compile x", frame("run"), frame("split"))
    signature = failure(BARE, log).signature
    assert signature.exact == "diagnostic | TEN404 | TensorInitialization | Tile.split"
    assert not signature.weak


@pytest.mark.parametrize(
    "rest",
    [
        [("INFO", "sg0000/Tile", "Running Tile_iteration_2")],
        [("INFO", "sg0001/Fuse", "Running Fuse"), ("INFO", "sg0001/Fuse", "Fuse finished after 1")],
        [("INFO", "sg0001/Fuse", "Running Fuse"), ("ERROR", "sg0000/Tensorizer", "Failed")],
    ],
)
def test_the_pass_that_crashed_is_found_among_parallel_ones(rest):
    lines = [("INFO", "sg0000/Tile", "Running Tile"), *rest]
    assert first(ABNORMAL, "".join(logged(*each) for each in lines)).stage == "Tile"


@pytest.mark.parametrize(
    ("output", "log", "status"),
    [
        ("[F137] neuronx-cc was forcibly killed", LOG + CAUSE, "resources"),
        (ABNORMAL, CAUSE + logged("ERROR", "job", "Backend exited with code -9"), "resources"),
        (BARE, report(frame("split"), "MemoryError"), "resources"),
        ("[NCC_IXTP002] Some limit is exceeded", "", "resources"),
        ("[NLA001] Unhandled exception with message: Disk quota exceeded", "", "setup"),
        (outputs("memset")[0], "OSError: [Errno 28] No space left on device", "setup"),
        (ABNORMAL, logged("ERROR", "job", "Backend exited with code -11"), "failed"),
    ],
)
def test_trouble_with_the_machine_is_no_bug(output, log, status, failure):
    assert failure(output, log).status == status


def test_a_failure_of_every_program_is_a_broken_installation(failure):
    bug, other, silent = (failure(text) for text in (*outputs("fusion")[:1], BROADCAST, ABNORMAL))
    assert "installation is broken" in unless_every_program_fails(bug, bug).advice
    assert unless_every_program_fails(bug, other) is bug
    assert unless_every_program_fails(silent, silent) is silent


def ended(tmp_path, output, log=""):
    (tmp_path / "log").write_text(log)
    return failure_of(Finished(70, output=output), tmp_path / "log")


PIPE = "Process Process-1:1:\nBrokenPipeError: [Errno 32] Broken pipe\n[Errno 32] Broken pipe\n"


def test_a_broken_pipe_is_no_bug_and_hides_none(tmp_path):
    outcome = ended(tmp_path, PIPE, LOG)
    assert outcome.status == "setup" and "broken pipe" in outcome.advice
    assert ended(tmp_path, PIPE + ABNORMAL, LOG).signature == first(ABNORMAL, LOG)
    assert ended(tmp_path, PIPE, outputs("memset")[0]).signature == first(outputs("memset")[0])


def frames(*places):
    lines = (
        f'  File "neuronxcc/starfish/penguin/{file}.py", line 7, in n.{name}'
        for file, name in places
    )
    return "".join(f"ERROR 3 [neuronxcc.driver.CommandDriver]: {line}\n" for line in lines)


def test_the_innermost_frame_is_that_of_the_first_exception():
    log = (
        frames(("Frontend", "Frontend.parallelCompile"), ("passes/Tile", "Tile.split"))
        + "The above exception was the direct cause of the following exception:\n"
        + frames(("passes/Wrap", "Wrap.report"), ("DotTransform", "DotTransform.rethrow_exception"))
    )
    assert first("[TEN404] Internal tensorizer error", LOG + log).frames == ("Tile.split",)


def test_waiting_for_a_killed_worker_is_no_frame():
    output = "A process in the process pool was terminated abruptly"
    error = first(output, LOG + frames(("Frontend", "Frontend.parallelCompileSubGraphs")))
    assert (error.stage, error.frames, error.weak) == ("TensorInitialization", (), True)


def test_a_dump_on_a_fault_lists_the_innermost_frame_first():
    output = "Fatal Python error: Aborted\nCurrent thread 0x1 (most recent call first):\n"
    output += (
        '  File "/v/neuronxcc/a.py", line 2 in inner\n  File "/v/neuronxcc/a.py", line 9 in outer\n'
    )
    assert first(output).frames == ("inner",)


def test_an_unspecified_error_takes_its_pass_from_the_log():
    error = first(f"[INTERNAL_ERROR] [NCC_IXCG111] Unspecified{TICKET}", LOG)
    assert (error.stage, error.weak) == ("TensorInitialization", True)


def test_the_compilers_own_kernels_tell_bugs_apart():
    text = '[NCC_IBIR243] Out of bounds\n  (Copy: U-a_0) Source Kernel "neuronxcc.nkl.{}"'
    assert first(text.format("pool")).detail == "neuronxcc.nkl.pool"
    assert first(text.format("pool")) != first(text.format("pad"))


def test_advice_links_a_page_only_where_there_is_one(tmp_path):
    assert ended(tmp_path, "[NCC_EOOM001] needs 40GB").advice.endswith("error-codes/EOOM001.html")
    assert "http" not in ended(tmp_path, "[NCC_EXTP003] too many").advice
