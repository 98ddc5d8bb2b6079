import os

import pytest

from reducer import ReduceError
from reducer.cluster.transfer import PackedFile, pack_folder, unpack
from tests.corpus.standin_compiler import fill


def test_files_keep_their_order_in_time_and_links_become_files(tmp_path):
    sent = fill(tmp_path / "sent", {"b": "first", "inner/a": "second"})
    os.utime(sent / "b", ns=(0, 1_700_000_000_001_000_000))
    os.utime(sent / "inner/a", ns=(0, 1_700_000_000_002_000_000))
    (sent / "link").symlink_to(sent / "b")
    unpack(pack_folder(sent), came := tmp_path / "came")
    assert (came / "b").stat().st_mtime < (came / "inner/a").stat().st_mtime
    assert (came / "link").read_text() == "first" and not (came / "link").is_symlink()


def test_a_file_stays_in_its_folder(tmp_path):
    with pytest.raises(ReduceError, match="outside"):
        unpack((PackedFile("../beside", b""),), tmp_path / "folder")
    assert not (tmp_path / "beside").exists()
