import pytest

from tests.cli.workbench import Workbench


@pytest.fixture
def bench(tmp_path, monkeypatch):
    workbench = Workbench(tmp_path, monkeypatch)
    yield workbench
    workbench.close()
