from __future__ import annotations

import json
from dataclasses import replace

import pytest

import reducer
from oracles import Outcome, Signature
from oracles.compilers.neuron.recognition import MOST_UNFINISHED
from reducer import Options
from reducer.errors import InputError
from reducer.stages.oracle_choice import chosen_oracle
from tests.inputs.programs import MLIR, PROTO
from tests.standins.neuron_environment import install_script

FLAGS = ["--target=trn2", "--tensorizer-options= --a --b ", "-O1", "-O1"]


def failure(file: object) -> str:
    command = [
        "neuronx-cc",
        "compile",
        "--framework=XLA",
        str(file),
        "--output",
        "/w/a.neff",
        "--target",
        "inf2",
    ]
    return f"10:00: 7 ERROR ||NEURON_CC_WRAPPER||: Failed compilation with {command}: [TEN404]\n"


def test_a_cache_gives_failed_entries_first(write, find):
    for entry, marker in (("1", "model.done"), ("2", "model.log"), ("3", "model.lock")):
        folder = f"cache/neuronxcc-2.16/MODULE_{entry}+a"
        file = write(f"{folder}/model.hlo_module.pb", PROTO)
        write(f"{folder}/compile_flags.json", json.dumps(FLAGS))
        write(f"{folder}/{marker}")
    sources = find(file.parents[2])
    assert [source.file.parent.name for source in sources] == [
        "MODULE_2+a",
        "MODULE_3+a",
    ]
    assert {(source.oracle, source.flags) for source in sources} == {("neuronx-cc", tuple(FLAGS))}
    assert find(file) == find(file.parent) == [replace(sources[1], notes=())]
    assert sources[0].notes == ("These Neuron entries are not compiled again: 1 compiled.",)


def test_an_old_entry_takes_its_target_from_the_log(write, find):
    file = write("entry/model.hlo.pb", PROTO)
    write("entry/compile_flags.json", '"--model-type transformer --cache_dir=/c -O1"')
    write("entry/model.log", failure("/gone/model.pb"))
    assert find(file.parent)[0].flags == ("--target", "inf2", "--model-type", "transformer", "-O1")


def test_a_work_folder_prefers_exact_flags(write, find):
    file = write("work/uuid/model.MODULE_1+a.hlo_module.pb", PROTO)
    write("work/uuid/compile_flags.MODULE_1+a.json", json.dumps(FLAGS))
    record = write(
        "work/uuid/command.txt",
        f"neuronx-cc compile {file.name} --target=trn2 --tensorizer-options= --a",
    )
    assert find(file.parents[1])[0].flags == find(record)[0].flags == tuple(FLAGS)


@pytest.mark.parametrize(
    ("name", "program", "record"),
    [
        ("model/graph.hlo", PROTO, "command.txt"),
        ("graph.hlo", PROTO, "log-neuron-cc.txt"),
        ("module.mlir", MLIR, "compiler.txt"),
        ("hlo_module.pb", PROTO, "log-neuron-cc.txt"),
    ],
    ids=range(4),
)
def test_plain_names_count_beside_a_command(write, find, name, program, record):
    file = write(name, program)
    assert find(file)[0].oracle == "xla"
    folder = write(
        record, f"neuronx-cc compile {file.name} --target trn1n --output graph.neff"
    ).parent
    [source] = find(folder)
    assert (source.file, source.oracle, source.flags) == (file, "neuronx-cc", ("--target", "trn1n"))
    assert "plain words" in source.notes[0]


def test_a_traced_model_is_a_folder_with_weights(write, find):
    file = write("work/model/graph.hlo", PROTO)
    write("work/model/weights/w0.npy", "1")
    record = write("work/command.txt", "neuronx-cc compile model --framework XLA --target trn2")
    log = write("work/trace.log", "neuronx-cc compile /gone/model --framework XLA --target trn2")
    for path in (record.parent, file.parent, file, record, log):
        [source] = find(path)
        assert (source.file, source.flags[-1]) == (file, "trn2")
        assert "inlines the weights" in source.notes[0]


def test_recovered_flags_hold_the_environments_already(write, find, tmp_path, monkeypatch):
    monkeypatch.setenv("NEURON_CC_FLAGS", "--today")
    file = write("entry/model.hlo_module.pb", PROTO)
    options = Options(toolchain=install_script(tmp_path, "exit 1"), flags=["-O2"])
    assert chosen_oracle(None, find(file)[0], options, [])[0].flags == ("--today", "-O2")
    write("entry/compile_flags.json", '["--then"]')
    assert chosen_oracle(None, find(file)[0], options, [])[0].flags == ("--then", "-O2")


def test_unreadable_flags_are_said(write, find):
    file = write("model.hlo_module.pb", PROTO)
    write("compile_flags.json", '["--target')
    [source] = find(file.parent)
    assert (
        source.flags == ()
        and "not a JSON list" in source.notes[0]
        and "no record" in source.notes[1]
    )


def test_a_log_leads_to_the_module_that_failed(write, find):
    good, bad = write("w/good.pb", PROTO), write("w/bad.pb", PROTO)
    log = f"Call compiler with cmd: neuronx-cc compile {good}\nCall compiler with cmd: neuronx-cc compile {bad}\n"
    [source] = find(write("logs/train.log", (log + failure(bad)).encode("utf-16")))
    assert (source.file, source.oracle) == (bad, "neuronx-cc")
    assert source.flags == ("--framework=XLA", "--target", "inf2")


def test_a_log_that_travelled_with_its_files(write, find):
    file = write("uuid/a.pb", PROTO)
    assert find(write("train.log", failure("/elsewhere/uuid/a.pb")))[0].file == file


def test_a_log_leads_to_a_cached_failure(write, find):
    file = write("MODULE_1+a/model.hlo_module.pb", PROTO)
    log = write(
        "train.log",
        f"Got a cached failed neff at {file.parent}/model.neff. Will skip compilation\n",
    )
    assert find(log)[0].file == file


def test_a_log_without_its_module_says_what_is_missing(write, find):
    with pytest.raises(InputError, match=r"train\.log: .*/gone/a\.pb, which is not here"):
        find(write("train.log", failure("/gone/a.pb")))


def test_a_report_with_the_program_and_the_command(write, find):
    [source] = find(write("issue.md", f"```\n{failure('/gone/a.pb')}```\n```\n{MLIR}```\n"))
    assert (source.form, source.oracle, source.flags[-1]) == ("mlir", "neuronx-cc", "inf2")


RELEASE = "cache/neuronxcc-2.14.1.0+abc"
ENDINGS = {
    "bug": "2026-01-01T00:00:00Z [NLA001]  Unhandled exception with message: no room for t.1",
    "pipe": "Process Process-1:1:\nBrokenPipeError: [Errno 32] Broken pipe",
    "killed": "2026-01-01T00:00:00Z [F137] neuronx-cc was forcibly killed",
}


def old_entry(write, ending, number=0):
    """As caches of 2024 have it: no model.done, and a NEFF even where the compile failed."""
    folder = f"{RELEASE}/MODULE_{ending}+{number}"
    write(f"{folder}/compile_flags.txt", "--model-type=cnn-training --cache_dir=/c")
    if ending in ENDINGS:
        write(f"{folder}/model.log", failure("/gone/a.pb").replace("[TEN404]", ENDINGS[ending]))
    if ending != "unfinished":
        write(f"{folder}/model.neff", "ERROR" if ending in ENDINGS else "a real one")
    return write(f"{folder}/model.hlo_module.pb", PROTO).parent


def test_flags_as_plain_words_give_way_to_the_exact_command(write, find):
    assert find(old_entry(write, "compiled"))[0].flags == ("--model-type=cnn-training",)
    assert find(old_entry(write, "bug"))[0].flags == ("--framework=XLA", "--target", "inf2")


def test_a_survey_goes_by_what_each_entry_records(write, find):
    for ending in ("bug", "killed", "compiled", "pipe"):
        cache = old_entry(write, ending).parents[1]
    for number in range(MOST_UNFINISHED + 2):
        old_entry(write, "unfinished", number)
    sources = find(cache)
    endings = [source.file.parent.name[7:].partition("+")[0] for source in sources]
    assert endings == ["bug", "killed", *["unfinished"] * MOST_UNFINISHED]
    assert "2 older and unfinished, 1 with only a broken pipe, 1 compiled" in sources[0].notes[-1]


def test_a_cache_without_a_bug_costs_one_compile_at_most(write, find):
    for number in range(2):
        cache = old_entry(write, "compiled", number).parents[1]
    with pytest.raises(InputError, match=r"cache: all 2 of its Neuron entries compiled"):
        find(cache)
    for number in range(2):
        old_entry(write, "pipe", number)
    assert ["pipe" in source.label for source in find(cache)] == [True]


def test_another_error_or_release_than_the_recorded_one_is_said(write, find):
    [source] = find(old_entry(write, "bug"))
    same = Signature("diagnostic", "Unhandled exception with message: no room for <name>", "NLA001")
    then = {"neuronx-cc": "2.14.1.0+abc"}
    assert source.unlike_its_past(Outcome("failed", replace(same, stage="Alloc")), then) == []
    [note] = source.unlike_its_past(Outcome("failed", replace(same, message="other")), then)
    assert "model.log records" in note and "no room" in note and "may not be yours" in note
    release, error = source.unlike_its_past(Outcome("passed"), {"neuronx-cc": "2.26.0"})
    assert "2.14.1.0+abc, and this is 2.26.0" in release and "NLA001" in error


def test_a_scripts_log_records_the_error_too(write, find):
    log = write("train.log", failure(write("w/a.pb", PROTO)))
    assert (find(log)[0].past.place, find(log)[0].past.error.code) == (str(log), "TEN404")


def test_a_jobs_replay_line_is_not_the_command(write, find):
    file = write("work/hlo_module.pb", PROTO)
    write(
        "work/log-neuron-cc.txt",
        "INFO 1 [root]: /v/bin/neuronx-cc compile /tmp/model --target trn2 --verbose=35\n"
        "INFO 2 [job.Link.0]: Replay this job by calling: /v/bin/neuronx-cc compile --pipeline Link\n",
    )
    assert find(file.parent)[0].flags == ("--target", "trn2", "--verbose=35")


@pytest.mark.parametrize(
    ("name", "flags", "line"),
    [
        ("model/graph.hlo", [], 'compiler_args=["--optlevel=1"]'),
        ("module.pb", [], "NEURON_CC_FLAGS=--optlevel=1"),
        ("model/graph.hlo", ["neuronx-cc", "compile", "{}"], ""),
    ],
)
def test_a_workaround_is_spelt_as_the_user_compiles(write, find, tmp_path, name, flags, line):
    file = write(f"work/{name}", PROTO)
    write("work/command.txt", f"neuronx-cc compile {name.partition('/')[0]} --target trn1")
    options = Options(toolchain=install_script(tmp_path, "exit 1"), flags=flags)
    oracle = chosen_oracle(None, find(file)[0], options, [])[0]
    assert oracle.diagnoser().spelt(["--verbose=35", "--optlevel=1"]) == line


def test_neurons_custom_calls_pick_the_oracle_and_say_where_kernels_may_lie(write, find):
    file = write("away/a.mlir", MLIR + "// @AwsNeuronCustomNativeKernel")
    [source] = find(file)
    assert (source.oracle, source.settings) == (
        "neuronx-cc",
        {"oracle_options": (f"kernels={file.parent}",)},
    )


def test_where_no_entry_fails_again_each_says_what_it_recorded(write, tmp_path):
    for number in range(2):
        entry = old_entry(write, "bug", number)
        (entry / "model.hlo_module.pb").write_text(MLIR)  # One that can be read.
    sdk = install_script(tmp_path / "sdk", "echo NeuronX Compiler version 2.26; echo > out.neff")
    with pytest.raises(reducer.DoesNotFail, match=r"(?s)None of the 2.*this is 2\.26.*NLA001"):
        reducer.check(entry.parent, options=Options(toolchain=sdk))
