import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from oracles import Limits, SetupError, Toolchain
from oracles.environment import environment_of, own_environment
from oracles.errors import Unreadable
from oracles.readers import OptReader
from oracles.toolchain import default_toolchain, iree_readers
from oracles.toolchain.toolchain import BindingsReader
from oracles.toolchain.trailer import external_resources, restore_trailer
from oracles.toolchain.worker import Worker

slow = pytest.mark.slow

REPRODUCER = """\
func.func @main() -> tensor<2xf32> {
  %dead = stablehlo.constant dense<7.0> : tensor<f32>
  %0 = stablehlo.constant dense_resource<weights> : tensor<2xf32> loc("layer")
  return %0 : tensor<2xf32>
}
{-#
  dialect_resources: { builtin: { weights: "0x040000000000803F00000040" } },
  external_resources: {
    mlir_reproducer: { pipeline: "builtin.module(canonicalize{top-down=true})", verify_each: true }
  }
#-}
"""
WRONG_TYPE = """\
func.func @main(%a: tensor<2xf32>) -> tensor<3xf32> {
  "func.return"(%a) : (tensor<2xf32>) -> ()
}
"""
HLO = f"""\
HloModule m
ENTRY main {{
  a = f32[40] parameter(0)
  b = f32[40] constant({{{", ".join(map(str, range(40)))}}})
  ROOT c = f32[40] add(a, b), metadata={{op_name="layer/add"}}, backend_config="tuned"
}}
"""


@pytest.fixture(scope="module", params=["jaxlib", "iree-opt", "iree bindings"])
def toolchain(request):
    if request.param == "jaxlib":
        yield default_toolchain()
        return
    pytest.importorskip("iree")
    worker = Worker(Path(sys.executable), "iree")
    uses_tool = request.param == "iree-opt"
    chain = Toolchain(
        iree_readers(own_environment()) if uses_tool else [BindingsReader(worker, "")]
    )
    yield chain
    chain.close()


@slow
def test_a_round_trip_loses_nothing_and_runs_no_pass(toolchain, write, tmp_path):
    generic, custom = tmp_path / "generic.mlir", tmp_path / "custom.mlir"
    toolchain.to_generic(write("in.mlir", REPRODUCER), generic)
    assert '"stablehlo.constant"()' in generic.read_text()
    assert 'loc("layer")' in generic.read_text()
    toolchain.verify(generic)
    toolchain.to_custom(generic, custom)
    text = custom.read_text()
    for kept in ("stablehlo.constant dense<7.0", "803F00000040", "canonicalize{top-down=true}"):
        assert text.count(kept) == 1
    assert text.count("{-#") == 1
    assert "loc(" not in text
    toolchain.to_custom(generic, custom, locations=True)
    assert 'loc("layer")' in custom.read_text()


@slow
def test_errors_are_short_and_located(toolchain, write, programs, tmp_path):
    toolchain.to_generic(programs / "add.mlir", tmp_path / "out.mlir")
    with pytest.raises(Unreadable, match=r"^bad\.mlir:2:3: error: type of return operand[^\n]*$"):
        toolchain.verify(write("bad.mlir", WRONG_TYPE))
    with pytest.raises(Unreadable, match=r"^cut\.mlir:\d+:\d+: error: "):
        toolchain.to_generic(write("cut.mlir", REPRODUCER[:90]), tmp_path / "out.mlir")
    with pytest.raises(Unreadable, match="No such file"):
        toolchain.verify(tmp_path / "absent.mlir")


@slow
@pytest.mark.parametrize("name", ["add.mlirbc", "add.portable"])
def test_bytecode_and_portable_artifacts(name, toolchain, binary_programs, tmp_path):
    toolchain.to_generic(binary_programs / name, tmp_path / "out.mlir")
    assert '"stablehlo.add"' in (tmp_path / "out.mlir").read_text()


@slow
def test_the_reader_that_knows_the_dialects_is_remembered(write, tmp_path):
    pytest.importorskip("iree")
    toolchain = default_toolchain()
    toolchain.to_generic(write("a.mlir", "util.global @g : i32"), tmp_path / "out.mlir")
    assert toolchain.description.endswith("iree-opt")
    toolchain.to_generic(write("b.mlir", '"novel.op"() : () -> ()'), tmp_path / "out.mlir")
    toolchain.verify(tmp_path / "out.mlir")
    toolchain.to_generic(write("c.mlir", "module {}"), tmp_path / "out.mlir")
    assert toolchain.description.startswith("jaxlib ")


@slow
def test_an_opt_tool_prints_invalid_ir_and_runs_pipelines(write, tmp_path):
    pytest.importorskip("iree")
    toolchain, target = Toolchain(iree_readers(own_environment())), tmp_path / "out.mlir"
    toolchain.to_generic(write("bad.mlir", WRONG_TYPE), target)
    assert '"func.func"' in target.read_text()
    source = write("in.mlir", REPRODUCER)
    toolchain.run_pipeline(source, "builtin.module(symbol-dce)", target)
    assert "dense<7.0" in target.read_text()
    toolchain.run_pipeline(source, "builtin.module(cse)", target)
    assert "dense<7.0" not in target.read_text()
    assert external_resources(target)
    with pytest.raises(Unreadable, match="no-such-pass"):
        toolchain.run_pipeline(source, "builtin.module(no-such-pass)", target)


@slow
def test_hlo_conversions(write, programs, tmp_path):
    toolchain, proto, text = default_toolchain(), tmp_path / "a.pb", tmp_path / "a.hlo"
    toolchain.text_to_proto(write("in.hlo", HLO), proto)
    toolchain.verify(proto)
    toolchain.proto_to_text(proto, text)
    for kept in ("37, 38, 39}", 'op_name="layer/add"', "tuned"):
        assert kept in text.read_text()
    toolchain.mlir_to_proto(programs / "add.mlir", proto)
    toolchain.proto_to_text(proto, text)
    assert " add(" in text.read_text()


@slow
def test_bad_hlo(write):
    toolchain = default_toolchain()
    misshapen = write("a.hlo", HLO.replace("a = f32[40]", "a = f32[41]"))
    toolchain.verify(misshapen, strict=False)
    for file, message in [
        (misshapen, r"^a\.hlo: error: .*same shape"),
        (write("b.hlo", HLO.replace("add(", "plus(")), r"b\.hlo: .*5:\d+"),
        (write("c.hlo", HLO.replace("f32[40] add(a, b)", "f32[7] reshape(a)")), "c.hlo: "),
        (write("d.pb", "not a proto"), "d.pb: "),
    ]:
        with pytest.raises(Unreadable, match=message):
            toolchain.verify(file)


@slow
def test_a_worker_serves_threads_and_survives_its_own_death(
    programs, tmp_path, eventually, is_gone
):
    pytest.importorskip("iree")
    worker = Worker(Path(sys.executable), "iree")
    add = (programs / "add.mlir").read_text()

    def parse(file, **limits):
        args = ["parse_mlir", "iree", "strict", file]
        return worker.run("convert", args, cwd=tmp_path, limits=Limits(**limits))

    files = [programs / "add.mlir", tmp_path / "absent"] * 6
    with ThreadPoolExecutor(4) as pool:
        assert [each.status for each in pool.map(parse, files)] == [0, 3] * 6

    # Reading a pipe that nobody writes to stands in for a deadlock.
    os.mkfifo(stuck := tmp_path / "stuck")
    assert parse(stuck, seconds=0.1).stopped == "timeout"
    cancel = threading.Event()
    threading.Timer(0.1, cancel.set).start()
    assert parse(stuck, cancel=cancel).stopped == "cancelled"

    first = psutil.Process(worker.start())
    assert eventually(lambda: not first.children())
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(parse, stuck, seconds=60)
        assert eventually(first.children)
        (orphan,) = first.children()
        first.send_signal(signal.SIGKILL)
        assert eventually(lambda: is_gone(orphan.pid))
        stuck.write_text(add)
        assert pending.result().status == 0
    second = worker.start()
    worker.close()
    assert second != first.pid
    assert is_gone(second)


def test_a_toolchain_that_does_not_import(write, tmp_path):
    standin = write("python", "#!/bin/sh\necho 'ImportError: libfoo.so'; exit 1", executable=True)
    with pytest.raises(SetupError, match=r"ImportError: libfoo\.so"):
        Worker(standin, "jax").run("convert", [], cwd=tmp_path, limits=Limits())


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        ("echo 'No space left on device'; exit 1", SetupError, "disk is full"),
        ("kill -SEGV $$", Unreadable, "crashed with signal 11"),
    ],
)
def test_a_failing_opt_tool(body, error, message, write):
    standin = write("standin-opt", f"#!/bin/sh\n{body}", executable=True)
    with pytest.raises(error, match=message):
        OptReader(standin).verify(write("a.mlir", ""), lenient=False)


def test_a_trailer_is_added_where_there_is_none(write):
    source, target = write("a.mlir", REPRODUCER), write("b.mlir", "module {}\n")
    restore_trailer(source, target)
    restore_trailer(source, target)
    assert target.read_text().count("mlir_reproducer") == 1
    assert external_resources(target) == external_resources(source)


def test_a_console_script_leads_to_its_environment(write):
    for head in (f"#!{sys.executable}\n", f"#!/bin/sh\n'''exec' \"{sys.executable}\" \"$0\"\n"):
        assert environment_of(write("tool", head)) == own_environment()
    assert environment_of(write("tool", "#!/bin/sh\n")) is None
