import zipfile

import pytest

from oracles import Settings, Toolchain
from oracles.recognition import Origin
from reducer.corpus import reduce_corpus
from reducer.errors import InputError, ReduceError
from reducer.inputs import as_read_by, find_sources
from reducer.inputs.trust import NeedsConsent
from reducer.options import Options
from tests.graphs import POOL


@pytest.fixture
def archive(tmp_path):
    """Only the member by which a .pt2 file is known."""
    (tmp_path / "models").mkdir()
    with zipfile.ZipFile(file := tmp_path / "models" / "model.pt2", "w") as stream:
        stream.writestr("model/archive_format", "pt2")
    return file


def test_a_named_archive_gets_a_route_which_the_user_may_override(archive, tmp_path):
    (source,) = find_sources(archive, tmp_path)
    assert (source.form, source.file) == ("fx", archive)
    options = source.options_for("iree", Options(oracle_options=["route=torch-mlir"]))
    assert Settings.of(options).own == {"route": "torch-mlir"}
    assert Settings.of(source.options_for("xla", Options())).own == {"route": "auto"}


def test_an_archive_that_was_only_found_needs_consent(archive, tmp_path):
    with zipfile.ZipFile(tmp_path / "sent.zip", "w") as stream:
        stream.write(archive, "innocent.mlir")
    for holder in (archive.parent, tmp_path / "sent.zip"):
        (source,) = find_sources(holder, tmp_path / "scratch")
        with pytest.raises(NeedsConsent, match="can run code"):
            source.options_for("iree", Options())
        with pytest.raises(NeedsConsent, match="can run code"):
            source.coming_from("iree", Origin("a flag is for it")).options_for("iree", Options())
        assert source.options_for("iree", Options(allow_commands=True)).oracle_options


def test_a_corpus_skips_an_archive_under_any_name(archive, tmp_path):
    archive.with_suffix(".mlir").write_bytes(archive.read_bytes())
    with pytest.raises(ReduceError, match=r"model\.mlir: .*can run code.*--allow-commands"):
        reduce_corpus(archive.parent, oracle="inductor", out=tmp_path / "out")


def test_a_compiler_without_a_route_is_refused(tmp_path):
    (tmp_path / "graph.fx").write_text(POOL)
    (source,) = find_sources(tmp_path / "graph.fx", tmp_path)
    with pytest.raises(InputError, match="Give --oracle iree, xla, neuronx-cc or inductor"):
        as_read_by(source, Toolchain(), Settings(), tmp_path)
