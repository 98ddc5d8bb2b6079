"""MODEL is `y = Relu(x)` on two floats, as onnx.helper writes it."""

import subprocess

import numpy as np
import pytest

import reducer
from oracles.environment import find_program
from reducer import Options, ReduceError
from tests.inputs.programs import MLIR

MODEL = bytes.fromhex(
    "08083a330a0c0a0178120179220452656c751201675a0f0a0178120a0a08080112040a020802620f0a0179120a0a08080112040a02080242040a001013"
)
FAILS = "echo 'error: no lowering' >&2; exit 1"


@pytest.fixture
def toolchain(write):
    """Stand-ins for IREE's programs, as shell scripts."""

    def toolchain(**scripts):
        for name, script in {"iree_compile": FAILS, **scripts}.items():
            path = write(f"bin/{name.replace('_', '-')}", f"#!/bin/sh\n{script}\n")
            path.chmod(0o755)
        return Options(toolchain=path.parent)

    return toolchain


def test_a_model_goes_through_the_importer(write, toolchain):
    options = toolchain(iree_import_onnx=f'cp {write("imported", MLIR)} "$3"')
    found = reducer.check(write("model.bin", MODEL), options=options)
    assert (found.oracle, found.ops) == ("iree", 1) and "the result is MLIR" in found.notes[0]


@pytest.mark.parametrize(
    ("importer", "message"),
    [
        (None, r"pip install 'iree-base-compiler\[onnx\]'"),
        ("echo \"ModuleNotFoundError: No module named 'onnx'\"; exit 1", "pip install onnx"),
        (
            "echo 'Traceback:'; echo 'onnx.checker.ValidationError: no such op'; exit 1",
            "cannot be imported: no such op",
        ),
    ],
)
def test_trouble_with_the_importer_names_the_next_step(write, toolchain, importer, message):
    options = toolchain(iree_import_onnx=importer) if importer else toolchain()
    with pytest.raises(ReduceError, match=message):
        reducer.check(write("model.onnx", MODEL), "iree", options=options)


@pytest.mark.slow
def test_the_real_importer(write):
    importer = find_program("iree-import-onnx", None)
    if not importer or subprocess.run([importer, "--help"], capture_output=True).returncode:
        pytest.skip("needs iree-base-compiler[onnx]")
    result = reducer.reduce(
        write("model.onnx", MODEL), lambda file: "onnx.Relu" in file.read_text()
    )
    assert result.reduced == "reduced.mlir" and 'torch.operator "onnx.Relu"' in result.text


@pytest.mark.slow
def test_data_behind_a_link_is_read(tmp_path):
    """As in a Hugging Face cache."""
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("iree.compiler")
    model = onnx.load_from_string(MODEL)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(2, "float32"), "w"))
    model.graph.node[0].CopyFrom(onnx.helper.make_node("Add", ["x", "w"], ["y"]))
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshot"
    for folder in (blobs, snapshot):
        folder.mkdir()
    onnx.save(model, blobs / "m.onnx", save_as_external_data=True, location="w", size_threshold=0)
    for name in ("m.onnx", "w"):
        (snapshot / name).symlink_to((blobs / name).rename(blobs / f"blob-{len(name)}"))
    found = reducer.check(snapshot / "m.onnx", lambda file: "onnx.Add" in file.read_text())
    assert "was imported" in found.notes[0]
