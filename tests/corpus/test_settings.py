from __future__ import annotations

from pathlib import Path

import pytest

from reducer import Options, ReduceError
from reducer.corpus import reduce_corpus
from reducer.corpus.settings import CorpusSettings
from reducer.inputs.trust import NeedsConsent
from tests.corpus.standin_compiler import fill, program

EXAMPLES = Path(__file__).parents[2] / "examples" / "corpus"


def settled(folder: Path, root: Path | None = None, oracle=None, allow=False, **given):
    settings = CorpusSettings(root or folder, oracle, Options(allow_commands=allow, **given))
    name = settings.named_oracle(folder) or "xla"
    return name, settings.options_for(folder, name)


def test_the_nearer_file_wins_and_the_command_line_over_both(corpus):
    files = {
        "reduce.toml": 'oracle = "xla"\ndevices = 2\ntimeout = 9\nflags = ["--xla_a=1"]',
        "inner/reduce.toml": 'devices = 4\nhang = 5\nplatform = "cuda"',
    }
    fill(corpus, files)
    _, options = settled(corpus / "inner", corpus, devices=8, flags=("--xla_b=2",))
    assert options == Options(devices=8, hang=5, platform="cuda", flags=("--xla_a=1", "--xla_b=2"))


def test_another_oracle_inherits_only_the_limits(corpus):
    files = {
        "reduce.toml": 'oracle = "xla"\ndevices = 2\ntimeout = 9\nflags = ["--xla_a=1"]',
        "inner/reduce.toml": 'oracle = "iree"',
    }
    fill(corpus, files)
    assert settled(corpus / "inner", corpus) == ("iree", Options(timeout=9))
    assert settled(corpus, oracle="iree") == ("iree", Options(timeout=9))


def test_paths_start_from_the_file(corpus):
    toml = 'oracle = "script"\nflags = ["./test.sh", "{}"]\ntoolchain = "env"'
    fill(corpus, {"reduce.toml": toml, "test.sh": ""})
    _, options = settled(corpus, allow=True)
    assert (Path(options.flags[0]), Path(options.toolchain)) == (corpus / "test.sh", corpus / "env")


@pytest.mark.parametrize(
    "toml",
    [
        'oracle = "command"\nflags = ["cc", "{}"]',
        'oracle = "script"',
        'oracle = "some-plugin"',
        'toolchain = "env"',
        'compiler = "cc"',
        'reference = "env"',
        'inputs = "../secret.npz"',
        'opt-tool = "my-opt"',
        'oracle-options = ["linker=cc"]',
        'gpu-target = "../secret"',
        'compare = "iree-llvmcpu-embedded-linker-path=ld"',
        'flags = ["--iree-hal-preprocess-executables-with=cc"]',
        'flags = ["--iree-load-plugin", "x=libx.so"]',
        'flags = ["-load=libx.so"]',
        'flags = ["--iree-preprocessing-pass-pipeline=builtin.module(some-pass{command=cc})"]',
        'flags = ["@more"]',
        'flags = ["--flagfile=more"]',
        'flags = ["--xla_a=1 --xla_gpu_cuda_data_dir=cuda"]',
        'flags = ["--anything=beside.txt"]',
    ],
)
def test_only_the_command_line_enables_a_program(corpus, toml):
    fill(corpus, {"reduce.toml": toml, "beside.txt": ""})
    with pytest.raises(NeedsConsent, match="--allow-commands"):
        settled(corpus)
    assert isinstance(settled(corpus, allow=True)[1], Options)


def test_naming_the_oracle_does_not_enable_the_files_command(corpus):
    fill(corpus, {"reduce.toml": 'flags = ["theirs", "{}"]\ntoolchain = "env"'})
    with pytest.raises(NeedsConsent, match="theirs"):
        settled(corpus, oracle="command", toolchain="/mine")
    _, options = settled(corpus, oracle="command", toolchain="/mine", flags=("mine", "{}"))
    assert (options.flags, options.toolchain) == (("mine", "{}"), "/mine")


def test_a_command_that_is_not_enabled_never_runs(corpus, out, standin, executor):
    toml = f'oracle = "command"\nflags = ["{standin.release().program}", "{{}}"]'
    fill(corpus, {"reduce.toml": toml, "a.hlo": program("abs")})
    with pytest.raises(ReduceError, match="--allow-commands"):
        reduce_corpus(corpus, out=out)
    assert not standin.calls
    assert (
        reduce_corpus(corpus, out=out, options=Options(allow_commands=True)).cases[0].status
        == "passes"
    )


def test_the_examples_need_no_trust_but_for_their_one_command():
    refused = []
    for file in EXAMPLES.glob("*/reduce.toml"):
        try:
            settled(file.parent, EXAMPLES)
        except NeedsConsent:
            refused.append(file.parent.name)
    assert refused == ["mlir-int-range-reproducer"]


@pytest.mark.parametrize(
    ("toml", "complaint"),
    [
        ("allow-commands = true", "`allow-commands` is no setting"),
        ("jobs = 2", "`jobs` is no setting"),
        ('flags = "--a --b"', "must be a list of strings"),
        ("flags = [1]", "must be a list of strings"),
        ("devices = true", "must be a whole number"),
        ("hang = -1", "above zero"),
        ("oracle = ", "cannot be read"),
    ],
)
def test_mistakes_are_named(corpus, toml, complaint):
    fill(corpus, {"reduce.toml": toml})
    with pytest.raises(ReduceError, match=complaint):
        settled(corpus)


def test_a_bad_file_stops_only_its_own_cases(night, corpus, standin):
    standin.release()
    files = {"a.hlo": program("abs"), "bad/b.hlo": program("abs"), "bad/reduce.toml": "?"}
    fill(corpus, files | {"odd/c.hlo": program("abs"), "odd/reduce.toml": 'compiler = "cc"'})
    (corpus / "link.hlo").symlink_to("nowhere")
    assert [case.status for case in night().cases] == ["passes", "error", "error", "skipped"]


def test_a_case_is_run_on_the_inputs_beside_it(corpus):
    toml = 'run = true\nreference = "xla"\ninputs = "all.npz"'
    fill(corpus, {"reduce.toml": toml, **dict.fromkeys(("a.hlo", "a.npz", "b.hlo", "xla"), "")})
    a, b = (settled(corpus / name, corpus)[1] for name in ("a.hlo", "b.hlo"))
    assert (a.inputs, b.inputs, b.reference) == (str(corpus / "a.npz"), str(corpus / "all.npz"), "xla")  # fmt: skip
    assert settled(corpus / "a.hlo", corpus, inputs="/given.npz")[1].inputs == "/given.npz"


def test_a_link_does_not_bring_inputs_from_outside(corpus, tmp_path):
    fill(corpus, {"reduce.toml": "run = true", "a.hlo": "", "../secret.npz": ""})
    (corpus / "a.npz").symlink_to(tmp_path / "secret.npz")
    with pytest.raises(NeedsConsent, match="outside the corpus"):
        settled(corpus / "a.hlo", corpus)


def test_a_command_for_a_device_needs_consent_and_is_found_from_any_folder(corpus):
    fill(corpus, {"reduce.toml": 'oracle = "xla"\nrun-with = "sh run.sh {}"', "run.sh": ""})
    with pytest.raises(NeedsConsent, match="run-with"):
        settled(corpus)
    assert settled(corpus, allow=True)[1].run_with == f"sh {corpus / 'run.sh'} '{{}}'"
