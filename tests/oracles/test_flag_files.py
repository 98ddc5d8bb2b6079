from pathlib import Path

import pytest

from oracles import Limits, Settings, create, flag_files
from oracles.flag_files import with_private_files


@pytest.fixture
def run(tmp_path):
    (tmp_path / "run").mkdir()
    return tmp_path / "run"


@pytest.mark.parametrize("oracle", ["command", "script"])
@pytest.mark.parametrize("spelling", ["--notes={}", "--notes {}", "{}"])
def test_a_run_reads_the_users_file_and_writes_its_own(write, monkeypatch, oracle, spelling):
    log, program = write("build.log", "mine\n"), write("a.mlir", "module {}")
    tool = write(
        "cc",
        '#!/bin/sh\nfor word; do :; done; cat "${word#*=}"; echo spoilt >"${word#*=}"\n',
        executable=True,
    )
    monkeypatch.chdir(log.parent)
    flags = (str(tool), "{}", *spelling.format(log.name).split())
    compiler = create(oracle, Settings(flags=flags))
    outputs = [compiler.run(program, Limits(30)).output for _ in range(2)]
    compiler.close()
    assert outputs == ["mine\n", "mine\n"] and log.read_text() == "mine\n"


def test_programs_and_folders_that_are_read_stay_in_place(write, run):
    script, other = write("tools/test.py", "pass"), write("tools/link", "#!/bin/sh")
    words = [str(script), f"--linker={other}", "--shell=/bin/sh", f"-I={script.parent}"]
    words += ["--log=/dev/stderr", "--dump-ir", str(script), "--name=/no/such/file"]
    assert with_private_files(words, run) == words


def test_what_an_option_says_it_writes_goes_to_the_run(write, run):
    folder = write("dumps/earlier.mlir", "").parent
    dump, log = with_private_files([f"--dump-to={folder}", f"--logfile={folder}/new.log"], run)
    dump, log = (Path(word.partition("=")[2]) for word in (dump, log))
    assert dump.parent == run and not any(dump.iterdir())
    assert log.parent.parent == run and log.name == "new.log"


def test_a_path_inside_a_pipeline(write, run):
    file = write("snapshot.mlir", "")
    (word,) = with_private_files([f"--pipeline=a(b{{filename={file} tag=x}})"], run)
    assert word.startswith(f"--pipeline=a(b{{filename={run}/") and word.endswith(".mlir tag=x})")


def test_a_configuration_still_finds_what_it_includes(write, run):
    write("config/base.toml", "a = 1")
    (copy,) = with_private_files([str(write("config/main.toml", 'include = "base.toml"'))], run)
    assert Path(copy).with_name("base.toml").read_text() == "a = 1"


def test_a_large_file_is_copied_once(write, run, monkeypatch):
    monkeypatch.setattr(flag_files, "OWN_COPY_BYTES", 3)
    words = [str(write("weights.bin", "12345"))]
    first, second = with_private_files(words, run), with_private_files(words, run)
    assert first == second != words and Path(first[0]).read_text() == "12345"
