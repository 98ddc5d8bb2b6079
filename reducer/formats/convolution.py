"""A convolution's dimension labels, such as `b01f`, as fields."""

from __future__ import annotations

from collections.abc import Sequence

from reducer.ir import Fields

ROLES = ("input_labels", "kernel_labels", "output_labels")


def label_fields(labels: Sequence[Sequence[str]]) -> Fields:
    return {role: tuple(each) for role, each in zip(ROLES, labels, strict=True)}
