import json
import subprocess
import zipfile

import pytest
from markdown_it import MarkdownIt

from oracles import Oracle, Outcome, Repro, Signature, standalone
from oracles.compilers import iree, neuron, xla
from reducer.errors import Stopped
from reducer.formats import mlir
from reducer.report.markdown import BODY_LIMIT
from tests.cli.workbench import OPT_TOOL, invoke, program
from tests.report.conftest import ERROR, SIGNATURE, StandinOracle, execute, unzipped


@pytest.mark.parametrize(
    ("tracker", "heading"),
    [
        (xla.TRACKER, "System info"),
        (iree.TRACKER, "What happened?"),
        (neuron.TRACKER, "Instance Type"),
        (Oracle.tracker, "Versions"),
    ],
)
def test_the_report_follows_the_tracker(bundle, tracker, heading, monkeypatch):
    monkeypatch.setattr(StandinOracle, "tracker", tracker)
    result, files = bundle(
        versions={"cc": "1.2"},
        diagnosis={"changes": [{"change": "in f32 instead of bf16"}]},
        flags={"needed": ["--a"], "unnecessary": ["--b"]},
        pipelines=[{"given": "p,q", "needed": "q"}],
        files={"passes.mlir": "// passing"},
        evidence={"passing": "passes.mlir"},
    )
    for words in (
        f"### {heading}",
        ERROR,
        '"standin.bad"',
        "cc 1.2",
        "from 12 ops to 1",
        "**It compiles:**\n  - in f32 instead of bf16",
        "**Passes that it needs:** `q`",
        "`passes.mlir`, the same ops",
    ):
        assert words in files["report.md"]
    assert result.notes == []
    assert result.bundle == [*files, "repro.zip"]
    assert set(files) - {"repro.json"} == {
        "reduced.mlir",
        "passes.mlir",
        "repro.sh",
        "error.txt",
        "report.md",
    }


def test_a_proto_is_quoted_as_text(bundle):
    _, files = bundle(
        reduced="reduced.pb",
        readable="reduced.hlo",
        files={"reduced.pb": b"\n\0", "reduced.hlo": "HloModule m"},
    )
    assert "HloModule m" in files["report.md"] and files["reduced.pb"] == "\n\0"


@pytest.mark.parametrize(
    ("code", "trouble"),
    [
        ("exit 0", "the bug did not show"),
        ("no-such-cc", "it could not run"),
        (
            "echo 'ModuleNotFoundError: jax'; exit 1",
            "it failed in another way (ModuleNotFoundError: jax)",
        ),
        ("kill -SEGV $$", "it failed in another way"),
    ],
)
def test_a_script_that_misses_the_bug_is_told(bundle, code, trouble):
    result, files = bundle(code)
    assert trouble in result.notes[0]
    assert "has not been seen to fail" in files["report.md"]


@pytest.mark.parametrize(
    ("code", "kind", "rule"),
    [("exec sleep 600", "hang", {"hang": 0.1}), ("echo op 12", "accepted", {"match": "op 1+2"})],
)
def test_scripts_for_hangs_and_matches_are_confirmed(bundle, code, kind, rule):
    calls = []

    def counting(command):
        finished = execute(command)
        calls.append(command.calls(finished))
        return finished

    outcome = Outcome("failed", Signature(kind))
    result, _ = bundle(code, evidence={**rule, "outcome": outcome, "execute": counting})
    assert (result.notes, calls) == ([], [1])


def test_a_stopped_run_leaves_the_earlier_bundle_whole(bundle, tmp_path):
    def stopped(command):
        raise Stopped

    _, before = bundle()
    with pytest.raises(Stopped):
        bundle("exit 1", diagnosis={"pass": "fold"}, evidence={"execute": stopped})
    assert unzipped(tmp_path / "out") == before
    assert (tmp_path / "out/repro.sh").read_text() == before["repro.sh"]


def test_an_oracle_without_a_command_gets_no_script(bundle):
    _, files = bundle(None)
    assert set(files) == {"reduced.mlir", "repro.json", "error.txt", "report.md"}
    assert "repro.sh" not in files["report.md"]


def test_huge_and_awkward_text_fits_and_stays_inside_its_fences(bundle):
    awkward = "é```\n# out\n" * 8_000
    _, files = bundle(
        diagnosis={"changes": [{"change": awkward}] * 25},
        flags={"needed": [awkward]},
        parts=[{"kind": "dispatch", "file": "dispatch.mlir", "flags": [awkward]}],
        files={"reduced.mlir": awkward, "dispatch.mlir": awkward},
        evidence={"outcome": Outcome("failed", SIGNATURE, output=awkward)},
    )
    report = files["report.md"]
    assert len(report.encode()) <= BODY_LIMIT and "The whole file is in `repro.zip`" in report
    assert sum(token.tag == "h1" for token in MarkdownIt().parse(report)) == 2
    assert files["reduced.mlir"] == awkward


def test_side_programs_and_matters_lose_what_is_private(bundle, tmp_path):
    result, files = bundle(
        diagnosis={
            "changes": [{"change": "with @secret_layer inlined"}, {"change": "without a.b"}]
        },
        parts=[
            {
                "kind": "dispatch",
                "file": "dispatch.mlir",
                "flags": [],
                "command": ["cc", f"--to={tmp_path}/d"],
            }
        ],
        files={"passes.mlir": "func @secret_layer", "dispatch.mlir": f'loc("{tmp_path}/a.mlir")'},
        evidence={"passing": "passes.mlir"},
    )
    assert "passes.mlir" not in files and "passes.mlir holds names" in result.notes[0]
    assert files["dispatch.mlir"] == 'loc("a.mlir")'
    assert "cc --to=d" in files["report.md"] and "without `a.b`" in files["report.md"]
    assert "secret" not in files["report.md"] and result.private == []


def test_a_path_that_had_to_stay_is_told(bundle, tmp_path):
    result, _ = bundle(files={"reduced.mlir": f'loc("{tmp_path}/out/a.py")'})
    assert f"{tmp_path}/out in reduced.mlir" in result.private


def assert_reproduces(bench, *notes):
    assert [note for note in bench.result()["notes"] if "repro.sh" in note] == list(notes)
    with zipfile.ZipFile(bench.out / "repro.zip") as archive:
        archive.extractall(bench.scratch)
    assert subprocess.run(["sh", bench.scratch / "repro.sh"], capture_output=True).returncode == 1
    everything = "".join(f"{name}{text}" for name, text in unzipped(bench.out).items())
    for private in (str(bench.folder.parent), "net.mlir", "secret", "someone"):
        assert private not in everything


def test_what_a_compiler_says_of_this_machine_is_not_shared(bench, monkeypatch):
    monkeypatch.setenv("LOGNAME", "someone")
    monkeypatch.setenv("STANDIN_SAYS", f"someone compiles {{}} from {bench.input}")
    bench.reduce()
    assert "user compiles reduced.mlir from reduced.mlir" in (bench.out / "error.txt").read_text()
    assert_reproduces(bench)


def test_a_flaky_crash(bench):
    bench.reduce(flags=["--flaky"])
    assert "% of runs" in (bench.out / "report.md").read_text()
    assert_reproduces(bench)


def test_a_script_for_c_vise(bench):
    test = bench.folder / "repro.sh"
    test.write_text(f"#!/bin/sh\n{bench.compiler} net.mlir 2>&1 | grep -q 'cannot lower'\n")
    test.chmod(0o755)
    assert (
        invoke(
            "net.mlir", "--oracle", "script", "--opt-tool", OPT_TOOL, "--", "./repro.sh"
        ).exit_code
        == 0
    )
    note = f"repro.sh names these, which repro.zip lacks: {bench.compiler}"
    assert_reproduces(bench, note)


def test_a_removed_text_that_the_error_quotes_is_told(bundle):
    original = mlir.parse(program().replace('"(%0) :', '"(%0) {label = "zebrafinch"} :'))
    outcome = Outcome("failed", SIGNATURE, output=f'{ERROR} "zebrafinch"')
    result, _ = bundle(evidence={"original": original, "outcome": outcome})
    assert 'the text "zebrafinch" in error.txt' in result.private


def test_a_word_of_our_own_driver_is_not_taken_for_the_users(bundle, monkeypatch):
    driver = (standalone.FOLDER / "xla_driver.py").read_bytes()
    repro = Repro(("sh", "-c", f"echo '{ERROR}'; exit 1"), files={"repro.py": driver})
    monkeypatch.setattr(StandinOracle, "repro", lambda self, file: repro)
    original = mlir.parse(program().replace('"(%0) :', '"(%0) {label = "append"} :'))
    result, files = bundle(evidence={"original": original})
    assert '"append"' in files["repro.py"]
    assert not [each for each in result.private if "repro.py" in each]


def test_the_settings_are_shared_without_paths(bundle, tmp_path):
    settings = {"flags": [f"--to={tmp_path}/dump"], "devices": 2, "gpu": None}
    oracle = StandinOracle(None)
    oracle.flags = settings["flags"]
    evidence = {"match": "cannot", "oracle": oracle}
    _, files = bundle(oracle="cc", settings=settings, evidence=evidence)
    assert json.loads(files["repro.json"]) == {
        "oracle": "cc",
        "reduced": "reduced.mlir",
        "settings": {"flags": ["--to=dump"], "devices": 2, "match": "cannot"},
    }


def test_the_script_is_offered_only_where_it_can_run(bundle, tmp_path, monkeypatch):
    (tmp_path / "env" / "bin").mkdir(parents=True)
    (tmp_path / "env" / "bin" / "cc").touch(0o755)
    (plugin := tmp_path / "plugin.so").touch(0o755)
    files = {"test.sh": f"#!/bin/sh\necho '{ERROR}'; exit 1".encode()}

    def path(*words):
        repro = Repro(("sh", "test.sh", *words), files=files)
        monkeypatch.setattr(StandinOracle, "repro", lambda self, file: repro)
        return bundle(evidence={"toolchains": (tmp_path / "env",)})[0].sharing["path"]

    assert [each for each in path() if "env" in each] == [str(tmp_path / "env" / "bin")]
    assert path(f"--load={plugin}") is None
