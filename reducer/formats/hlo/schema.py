"""The few fields of XLA's HLO protos that we read or edit.

jaxlib ships no Python schema. Every field that is not listed here stays an unknown field, which
the protobuf library carries through unchanged.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

MESSAGES: dict[str, dict[str, tuple[int, str]]] = {
    # A type is a scalar, another message, `[repeated]` or `{key: value}`.
    "HloModuleProto": {
        "computations": (3, "[HloComputationProto]"),
        "id": (5, "int64"),
        "entry_computation_id": (6, "int64"),
        "schedule": (7, "HloScheduleProto"),
        "frontend_attributes": (19, "FrontendAttributes"),
        "payloads": (22, "[bytes]"),
        "pjrt_id": (23, "int64"),
    },
    "HloComputationProto": {
        "instructions": (2, "[HloInstructionProto]"),
        "id": (5, "int64"),
        "root_id": (6, "int64"),
    },
    "HloInstructionProto": {
        "name": (1, "bytes"),
        "opcode": (2, "bytes"),
        "metadata": (7, "OpMetadata"),
        "id": (35, "int64"),
        "operand_ids": (36, "[int64]"),
        "control_predecessor_ids": (37, "[int64]"),
        "called_computation_ids": (38, "[int64]"),
        "backend_config": (43, "bytes"),
        "replica_groups": (49, "[ReplicaGroup]"),
        "frontend_attributes": (68, "FrontendAttributes"),
        "custom_call_api_version": (77, "int32"),
        "collective_device_list": (87, "CollectiveDeviceListProto"),
        "iota_collective_device_list": (92, "IotaReplicaGroupListProto"),
        "mesh_axes_replica_group_list": (93, "MeshAxesReplicaGroupListProto"),
        "backend_config_payload": (99, "Payload"),
    },
    "HloScheduleProto": {"sequences": (1, "{int64: InstructionSequence}")},
    "InstructionSequence": {"instruction_ids": (1, "[int64]")},
    # Declared only so that its entries are written in a fixed order.
    "FrontendAttributes": {"map": (1, "{string: string}")},
    "OpMetadata": {"metadata_payload": (20, "Payload")},
    "Payload": {"value": (1, "bytes"), "id": (2, "int64")},
    "ReplicaGroup": {"replica_ids": (1, "[int64]")},
    "CollectiveDeviceListProto": {
        "replica_groups": (1, "[ReplicaGroup]"),
        # Written by jaxlib 0.4; current releases skip it.
        "iota_replica_group_list": (2, "IotaReplicaGroupListProto"),
    },
    "IotaReplicaGroupListProto": {
        "num_replica_groups": (1, "int64"),
        "num_devices_per_group": (2, "int64"),
        "iota_reshape_dims": (3, "[int64]"),
        "iota_transpose_perm": (4, "[int32]"),
    },
    "MeshAxesReplicaGroupListProto": {"mesh": (1, "MeshProto"), "axes": (2, "[AxisRefProto]")},
    "MeshProto": {
        "axes": (1, "[MeshAxis]"),
        "device_ids": (2, "[int64]"),
        "iota_transform": (3, "IotaTransform"),
    },
    "MeshAxis": {"size": (2, "int64")},
    "IotaTransform": {"reshape_dims": (1, "[int64]"), "transpose_perm": (2, "[int64]")},
    "AxisRefProto": {"mesh_axis_index": (1, "int64"), "sub_axis_info": (2, "SubAxis")},
    "SubAxis": {"pre_size": (1, "int64"), "size": (2, "int64")},
}

NAMES: dict[str, dict[int, str]] = {
    # For notes: fields that HLO text, or an older jaxlib, is known to drop.
    "HloModuleProto": {
        8: "input_output_alias",
        10: "cross_program_prefetches",
        11: "is_dynamic",
        12: "spmd_output_sharding",
        13: "profile_info",
        14: "spmd_parameters_shardings",
        15: "device_assignment",
        16: "use_auto_spmd_partitioning",
        18: "buffer_donor",
        20: "original_value_recovery_table",
        21: "device_type",
    },
    "HloInstructionProto": {
        8: "literal",
        40: "sharding",
        51: "precision_config",
        86: "dot_sparsity",
        88: "original_value",
        89: "is_composite",
        91: "result_accuracy",
    },
}

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {
    "int32": _Field.TYPE_INT32,
    "int64": _Field.TYPE_INT64,
    "bytes": _Field.TYPE_BYTES,
    "string": _Field.TYPE_STRING,
}
_PACKAGE = "reduce_hlo"


@cache
def module_class() -> Any:
    """The message class of an `HloModuleProto`, in a pool of its own."""
    file = descriptor_pb2.FileDescriptorProto(name="hlo.proto", package=_PACKAGE, syntax="proto3")
    for name, fields in MESSAGES.items():
        message = file.message_type.add(name=name)
        for field, (number, kind) in fields.items():
            _declare(message, field, number, kind)
    payload = next(message for message in file.message_type if message.name == "Payload")
    payload.oneof_decl.add(name="source")  # An id of 0 is not the same as no id.
    for member in payload.field:
        member.oneof_index = 0
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(f"{_PACKAGE}.HloModuleProto"))


def _declare(message: descriptor_pb2.DescriptorProto, name: str, number: int, kind: str) -> None:
    label = _Field.LABEL_REPEATED if kind[0] in "[{" else _Field.LABEL_OPTIONAL
    field = message.field.add(name=name, number=number, label=label)
    if kind[0] == "{":
        key, value = kind.strip("{}").split(": ")
        entry = message.nested_type.add(name=f"{name.capitalize()}Entry")
        entry.options.map_entry = True
        _declare(entry, "key", 1, key)
        _declare(entry, "value", 2, value)
        kind = f"{message.name}.{entry.name}"
    kind = kind.strip("[]")
    if kind in _SCALARS:
        field.type = _SCALARS[kind]
    else:
        field.type, field.type_name = _Field.TYPE_MESSAGE, f".{_PACKAGE}.{kind}"
