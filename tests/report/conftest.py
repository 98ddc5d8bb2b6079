import dataclasses
import re
import zipfile
from pathlib import Path

import pytest

from oracles import Limits, Oracle, Outcome, Repro, Signature, process
from reducer import Result
from reducer.formats import mlir
from reducer.output.folder import OutputFolder
from reducer.report.bundle import write_bundle
from reducer.report.evidence import Evidence
from tests.cli.conftest import bench
from tests.cli.workbench import program

__all__ = ["bench"]

ERROR = "a.mlir:1:1: error: cannot lower"
SIGNATURE = Signature("diagnostic", "cannot lower")


def unzipped(folder):
    with zipfile.ZipFile(folder / "repro.zip") as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def execute(command):
    return process.run(command.argv, cwd=command.cwd, limits=Limits(60), env=command.env)


def scrubbed_program():
    return re.sub(r" loc\(.*", "", program(1, 0).replace("secret_layer", "main"))


class StandinOracle(Oracle):
    name = "standin"

    def __init__(self, code):
        self.code = code

    def repro(self, file):
        return self.code and Repro(("sh", "-c", self.code, file.name))


@pytest.fixture
def bundle(tmp_path):
    """Writes the bundle of a made-up reduction."""

    def write(code=f"echo '{ERROR}'; exit 1", files=None, evidence=None, **fields):
        folder, text = OutputFolder(tmp_path / "out"), scrubbed_program()
        result = Result("running", "reduced.mlir", SIGNATURE, 12, 1, readable="reduced.mlir")
        result = dataclasses.replace(result, **fields)
        found = Evidence(
            program=mlir.parse(text),
            original=mlir.parse(program()),
            oracle=StandinOracle(code),
            outcome=Outcome("failed", SIGNATURE, output=ERROR),
            blamed=None,
            passing=None,
            hang=None,
            match=None,
            tries=1,
            execute=execute,
            note=result.notes.append,
            search_path=(Path("/usr/bin"), Path("/bin")),
        )
        with folder.claim(resume=False, overwrite=True, source=None):
            for name, content in {"reduced.mlir": text, **(files or {})}.items():
                folder.write(name, content)
            bundle = write_bundle(dataclasses.replace(found, **(evidence or {})), result, folder)
            result.bundle, result.private = bundle.files, bundle.private
            result.title, result.sharing = bundle.title, bundle.sharing
        return result, unzipped(folder.path)

    return write
