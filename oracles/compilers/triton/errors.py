"""Reads what a failed Triton compile printed."""

from __future__ import annotations

import re
from dataclasses import replace

from oracles.outcome import Outcome, Signature
from oracles.process import Finished
from oracles.signatures import bare_outcome, outcome_of
from oracles.signatures.details import essence
from oracles.standalone.triton_driver import REFUSED

PTXAS = "ptxas"
PTXAS_ERROR = re.compile(r"^ptxas\b.*?\b(?:error|fatal) +: (.*)", re.M)
REFUSAL = re.compile(rf"^{REFUSED}.*", re.M)


def read_outcome(finished: Finished) -> Outcome:
    if finished.status and (refusal := REFUSAL.search(finished.output)):
        advice = f"{refusal[0].rstrip('.')}. Check --gpu-target and what follows `--`."
        return replace(bare_outcome(finished), status="setup", advice=advice)
    outcome = outcome_of(finished)
    if outcome.signature is None:
        return outcome
    if ptxas := PTXAS_ERROR.search(outcome.output):
        signature = Signature("diagnostic", essence(ptxas[1]), stage=PTXAS)
        return replace(outcome, signature=signature, others=())
    first, others = outcome.signature, outcome.others
    if first.kind == "check" and others and first.message in others[0].message:
        # MLIR reports the error on an op, and then aborts with the same words but without the op.
        return replace(
            outcome, signature=replace(first, message=others[0].message), others=others[1:]
        )
    return outcome
