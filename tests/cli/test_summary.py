import io
import re
import shlex
import subprocess
from pathlib import Path

from rich.console import Console

from oracles import Signature
from reducer import Result
from reducer.cli.summary import print_summary
from reducer.report.findings import UNSURE_BLOCKER
from tests.cli.workbench import invoke
from tests.report.test_issue import TIED, workaround


def summary(signature=None, **fields):
    signature = signature or Signature("signal", code="SIGSEGV")
    fields = {"confirmed": True, "bundle": ["report.md"], "diagnosis": TIED, **fields}
    screen = Console(file=io.StringIO(), soft_wrap=True)
    result = Result("reduced", "reduced.mlir", signature, 90, 1, **fields)
    print_summary(screen, result, Path("my out"), verbose=False)
    return screen.file.getvalue()


def test_a_tied_result_is_ready_to_post():
    shown = summary(sharing={"tracker": {"repository": "o/r"}})
    assert TIED["explanation"] in shown and "NOT CONFIRMED" not in shown
    assert "Post it: reduce attach 'my out' o/r" in shown


def test_an_unconfirmed_cause_and_every_doubt_are_marked():
    doubts = [f"Doubt {n}." for n in range(12)]
    shown = summary(diagnosis={"cause": "unconfirmed", "explanation": "It stays."}, doubts=doubts)
    assert "NOT CONFIRMED: this may not be your model's bug:\n  It stays." in shown
    assert all(each in shown for each in doubts) and "Post it" not in shown


def rewritten(ops=("stablehlo.reduce",), cures=True):
    entry = {"ops": ops, "change": "a barrier", "at": ["net.py:3: y = x.sum()"], "jax": "x = f(x)"}
    return TIED | {
        "workarounds": [workaround("CC=--no-fold", True)],
        "rewrites": [entry],
        "fixed": {"file": "fixed.mlir", "line": "", "cures_input": cures},
        "rewrite_note": "It compiles.",
    }


def test_the_narrowest_cure_leads():
    shown = summary(diagnosis=rewritten())
    order = ("With a barrier", "at net.py:3", "x = f(x)", "It compiles.", "fixed.mlir", "--no-fold")
    places = [shown.index(each) for each in order]
    assert places == sorted(places)
    for weaker in (rewritten(ops=()), rewritten(cures=False)):
        shown = summary(diagnosis=weaker)
        assert shown.index("--no-fold") < shown.index("With a barrier")


def test_what_the_user_can_do_comes_before_the_details():
    workarounds = [workaround("CC=--useless", False), workaround("CC=--no-fold", True)]
    found = {"pass": "fold", "workarounds": workarounds, "releases_note": "Fixed in 2: upgrade."}
    shown = summary(diagnosis=TIED | found, source_lines=["net.py:3"])
    order = ("\n  CC=--no-fold\n", "upgrade", "Guilty pass:\n  fold", "net.py:3", "Files:")
    places = [shown.index(each) for each in order]
    assert places == sorted(places) and "useless" not in shown


def test_a_wrong_result_shows_its_values():
    shown = summary(Signature("mismatch"), comparison="expected  actual\n1.0       2.0")
    assert "gives a wrong result" in shown and "  expected  actual\n  1.0       2.0\n" in shown


def test_the_printed_commands_work(bench):
    bench.input.write_text(bench.input.read_text().replace("good2", "worse"))
    shown = bench.reduce("--memory", "2G", "-o", "my out", flags=["--a=b c"]).stdout
    (see,), (again,) = (
        re.findall(rf"{words}: (.*)", shown) for words in ("See it fail", "Reduce it")
    )
    run = subprocess.run(see, shell=True, capture_output=True, text=True)
    assert run.returncode == 1 and "cannot lower standin.bad" in run.stdout + run.stderr
    run = invoke(*shlex.split(again)[1:])
    assert run.exit_code == 0 and "Reduced to 1 op" in run.stdout
    assert "standin.worse" in (bench.folder / "blocker-1.reduced" / "reduced.mlir").read_text()


def test_an_unconfirmed_blocker_is_marked():
    def blocker(words, **more):
        return {"file": "b.mlir", "signature": Signature("diagnostic", words).to_json(), **more}

    shown = summary(blockers=[blocker("no <type> here", confirmed=True), blocker("no gap")])
    assert "the model fails again:\n  no ... here\n" in shown
    assert re.search(r"^NOT CONFIRMED: a failure behind.*\n  no gap$", shown, re.M)


def test_no_printed_command_takes_the_folder_for_an_option():
    screen = Console(file=io.StringIO(), soft_wrap=True)
    fields = {"bundle": ["report.md"], "diagnosis": TIED, "sharing": {"path": []}}
    result = Result("budget", "reduced.mlir", Signature("hang"), 90, 1, **fields)
    print_summary(screen, result, Path("-O3.reduced"), verbose=False)
    shown = screen.file.getvalue()
    assert "sh ./-O3.reduced/repro.sh" in shown and " -O3" not in shown


def test_a_suspected_blocker_is_left_out_once_the_rewritten_model_passes():
    blocker = {"file": "blocker-1.mlir", "signature": Signature("diagnostic", "no gap").to_json()}
    fields = {"blockers": [blocker], "doubts": [UNSURE_BLOCKER]}
    assert "NOT CONFIRMED" in summary(diagnosis=rewritten(cures=False), **fields)
    shown = summary(diagnosis=rewritten(), **fields)
    assert "NOT CONFIRMED" not in shown and "Doubts" not in shown


def test_a_chain_of_callers_is_given_once():
    callers = "\n  called from net.py:20\n  called from train.py:7"
    others = "\n  called from net.py:21\n  called from train.py:7"
    shown = summary(source_lines=[f"net.py:3{callers}", f"net.py:4{callers}", f"net.py:5{others}"])
    assert "net.py:4\n    called from the same lines\n  net.py:5" in shown
    assert (shown.count("net.py:20"), shown.count("train.py:7")) == (1, 2)
