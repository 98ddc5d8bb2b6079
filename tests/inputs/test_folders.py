from __future__ import annotations

import os

import pytest

from reducer.errors import InputError
from reducer.formats.hlo import proto
from tests.inputs.programs import FUNCTION, HLO, MLIR, PROTO


def names(sources) -> list[str]:
    return [source.label.rpartition("/")[2] for source in sources]


def test_a_jax_dump_gives_the_latest_first(write, find):
    files = [write(f"jax_ir{number}_jit_f_compile.mlir", FUNCTION) for number in (10, 2, 9)]
    sources = find(files[0].parent)
    assert [source.file for source in sources] == [files[0], files[2], files[1]]
    assert {source.oracle for source in sources} == {"xla"}


def test_a_jax_dump_of_two_runs_goes_by_time(write, find):
    for time, name in enumerate(["jax_ir0000_a", "jax_ir0001_b", "jax_ir0000_c"]):
        file = write(f"{name}.mlir", MLIR)
        os.utime(file, (time, time))
    assert names(find(file.parent))[0] == "jax_ir0000_c.mlir"


@pytest.mark.parametrize("stage", ["cpu_after", "sm_8.0_gpu_after", "sm_9.0a_gpu_after", "after"])
def test_an_xla_dump_gives_unfinished_modules_first(write, find, stage):
    for module in ("module_0001.jit_a", "module_0002.jit_b.c", "module_0003.jit_d"):
        file = write(f"{module}.before_optimizations.txt", HLO)
    write("module_0001.jit_a.before_optimizations.hlo.pb", proto.wrap(PROTO))
    write(f"module_0002.jit_b.c.{stage}_optimizations.txt", HLO)
    write(f"module_0003.jit_d.{stage}_optimizations.txt", HLO)
    write(f"module_0001.jit_a.{stage}_optimizations-buffer-assignment.txt", "allocation 0")
    assert names(find(file.parent)) == [
        "module_0001.jit_a.before_optimizations.hlo.pb",
        "module_0003.jit_d.before_optimizations.txt",
        "module_0002.jit_b.c.before_optimizations.txt",
    ]


DEBUG_OPTIONS = """\
xla_cpu_enable_fast_math: true
xla_cpu_enable_fast_min_max: false
xla_cpu_prefer_vector_width: 128
xla_gpu_cuda_data_dir: "/a/b"
xla_disable_hlo_passes: "algsimp"
xla_disable_hlo_passes: "cse"
xla_force_host_platform_device_count: 2
xla_dump_to: "dump"
xla_gpu_enable_command_buffer: FUSION
xla_gpu_ptx_file: "a.ptx"
xla_backend_extra_options: {
  key: "a"
  value: "b"
}
"""


def test_an_xla_dump_gives_each_module_its_flags(write, find):
    write("module_0001.jit_a.before_optimizations.txt", HLO)
    file = write("module_0002.jit_b.before_optimizations.txt", HLO)
    write("module_0002.jit_b.debug_options", DEBUG_OPTIONS)
    flagged, plain = find(file.parent)
    assert (
        flagged.flags
        == find(file)[0].flags
        == (
            "--xla_cpu_enable_fast_math=true",
            "--xla_cpu_prefer_vector_width=128",
            "--xla_disable_hlo_passes=algsimp,cse",
            "--xla_gpu_enable_command_buffer=FUSION",
            "--xla_backend_extra_options=a=b",
        )
    )
    assert "Left out the recorded flag '--xla_gpu_ptx_file=a.ptx'" in flagged.notes[1]
    assert "set to nothing" in flagged.notes[-1]
    assert not plain.flags and "does not record" in plain.notes[0]


def test_an_unreadable_dump_is_skipped_with_a_note(write, find):
    file = write("jax_ir0001_jit_f_compile.mlir")
    with pytest.raises(InputError, match="is empty"):
        find(file.parent)
    write("jax_ir0000_jit_f_compile.mlir", MLIR)
    [source] = find(file.parent)
    assert source.notes[-1].startswith(f"Skipped {file}: is empty")


def test_an_ordinary_folder_must_hold_one_program(write, find):
    folder = write("notes.txt", "hello").parent
    with pytest.raises(InputError, match="holds no program"):
        find(folder)
    file = write("a.mlir", MLIR)
    assert find(folder) == find(file)
    write("b.hlo", HLO)
    with pytest.raises(InputError, match=r"holds 2 programs.*reduce corpus"):
        find(folder)


def test_the_logs_in_an_ordinary_folder_count(write, find):
    folder = write("1_build.txt", f"$ make\n{MLIR}Error 1\n").parent
    assert find(folder)[0].file.read_text("utf-8").strip() == MLIR.strip()
    file = write("a.pb", PROTO)
    write("b.pb", PROTO)
    write("train.log", "Failed compilation with ['neuronx-cc', 'compile', '/w/a.pb', '-O1']")
    assert [(source.file, source.flags) for source in find(folder)] == [(file, ("-O1",))]
