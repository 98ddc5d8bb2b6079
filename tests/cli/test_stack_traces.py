import io

import pytest

from reducer.cli.stack_traces import PLACEHOLDER, TraceFolder
from tests.programs import REPOSITORY


def folded(*chunks):
    target = io.BytesIO()
    folder = TraceFolder(target)
    for chunk in chunks:
        folder.write(chunk)
    return target.getvalue()


@pytest.mark.parametrize(
    "name", ["xla-moe-bf16-allreduce", "iree-llama-pack-segv", "iree-without-symbolizer"]
)
def test_a_real_trace_becomes_one_line(name):
    output = (REPOSITORY / "tests/oracles/outputs" / f"{name}.txt").read_bytes()
    shown = folded(output)
    assert shown.count(PLACEHOLDER) == 1 and shown.count(b" 0x") <= 1  # One names a thread.
    assert shown.startswith(output.partition(b"\n")[0])


def test_other_output_is_neither_held_back_nor_changed():
    assert folded(b"step 1\r", b"\xff 50%") == b"step 1\r\xff 50%"
    frames = (b" #0 0x00007f7da2 a()\n #1 0x00", b"007f7da3 b()\n", b"saved\n")
    assert folded(*frames) == PLACEHOLDER + b"saved\n"
