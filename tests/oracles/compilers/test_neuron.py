from __future__ import annotations

import base64
import json
import os
from pathlib import Path

import psutil
import pytest
from google.protobuf.wrappers_pb2 import BytesValue

from oracles.compilers.neuron.oracle import NeuronOracle
from oracles.errors import SetupError
from oracles.options import Settings
from oracles.outcome import Signature
from oracles.process import Limits
from oracles.toolchain import default_toolchain
from reducer.formats.hlo.proto import for_old_readers
from tests.standins.neuron_environment import (
    PROTO_ONLY,
    WITH_STABLEHLO,
    install_script,
    install_standin,
    old_python,  # noqa: F401
)

LIMITS = Limits(seconds=60)
SUCCEED = "echo > out.neff"
FAILING = """module {
  func.func @main(%x: tensor<4xf32>, %y: tensor<4x128xf32>) -> tensor<4x128xf32> {
    %0 = stablehlo.broadcast_in_dim %x, dims = [0] : (tensor<4xf32>) -> tensor<4x128xf32>
    %1 = stablehlo.multiply %0, %y : tensor<4x128xf32>
    return %1 : tensor<4x128xf32>
  }
}
"""


@pytest.fixture(autouse=True)
def no_inherited_flags(monkeypatch):
    for name in ("NEURON_CC_FLAGS", "NEURON_PLATFORM_TARGET_OVERRIDE", "LD_PRELOAD"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def program(tmp_path) -> Path:
    file = tmp_path / "a model.mlir"
    file.write_text(FAILING)
    return file


@pytest.fixture
def scripted(tmp_path):
    """An oracle whose compiler is the given shell script."""

    def make(script: str, *flags: str) -> NeuronOracle:
        return NeuronOracle(Settings(flags, install_script(tmp_path / "sdk", script)))

    return make


@pytest.fixture
def standin(tmp_path, old_python):  # noqa: F811
    def make(release: str, *flags: str) -> NeuronOracle:
        return NeuronOracle(
            Settings(flags, install_standin(tmp_path / release, old_python, release))
        )

    return make


def test_finds_the_compiler_or_says_how(tmp_path, monkeypatch):
    with pytest.raises(SetupError, match=r"no neuronx-cc in .*--toolchain"):
        NeuronOracle(Settings(toolchain=tmp_path))
    folder = (
        install_script(tmp_path, "echo 'NeuronX Compiler version 2.16.372.0+4a9b2326' >&2") / "bin"
    )
    expected = {"neuronx-cc": "2.16.372.0+4a9b2326"}
    assert NeuronOracle(Settings(compiler=folder / "neuronx-cc")).versions() == expected
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    assert NeuronOracle(Settings()).versions() == expected
    with pytest.raises(SetupError, match="--devices does not apply"):
        NeuronOracle(Settings(devices=2))


def test_a_program_that_is_not_the_compiler(scripted):
    with pytest.raises(SetupError, match="names no NeuronX Compiler version"):
        scripted("echo placeholder").versions()


def test_says_which_target_it_assumes(scripted, program):
    oracle = scripted(SUCCEED)
    assert "Assuming --target trn1" in oracle.prepare(program, "mlir").notes[0]
    assert oracle.describe() == {"target": "trn1", "flags": []}
    assert not oracle.smaller_is_faster


@pytest.mark.parametrize(("cores", "gigabytes", "jobs"), [(128, 512, 64), (128, 32, 8), (1, 2, 1)])
def test_jobs_follow_cores_and_memory(scripted, monkeypatch, cores, gigabytes, jobs):
    monkeypatch.setattr("oracles.compilers.neuron.oracle.core_count", lambda: cores)
    monkeypatch.setattr("oracles.compilers.neuron.oracle.total_memory", lambda: gigabytes << 30)
    assert scripted(SUCCEED).max_jobs == jobs


def test_flags_pass_untouched_but_for_ours_and_the_wrappers(scripted, program):
    kept = ("-O1", "--options= --a --b ", "--pipeline", "compile", "SaveTemps", "-O1")
    dropped = (
        "--framework=XLA",
        "--output",
        "/x.neff",
        "--cache_dir",
        "/c",
        "--no_cache",
        "--logfile=/l",
    )
    oracle = scripted('printf "%s\\n" "$@"', "--target=trn9", *dropped, *kept)
    fixed = ("--framework", "XLA", "--target=trn9", "--output", "out.neff")
    assert oracle.run(program, LIMITS).output.splitlines() == [
        "compile",
        "input.mlir",
        *fixed,
        *kept,
    ]
    assert oracle.repro(program).argv == ("neuronx-cc", "compile", program.name, *fixed, *kept)
    assert oracle.with_flags(["-O2"]).describe() == {"target": "trn9", "flags": ["-O2"]}
    assert oracle.flags == kept


def test_the_environments_flags_come_before_those_given(scripted, program, monkeypatch):
    monkeypatch.setenv("NEURON_CC_FLAGS", "--target trn2 --no_cache --options='--a --b'")
    oracle = scripted(SUCCEED)
    assert oracle.describe() == {"target": "trn2", "flags": ["--options=--a --b"]}
    assert "NEURON_CC_FLAGS" in oracle.prepare(program, "mlir").notes[0]
    oracle = scripted(SUCCEED, "-O1", "--target=inf2")
    assert oracle.describe() == {"target": "inf2", "flags": ["--options=--a --b", "-O1"]}
    assert scripted(SUCCEED, *oracle.flags).flags == oracle.flags


def test_the_target_override_yields_only_to_a_flag(scripted, monkeypatch):
    monkeypatch.setenv("NEURON_PLATFORM_TARGET_OVERRIDE", "trn2")
    assert scripted(SUCCEED).describe()["target"] == "trn2"
    assert scripted(SUCCEED, "--target", "inf2").describe()["target"] == "inf2"


def test_the_compiler_runs_without_tcmalloc(scripted, program, monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", "/opt/libtcmalloc.so.4 libm.so.6")
    oracle = scripted('echo "[$LD_PRELOAD]"; exit 70')
    assert oracle.run(program, LIMITS).output.strip() == "[libm.so.6]"
    assert oracle.repro(program).env == {"LD_PRELOAD": ""}


def test_hlo_is_always_given_as_a_proto(scripted, program):
    oracle = scripted("exit 9")
    assert [
        (p.form, p.calls) for p in (oracle.prepare(program, "hlo"), oracle.prepare(program, "pb"))
    ] == [("pb", 1), ("pb", 0)]


@pytest.mark.parametrize(("count", "warned"), [(1, False), (2, True), (16, True)])
def test_a_sharded_program_points_to_the_cache(scripted, program, count, warned):
    program.write_text(f"module attributes {{mhlo.num_partitions = {count} : i32}} {{}}")
    notes = scripted(SUCCEED).prepare(program, "mlir").notes
    assert any("neuron-compile-cache" in note for note in notes) == warned


@pytest.mark.parametrize(
    ("script", "status", "exact"),
    [
        (SUCCEED, "passed", None),
        ("exit 0", "failed", "diagnostic | no NEFF was written"),
        ("exit 1", "failed", "diagnostic | no error was printed"),
        ("echo gave up on t.1; echo ...; exit 70", "failed", "diagnostic | gave up on <name>"),
        (
            f"{SUCCEED}; echo '[TEN404] Internal tensorizer error: P:x'; exit 70",
            "failed",
            "diagnostic | TEN404 | P | x",
        ),
        (
            "echo 'Running unroll' > log-neuron-cc.txt; kill -SEGV $$",
            "failed",
            "signal | SIGSEGV | unroll",
        ),
        ("echo busy; kill -SEGV $$", "failed", "signal | SIGSEGV"),
        (
            "echo '[F134] ended'; echo 'F a.cc:7] Check failed: x' > log-neuron-cc.txt; exit 70",
            "failed",
            "check | a.cc:7 | Check failed: x",
        ),
    ],
)
def test_outcomes(scripted, program, script, status, exact):
    outcome = scripted(script).run(program, LIMITS)
    assert (outcome.status, outcome.signature and outcome.signature.exact) == (status, exact)


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("echo '[NCC_EOOM001] needs 40GB'; exit 70", "EOOM001"),
        ("echo one of many progress lines; kill -KILL $$", "SIGKILL"),
    ],
)
def test_lack_of_resources_is_explained_and_keeps_its_signature(scripted, program, script, code):
    outcome = scripted(script).run(program, LIMITS)
    assert (outcome.status, outcome.signature, outcome.others[0].code) == ("resources", None, code)
    assert "smaller program" in outcome.advice


def test_our_own_time_limit_is_no_kill(scripted, program):
    assert scripted("sleep 60").run(program, Limits(seconds=0.1)).status == "timeout"


CONFIG = json.dumps(
    {"klir": "kernels/a b.txt", "binary": "kernels/add.klir", "up": "../secret.txt"}
).encode()


def field(tag: bytes, content: bytes) -> bytes:
    return tag + BytesValue(value=content).SerializeToString()[1:]


PROTO_CALL = field(b"\xda\x02", base64.b64encode(CONFIG)) + field(b"\xe2\x01", b"AwsNeuronNki")
KERNEL_CALLS = {
    "json": (
        "mlir",
        b'"stablehlo.custom_call"() <{backend_config = "%b", call_target_name = "AwsNeuronNki"}> loc("train.py")'
        % CONFIG.replace(b'"', b"\\22"),
    ),
    "hlo": (
        "hlo",
        b'custom_call_target="AwsNeuronNki", metadata={source_file="train.py"}, backend_config=%b'
        % CONFIG,
    ),
    # The config stands before the target, as in a proto that we have written.
    "base64": ("pb", field(b"\x1a", field(b"\x12", PROTO_CALL + field(b"\x3a", b"train.py")))),
}


@pytest.mark.parametrize("call", KERNEL_CALLS)
def test_files_that_kernels_and_flags_name_are_carried(scripted, tmp_path, monkeypatch, call):
    form, content = KERNEL_CALLS[call]
    project = tmp_path / "project"
    (project / "kernels").mkdir(parents=True)
    for name in ("kernels/add.klir", "train.py", "../secret.txt", "options.json", f"a.{form}"):
        (project / name).write_bytes(content if name.startswith("a.") else b"original")
    monkeypatch.chdir(project)
    oracle = scripted(
        f"test -f options.json && test -f kernels/add.klir && echo changed > kernels/add.klir && {SUCCEED}",
        "--config=options.json",
    )
    file = project / f"a.{form}"
    oracle.prepare(file, form)
    assert oracle.run(file, LIMITS).status == "passed"
    assert oracle.repro(file).files == {
        "options.json": b"original",
        "kernels/add.klir": b"original",
    }


def calling(file, *paths):
    configs = (
        json.dumps({"source": __file__, "klir_binary": {"binary": str(path)}}) for path in paths
    )
    calls = (
        f'stablehlo.custom_call @AwsNeuronCustomNativeKernel() {{backend_config = "{config}"}}\n'
        for config in (base64.b64encode(each.encode()).decode() for each in configs)
    )
    file.write_text("".join(calls))
    return file


def test_a_kernels_file_travels_by_its_last_folder(tmp_path, monkeypatch):
    for name in ("home/aa/first", "moved/bb/second.klir", "nki/v1/cc/third.colz", ".ssh/key"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(name)
    monkeypatch.setenv("NKI_COMPILE_CACHE_URL", str(tmp_path / "nki"))
    paths = (tmp_path / "home/aa/first", "/gone/bb/second.klir", "{nki_cache}/v1/cc/third.colz")
    model = calling(tmp_path / "model.mlir", *paths, "/gone/dd/lost.klir", tmp_path / ".ssh/key")
    sdk = install_script(tmp_path / "sdk", f"cat aa/* bb/* cc/* && {SUCCEED}")
    oracle = NeuronOracle(Settings((), sdk, oracle_options=(f"kernels={tmp_path / 'moved'}",)))
    assert any(
        "not here" in note and "lost.klir" in note for note in oracle.prepare(model, "mlir").notes
    )
    assert oracle.run(model, LIMITS).status == "passed"
    whole = oracle.repro(model)
    assert sorted(whole.files) == ["aa/first", "bb/second.klir", "cc/third.colz"]
    assert sorted(whole.lacks) == ["key", "lost.klir"]
    small = oracle.repro(calling(tmp_path / "reduced.mlir", paths[1]))
    assert small.files == {"bb/second.klir": b"moved/bb/second.klir"}
    assert (small.private, small.lacks) == (("bb/second.klir",), ())


@pytest.mark.parametrize(
    ("flags", "is_tried"),
    [
        (["--target=trn1"], False),
        (["--target", "trn2", "--lnc", "2"], True),
        (["--target=trn3"], True),
        (["--target=trn2", "--logical-nc-config=1"], False),
    ],
)
def test_single_logical_cores_are_tried_where_they_are_not_the_default(scripted, flags, is_tried):
    oracle = scripted(SUCCEED, *flags)
    words = [switch.words for switch in oracle.diagnoser().switches(oracle)]
    assert (("--logical-nc-config=1",) in words) == is_tried


def test_the_runtime_is_told_of_single_logical_cores_too(scripted):
    line = scripted(SUCCEED).diagnoser().spelt(["--logical-nc-config=1"])
    assert line == "NEURON_LOGICAL_NC_CONFIG=1 NEURON_CC_FLAGS=--logical-nc-config=1"


def test_the_versions_for_the_bug_form_are_those_beside_the_compiler(scripted, tmp_path):
    diagnoser = scripted(SUCCEED).diagnoser()
    for name in ("torch_neuronx", "torch", "libneuronxla", "acme_torch_models", "numpy"):
        record = tmp_path / "sdk/lib/python3.12/site-packages" / f"{name}-1.2.dist-info"
        record.mkdir(parents=True)
        (record / "METADATA").write_text(f"Name: {name}\nVersion: 1.2\n")
    assert diagnoser.environment() == dict.fromkeys(
        ("libneuronxla", "torch", "torch-neuronx"), "1.2"
    )
    assert diagnoser.error_page(Signature("diagnostic", code="EVRF004")).endswith("/EVRF004.html")
    assert diagnoser.error_page(Signature("diagnostic", code="TEN404")) == ""


@pytest.mark.slow
@pytest.mark.parametrize(("release", "form"), [(PROTO_ONLY, "pb"), (WITH_STABLEHLO, "mlir")])
def test_probes_once_for_stablehlo(standin, program, release, form):
    oracle = standin(release)
    first, second = oracle.prepare(program, "mlir"), oracle.prepare(program, "mlir")
    assert (first.form, first.calls, second.form, second.calls) == (form, 1, form, 0)
    assert oracle.versions() == {"neuronx-cc": f"{release}+standin"}


@pytest.mark.slow
def test_both_releases_show_one_signature_and_leave_nothing(
    standin, program, tmp_path, monkeypatch
):
    journal, proto = tmp_path / "journal", tmp_path / "a.pb"
    monkeypatch.setenv("NEURON_STANDIN_JOURNAL", str(journal))
    default_toolchain().mlir_to_proto(program, proto)
    assert "64-bit" in standin(PROTO_ONLY).run(proto, LIMITS).advice
    journal.unlink()
    proto.write_bytes(for_old_readers(proto.read_bytes()))
    old, new = standin(PROTO_ONLY).run(proto, LIMITS), standin(WITH_STABLEHLO).run(program, LIMITS)
    assert "[128]" in old.output and "NCC_ITEN404" in new.output
    assert old.signature == new.signature and "broadcast patterns" in old.signature.message
    runs = [json.loads(line) for line in journal.read_text().splitlines()]
    assert len(runs) == 2 and not any(Path(run["folder"]).exists() for run in runs)
    children = [
        child
        for child in psutil.process_iter(["status"])
        if child.pid in {run["child"] for run in runs}
    ]
    for child in psutil.wait_procs(children, timeout=3)[1]:
        assert child.status() == psutil.STATUS_ZOMBIE


@pytest.mark.slow
def test_a_bad_flag_is_a_fault_of_the_setup(standin, program):
    outcome = standin(WITH_STABLEHLO, "--no-such-flag").run(program, LIMITS)
    assert outcome.status == "setup" and "command line" in outcome.advice
