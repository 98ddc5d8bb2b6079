from __future__ import annotations

import mmap
import subprocess
from pathlib import Path

import jaxlib
import pytest
from google.protobuf import descriptor_pb2

from reducer.errors import InputError
from reducer.formats.hlo import proto as hlo_proto
from reducer.formats.hlo import schema as hlo_schema
from tests.standins.neuron_environment import old_python  # noqa: F401

hlo = pytest.importorskip("jaxlib._hlo")
Module = hlo_schema.module_class()

TEXT = """HloModule m, is_scheduled=true, frontend_attributes={b="1",a="2",c="3"}

sum {
  x = f32[] parameter(0)
  y = f32[] parameter(1)
  ROOT z = f32[] add(x, y)
}

ENTRY main {
  p = f32[8] parameter(0), frontend_attributes={k1="1",k2="2",k3="3",k4="4"}
  late = f32[8] cosine(p)
  early = f32[8] sine(p), control-predecessors={late}
  call = f32[8] custom-call(early), custom_call_target="AwsNeuronThing", backend_config="opaque"
  total = f32[8] all-reduce(call), channel_id=1, replica_groups=GROUPS, use_global_device_ids=true, to_apply=sum
  ROOT out = (f32[8], f32[8]) tuple(total, late)
}
"""


def proto(groups: str = "{{0,1},{2,3}}") -> bytes:
    module = hlo.hlo_module_from_text(TEXT.replace("GROUPS", groups))
    return module.as_serialized_hlo_module_proto()


def loaded(data: bytes):
    return hlo.HloModule.from_serialized_hlo_module_proto(data)


def with_long_ids(data: bytes) -> bytes:
    """As jaxlib writes a module that it holds in memory."""
    return loaded(data).as_serialized_hlo_module_proto()


def instruction(module, opcode: bytes):
    return next(i for c in module.computations for i in c.instructions if i.opcode == opcode)


def groups_of(data: bytes) -> list[list[int]]:
    collective = instruction(Module.FromString(data), b"all-reduce")
    return [list(group.replica_ids) for group in collective.replica_groups]


def round_trip(data: bytes) -> bytes:
    return hlo.hlo_module_from_text(loaded(data).to_string()).as_serialized_hlo_module_proto()


def run_old(python: Path, code: str, data: bytes) -> subprocess.CompletedProcess[bytes]:
    prelude = "import sys; from jaxlib import xla_extension as x; data = sys.stdin.buffer.read()\n"
    return subprocess.run(
        [python, "-c", prelude + code], input=data, capture_output=True, timeout=120
    )


def jaxlib_schema() -> dict[str, descriptor_pb2.DescriptorProto]:
    """jaxlib's library embeds the descriptors that its C++ classes were made from."""
    with next(Path(jaxlib.__file__).parent.glob("libjax_common.*")).open("rb") as stream:
        library = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    messages = {}
    for name in (b"xla/service/hlo.proto", b"xla/xla_data.proto"):
        start = library.find(b"\n%c%b\x12\x03xla" % (len(name), name))
        end = library.find(b"b\x06proto3", start) + 8
        for message in descriptor_pb2.FileDescriptorProto.FromString(
            library[start:end]
        ).message_type:
            messages |= {nested.name: nested for nested in message.nested_type}
            messages[message.name] = message
    return messages


def test_our_schema_agrees_with_jaxlibs():
    theirs = jaxlib_schema()
    ours = descriptor_pb2.FileDescriptorProto.FromString(Module.DESCRIPTOR.file.serialized_pb)
    retired = []
    for message in ours.message_type:
        fields = {field.number: field for field in theirs[message.name].field}
        for field in message.field:
            real = fields.get(field.number)
            if real is None:
                retired.append(field.name)
                continue
            assert (field.name, field.label) == (real.name, real.label)
            if field.type_name:
                assert field.type_name.rpartition(".")[2] == real.type_name.rpartition(".")[2]
            assert field.type == real.type or field.name in (
                "name",
                "opcode",
                "custom_call_api_version",
            )
        for number, name in hlo_schema.NAMES.get(message.name, {}).items():
            if number in fields:
                assert fields[number].name == name
            else:
                retired.append(name)
    assert retired == ["dot_sparsity", "iota_replica_group_list"]


def test_tells_modules_from_wrappers():
    module = proto()
    wrapped = hlo_proto.wrap(module) + b"\x1a\x04\x12\x02\x10\x01"  # With a buffer assignment.
    assert hlo_proto.module_span(module) == (0, len(module))
    assert wrapped[slice(*hlo_proto.module_span(wrapped))] == module
    snapshot = hlo_proto.wrap(wrapped)
    assert {hlo_proto.unwrap(data) for data in (module, wrapped, snapshot)} == {module}


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\n",
        TEXT.encode(),
        b"\n\nmodule {}",
        bytes(99),
        b"\xff" * 99,
        b"\x1a\x04\x12\x02\x12\0",
    ],
)
def test_other_bytes_are_no_module(data):
    assert not (hlo_proto.module_span(data) or hlo_proto.is_damaged(data))


def test_text_that_reads_as_fields_is_not_followed_to_its_end():
    class Counting(bytes):
        furthest = 0

        def __getitem__(self, part):
            self.furthest = max(self.furthest, getattr(part, "stop", part))
            return super().__getitem__(part)

    data = Counting(b"00" * 500_000)
    assert hlo_proto.module_span(data) is None and data.furthest < len(data) / 2


def test_a_module_that_is_cut_short_is_damaged():
    assert not hlo_proto.is_damaged(proto())
    assert hlo_proto.is_damaged(proto()[:200])
    assert hlo_proto.is_damaged(hlo_proto.wrap(proto())[:200])


def test_ids_become_dense_and_the_module_stays_the_same():
    data = with_long_ids(proto())
    assert instruction(Module.FromString(data), b"tuple").id > 2**31
    rewritten = hlo_proto.for_old_readers(data)
    ids = [i.id for c in Module.FromString(rewritten).computations for i in c.instructions]
    assert sorted(ids) == list(range(1, 10))
    assert loaded(rewritten).to_string() == loaded(data).to_string()


def test_references_may_be_local_ids():
    data = with_long_ids(proto())
    module = Module.FromString(data)
    add = instruction(module, b"add")
    add.operand_ids[:] = [operand & 0xFFFFFFFF for operand in add.operand_ids]
    assert hlo_proto.for_old_readers(module.SerializeToString()) == hlo_proto.for_old_readers(data)


def test_equal_modules_give_equal_bytes():
    results = {hlo_proto.for_old_readers(proto()) for _ in range(8)}
    assert len(results) == 1
    assert hlo_proto.for_old_readers(*results) in results


@pytest.mark.parametrize(
    ("text", "groups"),
    [
        ("{}", []),
        ("{{0,3},{1,2}}", [[0, 3], [1, 2]]),
        ("[2,2]<=[4]", [[0, 1], [2, 3]]),
        ("[3,2]<=[2,3]T(1,0)", [[0, 3], [1, 4], [2, 5]]),
        ("mesh['a'=2,'b'=3] {'a'}", [[0, 3], [1, 4], [2, 5]]),
        ("mesh['a'=2,'b'=3] {'b','a'}", [[0, 3, 1, 4, 2, 5]]),
        ("mesh['a'=8] {'a':(2)2}", [[0, 2], [1, 3], [4, 6], [5, 7]]),
        ("mesh['a'=2,'b'=2], device_ids=(3,1,2,0) {'b'}", [[3, 1], [2, 0]]),
        ("mesh['a'=3,'b'=2], device_ids=([2,3]T(1,0)) {'b'}", [[0, 3], [1, 4], [2, 5]]),
    ],
)
def test_replica_groups_are_also_in_the_old_field(text, groups):
    assert groups_of(proto(text)) == []
    assert groups_of(hlo_proto.for_old_readers(proto(text))) == groups


def test_groups_that_came_in_the_old_field_go_out_in_it_alone():
    old = Module.FromString(hlo_proto.for_old_readers(proto()))
    assert instruction(old, b"all-reduce").HasField("collective_device_list")
    instruction(old, b"all-reduce").ClearField("collective_device_list")
    original = old.SerializeToString()
    assert hlo_proto.has_compact_groups(proto()) and not hlo_proto.has_compact_groups(original)
    result = hlo_proto.for_old_readers(round_trip(original), old_groups_only=True)
    assert groups_of(result) == [[0, 1], [2, 3]]
    assert not instruction(Module.FromString(result), b"all-reduce").HasField(
        "collective_device_list"
    )


def test_a_pooled_backend_config_returns_to_its_instruction():
    module = Module.FromString(proto())
    call = instruction(module, b"custom-call")
    call.ClearField("backend_config")
    call.backend_config_payload.id = 0
    module.payloads[:] = [b"\xff\0kernel"]
    result = Module.FromString(hlo_proto.for_old_readers(module.SerializeToString()))
    assert instruction(result, b"custom-call").backend_config == b"\xff\0kernel"
    assert not result.payloads


def test_a_broken_proto_is_an_input_error():
    module = Module.FromString(proto())
    instruction(module, b"add").operand_ids[0] = 777
    with pytest.raises(InputError, match="inconsistent"):
        hlo_proto.for_old_readers(module.SerializeToString())
    with pytest.raises(InputError, match="corrupt"):
        hlo_proto.for_old_readers(proto()[:200])


@pytest.mark.slow
def test_old_jaxlib_loads_what_we_write(old_python):  # noqa: F811
    code = "print(x.HloModule.from_serialized_hlo_module_proto(data).to_string())"
    data = with_long_ids(proto("[2,2]<=[2,2]T(1,0)"))
    assert run_old(old_python, code, data).returncode != 0
    text = run_old(old_python, code, hlo_proto.for_old_readers(data)).stdout.decode()
    assert "replica_groups={{0,2},{1,3}}" in text
    assert "is_scheduled=true" in text and text.index("%late =") < text.index("%early =")
    assert "control-predecessors={%late}" in text and 'backend_config="opaque"' in text


@pytest.mark.slow
def test_iota_groups_written_by_old_jaxlib_survive(old_python):  # noqa: F811
    code = "sys.stdout.buffer.write(x.hlo_module_from_text(data.decode()).as_serialized_hlo_module_proto())"
    old = run_old(old_python, code, TEXT.replace("GROUPS", "[2,2]<=[4]").encode()).stdout
    assert groups_of(hlo_proto.for_old_readers(round_trip(old))) == []
    again = round_trip(hlo_proto.for_old_readers(old))
    assert groups_of(hlo_proto.for_old_readers(again)) == [[0, 1], [2, 3]]
