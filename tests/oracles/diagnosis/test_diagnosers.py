"""The headings, file names and help lines here are as the compilers print them."""

from pathlib import Path

import pytest

from oracles.compilers.iree import diagnosis as iree
from oracles.compilers.neuron.diagnosis import NeuronDiagnoser
from oracles.compilers.xla import diagnosis as xla
from oracles.diagnosis import PassRun, Role, mlir


def heading(text):
    return f"// -----// IR Dump {text} //----- //\n"


def test_the_innermost_pass_that_failed_is_blamed_and_not_those_around_it():
    output = "".join(
        map(
            heading,
            (
                "Before TranslateAllExecutablesPass: iree-hal-translate-all-executables{target-registry=unknown}",
                "Before CSE (cse)",
                "After CSE (cse)",
                "Before GPUApplyTilingLevelPass: iree-codegen-gpu-apply-tiling-level{tiling-level=reduction}",
                "After GPUApplyTilingLevelPass Failed: iree-codegen-gpu-apply-tiling-level{tiling-level=reduction}",
                "After TranslateAllExecutablesPass Failed: iree-hal-translate-all-executables",
            ),
        )
    )
    assert mlir.failing_heading(output)["name"] == "iree-codegen-gpu-apply-tiling-level"
    crashed = output.splitlines(keepends=True)
    assert mlir.failing_heading("".join(crashed[:2]))["name"] == "cse"
    assert mlir.failing_heading("".join(crashed[1:3])) is None


def test_a_pass_is_run_alone_on_each_nest_that_it_may_have_been_in():
    module = '"builtin.module"() ({\n  "builtin.module"() ({\n  }) : () -> ()\n}) : () -> ()\n'
    output = heading("Before P: p{n=1} ('builtin.module' operation)") + module + "Stack dump:\n"
    run = mlir.entering(output, "p")
    assert run.before == module
    assert [each.arguments for each in mlir.OptDiagnoser(None, "x-opt").alone(run)] == [
        ("--pass-pipeline=builtin.module(p{n=1})",),
        ("--pass-pipeline=builtin.module(builtin.module(p{n=1}))",),
    ]


def dumped(folder, *steps):
    for number, (pipeline, after, before, text) in enumerate(steps):
        name = f"module_0000.main.{number:04}.{pipeline}.after_{after}.before_{before}.txt"
        (folder / name).write_text(text)
    return folder


INNER = (
    ("outer", "pipeline-start", "simplification", "a"),
    ("simplification", "pipeline-start", "algsimp", "a"),
    ("simplification", "algsimp", "dce", "b"),
    ("simplification", "dce", "pipeline-end", "c"),
)


def test_the_xla_pass_that_did_not_end_is_blamed(tmp_path):
    failing = xla.read_trace(dumped(tmp_path, *INNER[:3]), "Check failed").failing
    assert (failing.name, failing.before) == ("dce", "b")


def test_the_pipeline_that_xlas_verifier_names_is_not_blamed(tmp_path):
    folder = dumped(tmp_path, *INNER, ("outer", "simplification", "fusion", "c"))
    trace = xla.read_trace(folder, "[hlo verifier]: ...\nFailed after simplification\n")
    assert trace.failing is None and [run.name for run in trace.suspects] == ["algsimp", "dce"]


def test_xlas_switches_leave_numbers_checks_and_other_platforms_alone():
    help_text = "".join(
        f"\t{flag}\t{kind}\t{text}\n"
        for flag, kind, text in (
            ("--xla_cpu_use_xnnpack=true", "bool", "Use XNNPACK for supported operations."),
            ("--xla_cpu_use_acl=false", "bool", "Generate calls to ACL."),
            ("--xla_cpu_enable_fast_min_max=true", "bool", "Enable fast floating point min/max."),
            ("--xla_gpu_enable_triton_gemm=true", "bool", "Use Triton-based matrix multiplication."),
            ('--xla_cpu_experimental_ynn_fusion_type=""', "string", "Comma-separated list of YNN fusion types to be enabled"),
        )
    )  # fmt: skip
    assert [each.words[0] for each in xla.switches_in(help_text, "cpu")] == [
        "--xla_cpu_use_xnnpack=false",
        "--xla_cpu_experimental_ynn_fusion_type=",
    ]


def test_xla_keeps_the_passes_that_the_user_has_turned_off():
    diagnoser = xla.XlaDiagnoser("cpu", {}, None)
    switch = diagnoser.without(["algsimp"], ["--xla_disable_hlo_passes=cse"])
    assert switch.words == ("--xla_disable_hlo_passes=cse,algsimp",)
    assert diagnoser.role("spmd-partitioning") is diagnoser.role("all-reduce-promotion") is Role.REQUIRED  # fmt: skip


@pytest.mark.parametrize(
    ("flag", "may"),
    [
        ("--iree-opt-data-tiling", True),
        ("--iree-llvmcpu-target-cpu=host", True),
        ("--iree-rocm-target=gfx942", False),
        ("--iree-input-demote-f32-to-f16", False),
    ],
)
def test_iree_may_lose_only_flags_that_keep_the_meaning(flag, may):
    assert iree.IreeDiagnoser(Path("iree-compile")).may_drop([flag]) is may


def test_neuron_goes_down_from_the_users_level_and_never_changes_casts():
    diagnoser = NeuronDiagnoser(Path("neuronx-cc"))
    levels = diagnoser.lower_levels(["-O3"])
    assert [each.words for each in levels] == [("--optlevel=2",), ("--optlevel=1",)]
    assert "-O3" in levels[0].also_replaces and not diagnoser.may_drop(["--auto-cast", "none"])


def test_options_that_a_heading_lacks_come_from_the_listed_pipeline():
    listed = (
        "Pass Manager with 3 passes:\nbuiltin.module(\n  pre-tile{  n=1},\n"
        "  tile{sizes={8,4} fuse=false},\n  tile{  sizes={2}}\n)\n\n"
    )
    module = '"builtin.module"() ({\n}) : () -> ()\n'
    run = mlir.entering(listed + heading("Before T (tile) ('builtin.module' operation)") + module, "tile")  # fmt: skip
    assert run.pipelines == (
        "builtin.module(tile)",
        "builtin.module(tile{sizes={8,4} fuse=false})",
        "builtin.module(tile{sizes={2}})",
    )


@pytest.mark.parametrize(
    ("platform", "name", "before", "works"),
    [
        ("cpu", "algsimp", "", True),
        ("cuda", "algsimp", "", True),
        ("cpu", "fusion", "", True),
        ("cuda", "fusion", "", False),
        ("cpu", "cse", "", False),
        ("cpu", "algsimp", "c = f32[2,6] constant({...})", False),
    ],
)
def test_hlo_opt_is_given_only_what_it_can_run(platform, name, before, works, monkeypatch):
    monkeypatch.setattr(xla, "find_program", lambda *_: None)
    commands = xla.XlaDiagnoser(platform, {}, None).alone(PassRun(name, before))
    expected = [("--platform=cpu", f"--passes={name}")] if works else []
    assert [each.arguments for each in commands] == expected
