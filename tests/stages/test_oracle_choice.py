import pytest

import oracles
from reducer import Options
from reducer.inputs import find_sources
from reducer.stages.oracle_choice import chosen_oracle
from tests.inputs.programs import MLIR


@pytest.fixture
def choose(tmp_path, monkeypatch):
    """The oracle's name and settings for `reduce m.txt -- LINE`. The program is JAX's."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(oracles, "create", lambda name, settings: (name, settings))
    (tmp_path / "m.txt").write_text(f"```\n{MLIR}```\n")
    [source] = find_sources(tmp_path / "m.txt", tmp_path / "scratch")
    return lambda line, name=None: chosen_oracle(name, source, Options(flags=line.split()), [])[0]


@pytest.mark.parametrize(
    ("line", "oracle", "flags"),
    [
        ("", "xla", ""),
        ("iree-compile ./m.txt --a -o m.vmfb", "iree", "{} --a -o m.vmfb"),
        ("--a --iree-b=1", "iree", "--a --iree-b=1"),
        ("XLA_FLAGS=--xla_a=1", "xla", "XLA_FLAGS=--xla_a=1"),
        ("neuronx-cc compile --target trn2 m.txt --o=/a", "neuronx-cc", "--target trn2 --o=/a"),
        ("neuronx-cc compile gone.pb -O1", "neuronx-cc", "-O1"),
        ("mlir-opt --cse m.txt -o m.txt", "command", "mlir-opt --cse {} -o m.txt"),
        ("A=1 cc m.txt", "command", "env A=1 cc {}"),
        ("diff m.txt {}", "command", "diff m.txt {}"),
    ],
)
def test_what_follows_the_dashes_picks_the_oracle(choose, line, oracle, flags):
    name, settings = choose(line)
    assert (name, settings.flags, settings.compiler) == (oracle, tuple(flags.split()), None)


def test_a_compiler_that_is_named_by_its_path_is_the_one_that_runs(choose):
    for name in (None, "iree"):
        assert str(choose("build/iree-compile m.txt", name)[1].compiler) == "build/iree-compile"


def test_a_named_oracle_wins(choose):
    name, settings = choose("iree-compile m.txt", "command")
    assert (name, settings.flags) == ("command", ("iree-compile", "{}"))
