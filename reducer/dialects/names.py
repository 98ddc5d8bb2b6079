"""Spelling many op names at once."""

from __future__ import annotations


def named(prefix: str, names: str) -> frozenset[str]:
    return frozenset(f"{prefix}.{name}" for name in names.split())


def xla(names: str) -> frozenset[str]:
    """The ops that mean the same in StableHLO, MHLO and HLO."""
    return named("stablehlo", names) | named("mhlo", names) | named("hlo", names)


def stablehlo(names: str) -> frozenset[str]:
    """For those that HLO lacks, or gives another meaning."""
    return named("stablehlo", names) | named("mhlo", names)
