"""Reads how many devices a StableHLO or HLO program is for."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

CHUNK_BYTES = 1 << 24
OVERLAP_BYTES = 1 << 16

PARTITIONS = re.compile(rb"num_partitions ?= ?(\d+)")
REPLICAS = re.compile(rb"(?:num_replicas|replica_count) ?= ?(\d+)")
TILING = re.compile(rb"devices=\[([\d,]+)\]")
MAXIMAL = re.compile(rb"maximal device=(\d+)")
MESH = re.compile(rb"mesh(?: @\S+ = )?<\[([^\]]*)\]")
MESH_AXIS = re.compile(rb"=(\d+)")
GROUPS = re.compile(rb"replica_groups ?= ?(?:dense<\[|\{)([\d\[\]{}, ]+)")
INTEGER = re.compile(rb"\d+")


@dataclass(frozen=True)
class Devices:
    replicas: int = 1
    partitions: int = 1

    @property
    def count(self) -> int:
        return self.replicas * self.partitions


def read_devices(file: Path) -> Devices:
    """From a textual program's attributes, else its shardings, else its collectives."""
    replicas = partitions = sharded = grouped = 1
    global_ids = False
    for text in chunks(file):
        replicas = max([replicas, *map(int, REPLICAS.findall(text))])
        partitions = max([partitions, *map(int, PARTITIONS.findall(text))])
        tilings = [INTEGER.findall(tiling) for tiling in set(TILING.findall(text))]
        meshes = [MESH_AXIS.findall(mesh) for mesh in set(MESH.findall(text))]
        sharded = max([sharded, *(math.prod(map(int, sizes)) for sizes in tilings + meshes)])
        sharded = max([sharded, *(int(device) + 1 for device in MAXIMAL.findall(text))])
        members = INTEGER.findall(b" ".join(set(GROUPS.findall(text))))
        grouped = max([grouped, *(int(member) + 1 for member in members)])
        global_ids = global_ids or b"use_global_device_ids" in text
    devices = Devices(replicas, partitions if partitions > 1 else sharded)
    if devices.count > 1:
        return devices
    return Devices(partitions=grouped) if global_ids else Devices(replicas=grouped)


def chunks(file: Path) -> Iterator[bytes]:
    with file.open("rb") as stream:
        overlap = b""
        while chunk := stream.read(CHUNK_BYTES):
            yield overlap + chunk
            overlap = chunk[-OVERLAP_BYTES:]
