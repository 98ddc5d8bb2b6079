"""Whenever a run is stopped, and however it goes on, no bundle holds what the bug does not need."""

import io
import os
import random
import threading
import zipfile
from dataclasses import dataclass, replace

import numpy as np
import pytest

import reducer
from oracles import Oracle, Outcome, Repro, Signature
from oracles.flags import bundle_paths
from reducer import Options, Progress
from reducer.errors import Interrupted

MARKS = (b"madeup", b"7731", b"7.731")
FLAGS = ("--api-key=madeup-key", "--licence", "madeup_keys/site.lic", "--fuse")
MODEL = """
module @madeup_model {
  func.func @main(%x: tensor<4xf32> {jax.arg_info = "madeup_tokens"}) -> tensor<4xf32> {
    %w = stablehlo.constant dense<[7731.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
    %0 = call @madeup_layer(%x) : (tensor<4xf32>) -> tensor<4xf32> loc("/madeup/net.py":1:1)
    %1 = stablehlo.atan2 %0, %w : tensor<4xf32> loc("/madeup/net.py":2:1)
    return %1 : tensor<4xf32>
  }
  func.func private @madeup_layer(%x: tensor<4xf32>) -> tensor<4xf32> {
    %0 = stablehlo.tanh %x : tensor<4xf32> loc("/madeup/layers.py":3:1)
    return %0 : tensor<4xf32>
  }
}"""
STAGES = ("baseline", "narrow", "scrub", "final check", "flags", "report")
"""The first words of the steps at which a run is stopped."""


@dataclass
class StandinCompiler(Oracle):
    """It runs a program, and crashes on `atan2` beside a constant. It echoes all that it is given."""

    flags: tuple = FLAGS
    name, runs, can_run = "stand-in", True, True

    def run(self, file, limits):
        text = file.read_text()
        if not ("atan2" in text and "constant" in text):
            return Outcome("passed", seconds=0.01)
        (values,) = list(np.load(file.with_name("inputs.npz")).values())[:1] or [""]
        output = f"error: planted\n{file} {' '.join(self.flags)} {values}\n{text}"
        return Outcome("failed", Signature("diagnostic", "planted"), output=output, seconds=0.01)

    def describe(self):
        return {"flags": list(self.flags), "run": True}

    def with_flags(self, flags):
        return replace(self, flags=tuple(flags))

    def repro(self, file):
        words, files = bundle_paths(self.flags, os.getcwd())
        files["inputs.npz"] = file.with_name("inputs.npz").read_bytes()
        code = 'grep -q atan2 "$0" && echo "error: planted" && exit 1'
        return Repro(("sh", "-c", code, file.name, *words), files=files)


def stopping_at(stage):
    stop = threading.Event()

    def on_event(event):
        if stage and isinstance(event, Progress) and event.pass_name.startswith(stage):
            stop.set()

    return {"stop": stop, "on_event": on_event}


def marked(out):
    """The shared files that hold a mark."""
    if not (out / "repro.zip").exists():
        return []
    with zipfile.ZipFile(out / "repro.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    files["inputs.npz"] = repr(dict(np.load(io.BytesIO(files["inputs.npz"])))).encode()
    files["the folder's report"] = (out / "report.md").read_bytes()
    return [
        name for name, content in files.items() if any(m in name.encode() + content for m in MARKS)
    ]


@pytest.mark.parametrize("seed", range(len(STAGES)))
def test_no_mark_is_ever_shared(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, out, choose = tmp_path / "madeup_net.mlir", tmp_path / "out", random.Random(seed).choice
    model.write_text(MODEL)
    (tmp_path / "madeup_keys").mkdir()
    (tmp_path / "madeup_keys/site.lic").write_text("KEY=madeup")
    np.savez("madeup_batch.npz", np.float32([7731, 77310, 773100, 7731000]))
    options = Options(inputs="madeup_batch.npz", jobs=1, diagnose=choose([True, False]))

    def resume(stage):
        going_on = replace(options, resume=True)
        reducer.reduce(model, StandinCompiler(), out=out, options=going_on, **stopping_at(stage))

    def diagnose(stage):
        own = Options(jobs=1, diagnose=choose([True, False]))
        reducer.diagnose(out, StandinCompiler(), options=own, **stopping_at(stage))

    ways = [resume, diagnose]
    for go_on, stage in [
        (resume, STAGES[seed]),
        (choose(ways), choose(STAGES)),
        (ways[seed % 2], ""),
    ]:
        try:
            go_on(stage)
        except Interrupted:
            assert stage
        assert marked(out) == []
    assert (out / "repro.zip").exists() and reducer.Result.load(out).private == []
