import pytest

from oracles import Outcome, Repro, Signature
from oracles.tracker import Tracker
from reducer.output.python_repro import PythonRepro
from reducer.report.findings import UNTIED
from reducer.report.issue import MOST_LINES
from tests.report.conftest import ERROR, SIGNATURE, StandinOracle

TIED = {"cause": "confirmed", "explanation": "Without these ops the whole model compiles."}
WARNING = "This may not be the bug of the original model"


def workaround(line, cures_input):
    return {"add": [], "remove": [], "line": line, "cures_input": cures_input, "note": "It ran."}


@pytest.fixture
def report(bundle):
    return lambda *args, **more: bundle(*args, **more)[1]["report.md"]


def test_a_tied_result_says_so_and_has_no_warning(report):
    text = report(diagnosis=TIED)
    assert TIED["explanation"] in text and "WARNING" not in text


@pytest.mark.parametrize("diagnosis", [{}, {"cause": "unconfirmed", "explanation": "It stays."}])
def test_any_other_result_warns_before_the_repro(report, diagnosis):
    start = report(diagnosis=diagnosis).partition("Steps to reproduce")[0]
    assert "> [!WARNING]" in start and WARNING in start
    assert diagnosis.get("explanation", "has not been checked") in start


def test_the_warning_is_not_said_twice(report):
    text = report(diagnosis={"cause": "unconfirmed", "explanation": f"{UNTIED}it stays."})
    assert f"**{WARNING}.** It stays." in text


def test_every_doubt_is_there_though_the_program_must_be_cut(report):
    doubts = [f"Doubt number {n} stands." for n in range(12)]
    text = report(diagnosis=TIED, doubts=doubts, files={"reduced.mlir": "// line\n" * 300})
    assert all(f"> - {each}" in text for each in doubts) and WARNING not in text
    assert MOST_LINES - 5 <= len(text.splitlines()) <= MOST_LINES
    assert "The whole file is in `repro.zip`" in text


def test_the_diagnosis_follows_the_error(report):
    workarounds = [workaround("CC=--useless", False), workaround("CC=--no-fold", True)]
    text = report(diagnosis={"pass": "fold", "workarounds": workarounds, "releases_note": "Fixed."})
    places = [text.index(each) for each in (ERROR, "`fold`.", "`CC=--no-fold`", "Fixed.")]
    assert places == sorted(places) and "useless" not in text


def test_it_does_not_say_that_it_compiles_without_the_only_op(report):
    assert "It compiles" not in report(matters=["without standin.bad"])
    changes = [{"change": "with i8 in place of i4", "at": ["own.py:3"]}]
    text = report(matters=["without standin.bad"], ops_after=2, diagnosis={"changes": changes})
    assert "**It compiles:**\n  - with i8 in place of i4\n\n" in text and "own.py" not in text


def test_drivers_traces_and_signatures_stay_out(bundle, monkeypatch):
    driver = f"# a long driver\necho '{ERROR}'; exit 1\n".encode()
    repro = Repro(("sh", "run.sh", "--opt"), {"CC": "--a"}, {"run.sh": driver})
    monkeypatch.setattr(StandinOracle, "repro", lambda self, file: repro)
    output = ERROR + "".join(f"\n #{n} frame{n}" for n in range(200))
    _, files = bundle(
        evidence={"outcome": Outcome("failed", SIGNATURE, output=output)},
    )
    assert "\nCC=--a sh run.sh --opt\n" in files["report.md"] and files["error.txt"] == output
    for words in ("a long driver", "frame", SIGNATURE.exact):
        assert words not in files["report.md"]


def test_a_wrong_result_shows_its_values(report):
    signature, values = Signature("mismatch", "values differ"), "expected  actual\n1.0       2.0"
    evidence = {"outcome": Outcome("failed", signature, output="MISMATCH")}
    text = report(None, signature=signature, comparison=values, evidence=evidence)
    assert "gives a wrong result." in text and f"```\n{values}\n```" in text


def test_a_form_with_two_fields_gets_two_headings(report, monkeypatch):
    monkeypatch.setattr(StandinOracle, "tracker", Tracker("cc", "The bug", "", "Machine", ""))
    headings = [line for line in report().splitlines() if line.startswith("###")]
    assert headings == ["### The bug", "### Machine"]
    assert "repro.zip" not in report().partition("### Machine")[2]


def test_a_python_repro_leads_and_takes_the_place_of_the_command(bundle):
    made = PythonRepro("jax_repro.py", "import jax\n", needs_inputs=True)
    _, files = bundle(evidence={"python": made})
    text = files["report.md"]
    assert text.index("inputs.npz") < text.index("```python\nimport jax\n") < text.index("```mlir")
    assert "```sh" not in text and files["jax_repro.py"] == made.text


def test_without_one_it_says_why_and_gives_the_command(bundle):
    _, files = bundle(evidence={"python": PythonRepro("jax_repro.py", note="JAX lacks the op.")})
    assert "JAX lacks the op." in files["report.md"] and "```sh" in files["report.md"]
    assert "jax_repro.py" not in files


def test_a_graph_is_not_shown_again_beside_its_script(report):
    evidence = {"python": PythonRepro("torch_repro.py", "import torch")}
    fields = {"evidence": evidence, "readable": "reduced.fx"}
    files = {"reduced.fx": "# torch graph 1", "lowered.mlir": "// as lowered"}
    assert "The same as IR" not in report(files=files, **fields)
    parts = [{"kind": "lowered", "file": "lowered.mlir", "flags": []}]
    text = report(files=files, parts=parts, **fields)
    assert "// as lowered" in text and "torch graph" not in text
