"""Outcomes that were stored under version 2 of the rules."""

from dataclasses import replace

import pytest

from oracles import Outcome, Signature
from oracles.signatures import was_stored_as
from oracles.signatures.stored import reread

STORED = Signature("check", 'differ: "reduce-window" <type> vs "add" <type>', place="a.cc:1")
TODAY = replace(STORED, message='differ: "<name>" <type> vs "add" <type>')


def test_bare_names_are_masked_without_the_output():
    outcome = reread(Outcome("failed", STORED, (STORED,)), 2, is_whole=False)
    assert (outcome.signature, outcome.others) == (TODAY, (TODAY,))
    assert was_stored_as(TODAY, STORED)


def test_what_an_oracle_read_in_its_own_way_is_kept():
    signature = Signature("diagnostic", "BIR error: Memset", "NLA001", detail="custom_call")
    outcome = Outcome("failed", signature, output="[NLA001] === BIR error ===")
    assert reread(outcome, 2) == outcome


@pytest.mark.parametrize(
    ("signature", "output"),
    [
        (Signature("diagnostic", code="TEN404", frames=("DotTransform.rethrow_exception",)), ""),
        (Signature("diagnostic", "Unspecified", "BIR322"), "[NCC_IBIR322] Unspecified"),
        (Signature("diagnostic", "[Errno N] Broken pipe"), "[Errno 32] Broken pipe"),
        (Signature("diagnostic", "out of bounds", "BIR243"), 'Source Kernel "a.b"'),
    ],
)
def test_what_is_now_read_otherwise_is_compiled_again(signature, output):
    assert reread(Outcome("failed", signature, output=output), 2) is None


def test_version_1_needs_the_whole_output():
    outcome = Outcome("failed", Signature("diagnostic", "no"), output="a.mlir:1:1: error: no")
    assert reread(outcome, 1) == outcome and reread(outcome, 1, is_whole=False) is None
