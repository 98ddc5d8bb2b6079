"""A candidate has each field as the input had it, also where HLO text cannot say it."""

import struct
from dataclasses import replace

import pytest

from oracles.errors import Unreadable
from oracles.toolchain import default_toolchain
from reducer.formats.hlo import proto
from reducer.formats.loading import HLO
from reducer.passes.scrub import scrub_names

UNSET = "api_version=API_VERSION_UNSPECIFIED"
TEXT = f"""HloModule acme_step

ENTRY acme_main {{
  p = f32[1,4,4] parameter(0)
  k = f32[1,4,4] parameter(1)
  zeros = f32[2] constant({{-0, 0}})
  ring = f32[1,4,4] custom-call(p), custom_call_target="AwsNeuronTransferWithStaticRing", {UNSET}, metadata={{op_type="xla__ring" preserve_layout=true}}
  plain = f32[1,4,4] custom-call(ring), custom_call_target="Plain"
  unified = f32[1,4,4] custom-call(plain), custom_call_target="Unified", api_version=API_VERSION_STATUS_RETURNING_UNIFIED
  less = pred[1,4,4] compare(unified, k), direction=LT
  acme_sine = f32[1,4,4] sine(k)
  ROOT out = (pred[1,4,4], f32[1,4,4], f32[2]) tuple(less, acme_sine, zeros)
}}
"""
DEVICE_ASSIGNMENT = b"\x7a\x0a\x08\x02\x10\x01\x1a\x04\n\x02\0\1"
PROFILE_INFO = b"\x6a\x03\x2a\x01x"
VENDORS_FIELD = b"\xe0\x12\x07"
COMPARISON_TYPE = 72


def converted(text, folder):
    (folder / "text.hlo").write_text(text)
    HLO.to_proto(folder / "text.hlo", folder / "text.pb", default_toolchain())
    return (folder / "text.pb").read_bytes()


def candidate(program, folder):
    return HLO.as_given(program, converted(HLO.render(program), folder))


def fields_of(data, opcode):
    found = (each for each in proto.instructions(proto.parse(data)) if each.opcode == opcode)
    return proto.fields(next(found).SerializeToString())


def api_versions(data):
    calls = (i for i in proto.instructions(proto.parse(data)) if i.opcode == b"custom-call")
    return [call.custom_call_api_version for call in calls]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """As a framework that fills in the proto itself writes it, with what we read from it."""
    folder = tmp_path_factory.mktemp("written")
    module = proto.parse(converted(TEXT, folder))
    for instruction in proto.instructions(module):
        fields = proto.fields(instruction.SerializeToString())
        fields.pop(COMPARISON_TYPE, None)
        if instruction.opcode == b"sine":
            fields[300] = VENDORS_FIELD
        instruction.ParseFromString(b"".join(fields.values()))
    data = module.SerializeToString() + DEVICE_ASSIGNMENT + PROFILE_INFO
    (folder / "model.pb").write_bytes(data)
    return data, *HLO.load(folder / "model.pb", "pb", default_toolchain(), folder)


def test_text_keeps_an_unset_api_version_and_minus_zero(tmp_path):
    data = converted(TEXT, tmp_path)
    assert api_versions(data) == [0, 1, 3]
    assert struct.pack("<2f", -0.0, 0.0) in data
    default_toolchain().verify(tmp_path / "text.hlo", strict=False)


def test_text_with_every_api_version_is_refused_and_not_changed(tmp_path):
    text = TEXT.replace('"Plain"', '"Plain", api_version=API_VERSION_TYPED_FFI')
    with pytest.raises(Unreadable, match="mix every api_version"):
        converted(text, tmp_path)


def test_the_whole_program_goes_out_as_it_came(written, tmp_path):
    data, program, _ = written
    result = candidate(program, tmp_path)
    assert without_ids(result) == without_ids(data)


def without_ids(data):
    instructions = {}
    for instruction in proto.instructions(proto.parse(data)):
        instruction.ClearField("id")
        instruction.ClearField("operand_ids")
        instructions[instruction.name] = proto.fields(instruction.SerializeToString())
    module = proto.fields(proto.for_old_readers(data))
    del module[3]  # The computations.
    return module, instructions


def test_only_fields_that_could_be_private_get_a_note(written):
    [note] = written[2]
    assert "fields: profile_info of the module, field 300 of 1 sine instruction. " in note


def test_scrubbing_takes_those_along_and_leaves_the_settings(written, tmp_path):
    program = written[1]
    for edit in list(scrub_names(program)):
        program = edit.apply(program)
    result = candidate(program, tmp_path)
    assert b"acme" not in result and PROFILE_INFO not in result and VENDORS_FIELD not in result
    assert DEVICE_ASSIGNMENT in result and api_versions(result) == [0, 1, 3]
    assert COMPARISON_TYPE not in fields_of(result, b"compare")


def test_a_field_that_an_edit_changed_stays_changed(written, tmp_path):
    text = HLO.render(written[1]).replace("direction=LT", "direction=LT, type=TOTALORDER")
    result = HLO.as_given(written[1], converted(text, tmp_path))
    assert b"TOTALORDER" in fields_of(result, b"compare")[COMPARISON_TYPE]


def test_a_program_from_text_gets_nothing_back(written, tmp_path):
    assert DEVICE_ASSIGNMENT not in candidate(replace(written[1], extras=None), tmp_path)
