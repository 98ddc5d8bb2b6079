import pytest
import typer

from reducer.cli.quantities import count, duration, parse_duration, parse_size


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90", 90),
        ("90s", 90),
        (".5", 0.5),
        ("20m", 1200),
        ("20min", 1200),
        ("1h30m", 5400),
        ("1.5h", 5400),
        ("1d", 86400),
    ],
)
def test_times(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "m", "-1", "nan", "inf", "20 minutes", "5ms"])
def test_what_is_no_time(text):
    with pytest.raises(typer.BadParameter, match="20m"):
        parse_duration(text)


@pytest.mark.parametrize(
    ("text", "size"), [("8G", 8 << 30), ("512MiB", 512 << 20), ("1.5gb", 3 << 29), ("100B", 100)]
)
def test_sizes(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["", "8", "G", "-1G", "8X"])
def test_what_is_no_size(text):
    with pytest.raises(typer.BadParameter, match="8G"):
        parse_size(text)


def test_reading_forms():
    assert [duration(s) for s in (0.24, 9.96, 59.6, 3725)] == ["0.2s", "10s", "1m00s", "1h02m"]
    assert (count(1, "op"), count(5730, "op")) == ("1 op", "5,730 ops")
