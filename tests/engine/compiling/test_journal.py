import json

import pytest

from oracles import Outcome, Signature
from reducer.engine.compiling.journal import Journal, Run
from reducer.errors import ReduceError

IDENTITY = {"input": "abc", "command": {"flags": ("-O3",)}}
FAILED = Run(
    Outcome(
        "failed", Signature("signal", code="SIGSEGV", frames=("f",)), output="boom", seconds=2.0
    )
)
VERSION_1 = (
    '{"version": 1, "identity": {"input": "abc", "command": {"flags": ["-O3"]}}}\n'
    '{"key": "k", "guess": false, "status": "failed", "signature": {"kind": "signal", "message": "", "code": "SIGSEGV", '
    '"stage": "", "place": "", "frames": ["f"], "weak": false}, "others": [], "output": "boom", "seconds": 2.0, '
    '"peak_memory": 0, "severity": 0.0, "advice": "", "calls": 1}\n'
)


def opened(file, identity=IDENTITY):
    journal = Journal()
    journal.attach(file, identity)
    return journal


def test_version_1_opens(tmp_path):
    (tmp_path / "j").write_text(VERSION_1)
    assert opened(tmp_path / "j").runs("k") == [FAILED]


def test_a_torn_line_is_dropped_and_the_rest_kept(tmp_path):
    (tmp_path / "j").write_text(VERSION_1 + '{"key": "k", "gue')
    opened(tmp_path / "j").record("k", Run(Outcome("passed")))
    assert opened(tmp_path / "j").runs("k") == [FAILED, Run(Outcome("passed"))]


def test_a_cancelled_run_is_counted_but_proves_nothing(tmp_path):
    opened(tmp_path / "j").record("k", Run(Outcome("cancelled"), guess=True))
    journal = opened(tmp_path / "j")
    assert (journal.calls, journal.runs("k")) == (1, [])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (VERSION_1.replace("abc", "xyz"), "the input changed"),
        (VERSION_1.replace(": 1,", ": 3,", 1), "newer release"),
        ("junk\n", "damaged"),
    ],
)
def test_a_journal_that_does_not_fit_is_refused_and_left_alone(tmp_path, content, message):
    (tmp_path / "j").write_text(content)
    with pytest.raises(ReduceError, match=message):
        opened(tmp_path / "j")
    assert (tmp_path / "j").read_text() == content


def migrated(tmp_path, message, output, **fields):
    """The runs of a candidate that version 1 stored so, after the file is opened twice."""
    header, entry = map(json.loads, VERSION_1.splitlines())
    entry |= {"signature": Signature("diagnostic", message, **fields).to_json(), "output": output}
    (tmp_path / "j").write_text(f"{json.dumps(header)}\n{json.dumps(entry)}\n")
    first, second = opened(tmp_path / "j"), opened(tmp_path / "j")
    assert first.runs("k") == second.runs("k") and second.calls == 1
    return [run.outcome.signature.exact for run in second.runs("k")]


def test_a_stored_failure_gets_todays_signature(tmp_path):
    assert migrated(tmp_path, "no room in buf22", "error: no room in buf22") == [
        "diagnostic | no room in bufN"
    ]
    assert migrated(tmp_path, "It failed", "It failed\nreason: no room", code="exit 4") == [
        "diagnostic | exit 4 | It failed | reason: no room"
    ]


def test_a_stored_failure_that_cannot_be_read_again_is_compiled_again(tmp_path):
    assert migrated(tmp_path, "no room", "error: no room\n[...]\nthe end") == []
    assert migrated(tmp_path, "from a log", "[TEN404] Internal error", code="TEN404") == []
