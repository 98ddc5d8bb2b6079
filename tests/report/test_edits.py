from reducer.report import edits
from tests.report.conftest import unzipped


def edit(out, old, new):
    report = out / "report.md"
    report.write_text(report.read_text().replace(old, new))
    return report.read_text()


def test_an_unedited_report_is_replaced(bundle, tmp_path):
    bundle()
    result, files = bundle(diagnosis={"pass": "fold"})
    assert "fold" in files["report.md"] == (tmp_path / "out/report.md").read_text()
    assert result.notes == []


def test_an_edited_report_stays_in_the_folder_and_in_the_zip(bundle, tmp_path):
    out = tmp_path / "out"
    bundle()
    edited = edit(out, "cannot lower", "it fails")
    for name in ("fold", "fuse"):
        result, files = bundle(diagnosis={"pass": name})
        assert files["report.md"] == edited == (out / "report.md").read_text()
        assert name in (out / edits.NEWER).read_text() and edits.NEWER in result.notes[0]
    (out / edits.NEWER).replace(out / "report.md")
    assert bundle(diagnosis={"pass": "fuse"})[0].notes == []


def test_the_report_of_an_earlier_release_is_known_by_its_zip(bundle, tmp_path):
    out = tmp_path / "out"
    bundle()
    (out / edits.UNEDITED).unlink()
    assert "fold" in bundle(diagnosis={"pass": "fold"})[1]["report.md"]
    (out / edits.UNEDITED).unlink()
    edited = edit(out, "fold", "a pass")
    assert edits.carry_into_zip(out)
    assert bundle(diagnosis={"pass": "fuse"})[1]["report.md"] == edited


def test_a_redaction_reaches_the_zip_and_is_told_where_it_does_not_suffice(bundle, tmp_path):
    out = tmp_path / "out"
    bundle(None)
    assert not edits.carry_into_zip(out) and edits.taken_out_in_vain(out) == []
    edited = edit(out, "lower", "[...]")
    assert edits.carry_into_zip(out) and unzipped(out)["report.md"] == edited
    assert edits.taken_out_in_vain(out) == ["what you took out of the report, in error.txt: lower"]
