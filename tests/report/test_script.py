import subprocess

import pytest

from oracles import Repro
from reducer.report.script import PLAIN_PATTERN, STATUS_LINE, script_text


@pytest.fixture
def run(tmp_path):
    folder = tmp_path / "a folder"
    folder.mkdir()

    def run(repro, hang=None, match=None, tries=1):
        (folder / "repro.sh").write_text(script_text(repro, hang=hang, match=match, tries=tries))
        (folder / "program").write_text("bad")
        argv = ["sh", "a folder/repro.sh"]
        return subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, timeout=60)

    return run


def shell(code, **more):
    return Repro(("sh", "-c", code), **more)


@pytest.mark.parametrize(
    ("repro", "status"),
    [
        (shell("test -f program"), 0),
        (shell("exit 3"), 1),
        (shell("kill -TERM $$"), 1),
        (Repro(("no-such-compiler",)), 125),
        (shell("no-such-compiler"), 125),
        (shell("grep -q bad program", fails_on_zero=True), 1),
        (shell("grep -q good program", fails_on_zero=True), 0),
        (shell("no-such-compiler", fails_on_zero=True), 125),
    ],
)
def test_exit_statuses(run, repro, status):
    assert run(repro).returncode == status


def test_a_test_cannot_change_the_program(run, tmp_path):
    assert run(shell("echo spoilt >program", fails_on_zero=True)).returncode == 1
    assert (tmp_path / "a folder" / "program").read_text() == "bad"


def test_words_reach_the_compiler_as_they_are(run):
    words = ["a b", "$(echo no)", "`echo no`", "it's", '"', "*", "two\n  lines", "{shows}", ""]
    repro = Repro(("sh", "-c", 'printf "%s|" "$FLAGS" "$@"', "sh", *words), {"FLAGS": "$x 'y'"})
    assert run(repro, tries=2).stdout == "|".join(["$x 'y'", *words, ""]) * 2


def test_hangs(run):
    assert run(Repro(("sleep", "600")), hang=0.1).returncode == 1
    assert run(shell("exit 1"), hang=600).returncode == 0


@pytest.mark.parametrize(
    ("pattern", "by_grep"),
    [
        (r"^error: .* isn't f32\.$", True),
        ("-x|isn't", True),
        (r"op \d+", False),
        (r"(?s)first.*error", False),
        ("f32.+?", False),
    ],
)
def test_match_decides_whatever_the_status(run, pattern, by_grep):
    assert bool(PLAIN_PATTERN.fullmatch(pattern)) == by_grep
    shown = run(shell("""echo first; echo "error: op 12 isn't f32." >&2"""), match=pattern)
    assert shown.returncode == 1 and "op 12" in shown.stdout
    assert run(shell("echo another; exit 1"), match=pattern).returncode == 0


def test_a_flaky_bug_is_tried_until_it_shows(run):
    third_run_fails = shell('echo >>runs; test "$(wc -l <runs)" -ne 3')
    shown = run(third_run_fails, tries=5)
    assert (shown.returncode, STATUS_LINE.findall(shown.stderr)) == (1, ["0", "0", "1"])
    assert run(third_run_fails, tries=5).returncode == 0
