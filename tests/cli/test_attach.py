import json
import re
from dataclasses import asdict
from urllib.parse import parse_qsl, urlsplit

import pytest

from oracles import Signature
from oracles.compilers import iree, xla
from reducer import Result
from reducer.cli.github import Destination
from reducer.output.posted import posted_urls
from tests.cli.workbench import invoke

REPORT = "# `a title`\n\n$(touch ran) [bold]text\n"
STANDIN_GH = """#!/bin/sh
if [ "$2" = list ]; then
  printf '%s\\n' "$@" >>"$0.searches"
  echo "${GH_FINDS:-[]}"
  exit
fi
printf '%s\\n' "$@" >"$0.arguments"
/bin/cat >"$0.body"
[ -z "$GH_FAILS" ] || { echo "$GH_FAILS" >&2; exit 1; }
[ "$2" = create ] && echo https://github.com/o/r/issues/8 && exit
echo https://github.com/o/r/issues/7#issuecomment-1
"""


def save(folder, **fields):
    result = Result("reduced", "reduced.mlir", Signature("signal"), 9, 1, **fields)
    (folder / "result.json").write_text(json.dumps(result.to_json()))


@pytest.fixture
def folder(tmp_path):
    save(tmp_path, bundle=["report.md", "repro.zip"], private=["the name secret"])
    (tmp_path / "report.md").write_text(REPORT)
    return tmp_path


@pytest.fixture(autouse=True)
def gh(tmp_path, monkeypatch):
    """The only program on PATH, so that no real one can run."""
    fake = tmp_path / "bin" / "gh"
    fake.parent.mkdir()
    fake.write_text(STANDIN_GH)
    fake.chmod(0o755)
    monkeypatch.setenv("PATH", str(fake.parent))
    return fake


@pytest.mark.parametrize(("options", "answer"), [(["--yes"], None), ([], "y\n")])
def test_it_shows_the_report_and_posts_it(folder, gh, options, answer):
    run = invoke("attach", folder, "o/r#7", *options, input=answer)
    assert run.exit_code == 0 and REPORT in run.stdout
    assert gh.with_suffix(".body").read_text() == REPORT
    arguments = gh.with_suffix(".arguments").read_text().split()
    assert arguments == ["issue", "comment", "7", "--repo", "github.com/o/r", "--body-file", "-"]
    for words in ("issuecomment-1", str(folder / "repro.zip"), "the name secret"):
        assert words in run.stderr


@pytest.mark.parametrize(
    ("options", "answer", "status"),
    [([], "n\n", 1), ([], "\n", 1), (["--dry-run", "--yes"], None, 0)],
)
def test_it_posts_nothing_unasked(folder, gh, options, answer, status):
    run = invoke("attach", folder, "o/r#7", *options, input=answer)
    assert run.exit_code == status and REPORT in run.stdout and "Nothing was posted" in run.stderr
    assert not gh.with_suffix(".body").exists()


def test_it_posts_nothing_without_an_answer(folder, gh):
    assert invoke("attach", folder, "o/r#7", input="").exit_code != 0
    assert not gh.with_suffix(".body").exists()


def test_without_gh_it_says_what_to_paste(folder, gh):
    gh.unlink()
    run = invoke("attach", folder, "o/r#7", "--yes")
    assert run.exit_code == 2
    assert (
        f"Paste {folder / 'report.md'} into a comment at https://github.com/o/r/issues/7"
        in run.stderr
    )


def test_an_error_of_gh_is_passed_on(folder, monkeypatch):
    monkeypatch.setenv("GH_FAILS", "HTTP 401")
    run = invoke("attach", folder, "o/r#7", "--yes")
    assert run.exit_code == 2 and "HTTP 401" in run.stderr and "gh auth status" in run.stderr


def test_folders_with_nothing_to_post(folder, gh):
    def refusal(place):
        run = invoke("attach", place, "o/r#7", "--yes")
        assert run.exit_code == 2 and not gh.with_suffix(".body").exists()
        return run.stderr

    assert "output folder" in refusal(gh.parent)
    (folder / "report.md").write_text("x" * 70_000)
    assert "Shorten" in refusal(folder)
    (folder / "report.md").unlink()
    assert "report.md" in refusal(folder)
    save(folder)
    assert "--resume" in refusal(folder)


@pytest.mark.parametrize(
    ("text", "host"),
    [
        ("iree-org/iree#12", "github.com"),
        ("https://github.com/iree-org/iree/issues/12#issuecomment-5", "github.com"),
        ("https://git.example.com/iree-org/iree/pull/12/files", "git.example.com"),
    ],
)
def test_ways_to_name_an_issue(text, host):
    assert Destination.parse(text) == Destination("iree-org/iree", "12", host)


@pytest.mark.parametrize("text", ["12", "o/r/x", "o/r#0", "o/r#1 x", "https://github.com/o"])
def test_what_names_no_issue(folder, text):
    run = invoke("attach", folder, text)
    assert run.exit_code == 2 and "OWNER/REPO#N" in run.stderr


@pytest.mark.parametrize(
    "text", ["o/r.js", "https://github.com/o/r.js.git", "https://github.com/o/r.js/issues/new"]
)
def test_ways_to_name_a_repository(text):
    assert Destination.parse(text) == Destination("o/r.js")


def test_a_new_issue_is_made_after_the_duplicates_are_shown(folder, gh, monkeypatch):
    searches = [["a title"], ["touch", "text"], ["a word that the user took out"]]
    save(folder, bundle=["report.md"], sharing={"searches": searches}, doubts=["It is weak."])
    earlier = {"number": 3, "title": "[b]Same\x1b[2J", "state": "CLOSED", "url": "https://x/3"}
    monkeypatch.setenv("GH_FINDS", json.dumps([earlier]).replace("\\", "\\\\"))
    run = invoke("attach", folder, "o/r", input="y\ny\n")
    before = run.stderr.partition("Post it all the same?")[0]
    assert run.exit_code == 0 and before.count("#3 (closed) [b]Same\n") == 1
    assert "NOT CONFIRMED" in before and "It is weak." in before
    asked = re.findall(r"--search\n(.*)", gh.with_suffix(".searches").read_text())
    assert asked == ['"a title"', '"touch" "text"']
    arguments = gh.with_suffix(".arguments").read_text().splitlines()
    assert arguments[:6] == ["issue", "create", "--title", "a title", "--repo", "github.com/o/r"]
    assert gh.with_suffix(".body").read_text() == "$(touch ran) [bold]text\n"
    assert posted_urls(folder) == ["https://github.com/o/r/issues/8"]
    again = invoke("attach", folder, "o/r", input="n\n")
    assert (
        again.exit_code == 1 and "Already posted: https://github.com/o/r/issues/8" in again.stderr
    )
    assert len(posted_urls(folder)) == 1


def test_a_failed_search_is_not_taken_for_no_duplicates(folder, monkeypatch):
    monkeypatch.setenv("GH_FINDS", "<html>")
    run = invoke("attach", folder, "o/r", input="y\nn\n")
    assert "look for a duplicate yourself" in run.stderr and "No duplicate" not in run.stderr
    assert run.exit_code == 1


def test_a_new_issue_needs_a_title(folder, gh):
    (folder / "report.md").write_text("It fails.")
    run = invoke("attach", folder, "o/r", "--yes")
    assert run.exit_code == 2 and "no title" in run.stderr and not gh.with_suffix(".body").exists()


def test_a_damaged_record_of_posts_counts_as_none(folder):
    (folder / "posted.json").write_text('{"posts": [1]}')
    assert posted_urls(folder) == []


def links(folder, repository):
    run = invoke("attach", folder, repository)
    assert run.exit_code == 0 and "nothing was posted" in run.stderr
    found = re.findall(r"^  (https://\S+)$", run.stderr, re.M)
    return [dict(parse_qsl(urlsplit(link).query)) for link in found], run.stderr


def test_without_gh_a_new_issue_gets_links(folder, gh):
    gh.unlink()
    assert links(folder, "o/r")[0] == [
        {"q": 'repo:o/r "title"', "type": "issues"},
        {"title": "a title", "body": "$(touch ran) [bold]text\n"},
    ]
    (folder / "report.md").write_text(REPORT + "x" * 9_000)
    (_, form), said = links(folder, "o/r")
    assert form == {"title": "a title"} and "open the form, paste" in said


def test_the_link_fills_in_the_fields_of_the_form(folder, gh):
    gh.unlink()
    save(folder, bundle=["report.md"], sharing={"tracker": asdict(iree.TRACKER)})
    report = "# t\n\n### What happened?\n\nA & b\n\n### Version information\n\n3.0\n"
    (folder / "report.md").write_text(report)
    assert links(folder, "iree-org/iree")[0][1] == {
        "title": "t",
        "template": "bug_report.yml",
        "what-happened": "A & b",
        "version": "3.0",
    }
    assert "template" not in links(folder, "someone/fork")[0][1]


@pytest.mark.parametrize(("options", "answer"), [([], "n\n"), (["--dry-run", "--yes"], None)])
def test_not_even_a_search_is_sent_unasked(folder, gh, options, answer):
    invoke("attach", folder, "o/r", *options, input=answer)
    assert list(gh.parent.iterdir()) == [gh]


def test_xlas_bugs_are_sought_in_both_trackers_and_its_link_names_the_form(folder, gh):
    save(folder, bundle=["report.md"], sharing={"tracker": asdict(xla.TRACKER)})
    invoke("attach", folder, "openxla/xla", "--yes")
    searched = re.findall(r"--repo\n(.*)", gh.with_suffix(".searches").read_text())
    assert searched == ["github.com/openxla/xla", "github.com/jax-ml/jax"]
    gh.unlink()
    (search, form), said = links(folder, "jax-ml/jax")
    assert search["q"].startswith("repo:jax-ml/jax repo:openxla/xla ")
    assert form == {"title": "a title", "template": "bug-report.yml"} and "paste" in said
