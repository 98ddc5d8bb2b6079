import contextlib
import json
import os
import subprocess
import sys
from importlib import metadata, util
from pathlib import Path

import pytest

import oracles
import reducer
from oracles import Limits, Settings
from oracles.compilers.triton.settings import Stated, stage_of, target_name
from oracles.errors import SetupError, Unreadable
from reducer import Options
from reducer.inputs.corpus_cases import discover

SCRIPT = Path(__file__).with_name("triton_kernel.py")
BUG = "'tt.load' op operation destroyed but still has uses"
SOUND = """tt.func public @k(%p: !tt.ptr<f32>, %x: f32) {
  tt.store %p, %x : !tt.ptr<f32>
  tt.return
}"""
BAD_ASSEMBLY = """tt.func public @k(%p: !tt.ptr<f32>, %x: f32) {
  %y = tt.elementwise_inline_asm "nonsense.f32 $0, $1;"
    {constraints = "=r,r", packed_element = 1 : i32, pure = true} %x : f32 -> f32
  tt.store %p, %y : !tt.ptr<f32>
  tt.return
}"""


def real(test):
    has_bug = util.find_spec("triton") and metadata.version("triton") == "3.6.0"
    return pytest.mark.slow(pytest.mark.skipif(not has_bug, reason="needs triton 3.6.0")(test))


@pytest.fixture(scope="module")
def left(tmp_path_factory):
    """All that the failing script can leave."""
    folder = tmp_path_factory.mktemp("triton")
    (folder / "reproducers").mkdir()

    def run(cache, **env):
        env = {**os.environ, "TRITON_CACHE_DIR": str(folder / cache), **env}
        return subprocess.run([sys.executable, SCRIPT], env=env, capture_output=True, text=True)

    log = run("cache", TRITON_KERNEL_DUMP="1", TRITON_DUMP_DIR=str(folder / "dump")).stderr
    run("other", TRITON_REPRODUCER_PATH=str(folder / "reproducers" / "crash"))
    (folder / "plain.log").write_text(f"Loading the model\n{log}")
    prefixed = (f"(Worker pid=726) {line}" for line in log.splitlines(keepends=True))
    (folder / "prefixed.log").write_text("".join(prefixed))
    (folder / "kernel.ttir").write_text(next(folder.glob("cache/*/secret.ttir")).read_text())
    return folder


@pytest.fixture(scope="module")
def oracle():
    with contextlib.closing(oracles.create("triton", Settings())) as made:
        yield made


@real
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("kernel.ttir", Options(gpu_target="hip:gfx942", flags=["num_stages=4,"])),
        ("plain.log", Options()),
        ("prefixed.log", Options()),
        ("reproducers", Options()),
        ("reproducers/crash.make_ttgir.repro.mlir", Options()),
        ("cache", Options(flags=["num_stages=4"])),
        ("dump", Options(gpu_target="gfx942", flags=["num_stages=4"])),
    ],
)
def test_all_that_a_failed_compile_leaves_shows_the_bug(left, name, options):
    signature = reducer.check(left / name, options=options).signature
    assert signature.stage == "TritonAMDGPUPipeline"
    assert BUG in signature.exact


@real
def test_the_result_of_a_reproducer_remembers_its_stage(left, tmp_path):
    result = reducer.reduce(left / "plain.log", out=tmp_path, options=Options(diagnose=False))
    assert result.reduced == "reduced.mlir"
    assert reducer.check(tmp_path).signature == result.signature


@real
def test_a_corpus_takes_each_compile_of_a_cache_as_one_case(left):
    assert discover(left / "cache") == sorted((left / "cache").iterdir())


@real
def test_a_script_is_captured_reduced_and_diagnosed(tmp_path):
    out = tmp_path / "out"
    argv = [sys.executable, "-m", "reducer", "capture", "-o", out, "--", sys.executable, SCRIPT]
    subprocess.run(argv, check=True, capture_output=True)
    result = json.loads((out / "result.json").read_text())
    assert (result["reduced"], result["confirmed"]) == ("reduced.ttir", True)
    assert "math.exp" not in (out / "reduced.ttir").read_text()
    assert result["diagnosis"]["pass"] == "tritonamdgpu-pipeline"
    assert any(each["cures_input"] for each in result["diagnosis"]["workarounds"])
    run_line = (out / "test.mlir").read_text().partition("\n")[0]
    assert run_line.startswith("// RUN: triton-opt %s") and "tritonamdgpu-pipeline" in run_line
    report = (out / "report.md").read_text()
    assert "Describe the bug" in report and "gfx942" in report.partition("Environment details")[2]
    assert not [name for name in result["bundle"] if b"secret" in (out / name).read_bytes()]
    notes = " ".join(result["notes"])
    assert "waves_per_eu=2" in notes and "enable_fp_fusion=False" in notes
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = subprocess.run(["sh", out / "repro.sh"], env={**os.environ, "PATH": path})
    assert script.returncode == 1


@real
@pytest.mark.parametrize("suffix", [".ttir", ".source"])
def test_a_sound_kernel_compiles(oracle, write, suffix):
    assert oracle.run(write(f"k{suffix}", SOUND), Limits(60)).status == "passed"


@real
def test_an_error_of_ptxas_is_told_by_its_own_words(oracle, write):
    signature = oracle.run(write("k.ttir", BAD_ASSEMBLY), Limits(60)).signature
    assert signature.stage == "ptxas" and "nonsense" in signature.message


@real
@pytest.mark.parametrize("flag", ["num_stage=4", "num_stages=many", "num_warps=3"])
def test_a_wrong_option_is_no_bug(oracle, write, flag):
    outcome = oracle.with_flags([flag]).run(write("k.ttir", SOUND), Limits(60))
    assert outcome.status == "setup" and flag.partition("=")[0] in outcome.advice


@real
@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (SOUND.replace("public", "private"), "no function is public"),
        ("tt.func public @k(%x: f32) -> f32 {\n tt.return %x : f32\n}", "returns values"),
        (SOUND.replace("%x :", "%y :"), "undeclared SSA value"),
    ],
)
def test_what_is_no_kernel_never_reaches_the_compiler(oracle, write, text, reason):
    with pytest.raises(Unreadable, match=reason):
        oracle.toolchain.verify(write("k.ttir", text))


@real
def test_generic_form_prints_back_as_it_was(oracle, left, tmp_path):
    source = left / "reproducers/crash.make_ttgir.repro.mlir"
    generic, direct, again = (tmp_path / f"{name}.mlir" for name in ("generic", "direct", "again"))
    oracle.toolchain.target = "gfx942"
    oracle.toolchain.to_generic(source, generic)
    oracle.toolchain.to_custom(source, direct)
    oracle.toolchain.to_custom(generic, again)
    assert '"tt.dot"(' in generic.read_text()
    assert again.read_text() == direct.read_text()


@real
def test_ptxas_options_reach_the_compile_and_the_repro(oracle, write):
    file, given = write("k.ttir", SOUND), oracle.with_flags(["PTXAS_OPTIONS=--nonsense -O1"])
    assert "nonsense" in given.run(file, Limits(60)).signature.exact
    assert given.repro(file).env == {"PTXAS_OPTIONS": "--nonsense -O1"}


def test_targets_are_taken_as_people_write_them():
    names = ("sm_90", "SM90", "sm_90a", "cuda:90", "90", "gfx90a", "hip:gfx90a:xnack-")
    assert list(map(target_name, names)) == ["sm_90"] * 5 + ["gfx90a"] * 2
    with pytest.raises(SetupError, match="as in sm_90"):
        target_name("h100")


def test_a_pipeline_gives_the_target_and_the_options_that_are_not_defaults():
    stated = Stated.of(
        'pipeline: "builtin.module(convert-triton-to-tritongpu{enable-source-remat=false '
        'num-ctas=1 num-warps=8 target=cuda:80}, tritongpu-pipeline{num-stages=3})"'
    )
    assert (stated.target, stated.flags("sm_80")) == ("sm_80", ("num_warps=8",))


@pytest.mark.parametrize(
    ("layouts", "pipeline", "suffix", "stage"),
    [
        (False, None, ".mlir", "ttir"),
        (True, None, ".mlir", "ttgir"),
        (True, None, ".ttir", "ttir"),
        (True, None, ".source", "gluon"),
        (False, "triton-combine", ".mlir", "source"),
        (False, "convert-triton-to-tritongpu", ".mlir", "ttir"),
        (True, "tritongpu-pipeline", ".ttgir", "ttir"),
        (True, "convert-triton-gpu-to-llvm", ".mlir", "ttgir"),
    ],
)
def test_a_program_enters_before_the_passes_that_failed(layouts, pipeline, suffix, stage):
    text = 'module attributes {"ttg.num-warps" = 4 : i32} {}' if layouts else "module {}"
    if pipeline:
        text += f'mlir_reproducer: {{ pipeline: "builtin.module({pipeline})" }}'
    assert stage_of(text, suffix) == stage
