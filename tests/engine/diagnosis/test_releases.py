"""`reducer.diagnose` with releases of a stand-in compiler, each a folder that says how it acts."""

import copy

import pytest

import oracles
import reducer
from oracles import Oracle, Outcome, SetupError, Signature
from oracles.diagnosis import Diagnoser, Packages, releases
from reducer import Options, ReduceError

MODEL = """func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %0 = stablehlo.tanh %x : tensor<f32>
  %1 = stablehlo.cosine %0 : tensor<f32>
  return %1 : tensor<f32>
}"""


class Published(Diagnoser):
    packages = Packages({"standin": ()})


class Standin(Oracle):
    """Its toolchain's name is its version, then a letter: b has the bug, . has not, o fails
    otherwise, w fails only on the whole input, f does not know a flag, and u reads no syntax."""

    name = "standin"

    def __init__(self, settings):
        self.version, self.kind = settings.toolchain.name.split("-")

    def run(self, file, limits):
        text = file.read_text()
        if self.kind == "f":
            return Outcome("setup", advice="Unknown flag.")
        if self.kind == "u":
            return Outcome("failed", Signature("diagnostic", f"unexpected {text[0]}"))
        if {"b": "cosine", "o": "cosine", "w": "tanh"}.get(self.kind, "\0") not in text:
            return Outcome("passed")
        place = f"pass.cc:{self.version[2:]}"
        return Outcome("failed", Signature("check", f"bug {self.kind}", place=place))

    def with_flags(self, flags):
        return copy.copy(self)

    def versions(self):
        return {"standin": self.version}

    def diagnoser(self):
        return Published()


@pytest.fixture
def history(tmp_path, monkeypatch):
    """Takes a letter for each release, B for the user's; x cannot be installed."""
    monkeypatch.setitem(oracles.registry.BUILT_IN, "standin", "")
    monkeypatch.setattr(oracles.registry, "_factory", lambda name: Standin)
    monkeypatch.chdir(tmp_path)

    def reduced(letters, is_listing_whole=True):
        folders = {f"1.{n}": tmp_path / f"1.{n}-{kind.lower()}" for n, kind in enumerate(letters)}
        for folder in folders.values():
            folder.mkdir()

        def installed(release, *_):
            if folders[release.version].name.endswith("x"):
                raise SetupError("No wheel.")
            return folders[release.version]

        line = [releases.Release("standin", version) for version in folders]
        monkeypatch.setattr(
            releases, "published", lambda *_: releases.Listing(line, is_listing_whole)
        )
        monkeypatch.setattr(releases, "installed", installed)
        options = Options(toolchain=folders[f"1.{letters.index('B')}"], jobs=1)
        reducer.reduce(MODEL, "standin", out="out", options=options)

    return reduced


@pytest.mark.parametrize(
    ("letters", "note"),
    [
        (".........bbbBbbb........", "Broke in 1.9, fixed in 1.16. Upgrade to 1.16: the whole input passes there."),
        ("..Bbb", "Broke in 1.2, still in 1.4, the newest release. Go back to 1.1: the whole input passes there."),
        ("bbbB", "Already in 1.0, still in 1.3, the newest release."),
        (".ufB.x", "Broke after 1.0, by 1.3, fixed in 1.4. Upgrade to 1.4: the whole input passes there."),
        ("Bow", "Fixed by 1.2. But in 1.2 the whole input fails in another way (bug w)."),
        ("fBo", "No other release gave a verdict. No verdict on 1.2. The result fails in another way (bug o)."),
    ],
)  # fmt: skip
def test_all_releases_are_bisected(history, letters, note):
    history(letters)
    found = reducer.diagnose("out", releases="all").diagnosis
    assert found["releases_note"] == note
    verdicts = {"b": "same bug", ".": "passes", "w": "passes", "o": "other failure"}
    for each in found["releases"]:
        assert each["verdict"] == verdicts.get(letters[int(each["version"][2:])].lower(), "cannot tell")  # fmt: skip
    assert len(found["releases"]) <= 12


def test_no_release_is_called_the_newest_after_a_failed_request(history):
    history(".Bb", is_listing_whole=False)
    note = reducer.diagnose("out", releases="all").diagnosis["releases_note"]
    assert note.startswith("Broke after 1.0, by 1.1, still in 1.2. ")
    assert "newest" not in note and "request to the package index failed" in note


def test_what_another_build_found_is_not_kept(history):
    history("Bb")
    assert reducer.Result.load("out").diagnosis["cause"] == "confirmed"
    found = reducer.diagnose("out", options=Options(toolchain="1.1-b", diagnose=False))
    assert (found.versions, found.diagnosis["cause"]) == ({"standin": "1.1"}, "unconfirmed")
    assert "another build (standin 1.0)" in found.diagnosis["explanation"]
    assert "workarounds" not in found.diagnosis


def test_the_users_own_environments_are_tried_without_a_download(history, monkeypatch):
    history("..B.")
    monkeypatch.delattr(releases, "published")
    found = reducer.diagnose("out", toolchains=["1.3-.", "1.0-."]).diagnosis
    assert [each["version"] for each in found["releases"]] == ["1.0", "1.2", "1.3"]
    assert found["releases_note"].startswith("Broke after 1.0, by 1.2, fixed by 1.3.")


def test_a_release_that_is_not_published_is_refused(history):
    history(".B")
    with pytest.raises(ReduceError, match=r"7\.7 is not published.*1\.0, 1\.1"):
        reducer.diagnose("out", releases="1.0,7.7")
