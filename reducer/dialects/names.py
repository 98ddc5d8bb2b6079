"""Spelling op names: many at once for tables, and one for people."""

from __future__ import annotations

from reducer.ir import Op


def named(prefix: str, names: str) -> frozenset[str]:
    return frozenset(f"{prefix}.{name}" for name in names.split())


def xla(names: str) -> frozenset[str]:
    """The ops that mean the same in StableHLO, MHLO and HLO."""
    return named("stablehlo", names) | named("mhlo", names) | named("hlo", names)


def stablehlo(names: str) -> frozenset[str]:
    """For those that HLO lacks, or gives another meaning."""
    return named("stablehlo", names) | named("mhlo", names)


def is_xla(op: Op) -> bool:
    return op.name.startswith(("stablehlo.", "mhlo.", "hlo."))


def is_from_jax(module: Op) -> bool:
    return (module.symbol or "").startswith(("jit_", "pmap_"))


NAMED_BY = {
    "torch.operator": ("name", "{}"),
    "llvm.call_intrinsic": ("intrin", "{}"),
    "tosa.custom": ("operator_name", "tosa.custom {}"),
    "stablehlo.composite": ("name", "{}"),
    "hlo.custom_call": ("custom_call_target", "custom-call {}"),
    **dict.fromkeys(stablehlo("custom_call"), ("call_target_name", "custom_call {}")),
}
"""Ops that stand for many, each with the attribute that says which, and how to spell that."""


def known_as(op: Op) -> str:
    """The name that people know it by: `onnx.Unique`, and not `torch.operator`."""
    key, spelling = NAMED_BY.get(op.name, ("", ""))
    if key not in op.attrs:
        return op.name
    return spelling.format(op.attrs[key].strip('"'))
