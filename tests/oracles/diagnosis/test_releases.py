"""The real uv, on a folder of empty wheels."""

import http.server
import subprocess
import threading
import zipfile
from functools import partial

import pytest

from oracles import SetupError
from oracles.diagnosis import Packages, releases

PACKAGES = Packages({"old-standin": (), "standin": ()}, oldest="2024")
GO_ON = threading.Event()


def wheel(folder, name, version):
    stem = f"{name.replace('-', '_')}-{version}"
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as archive:
        archive.writestr("standin.py", f"print({version!r})")
        about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        archive.writestr(f"{stem}.dist-info/METADATA", about)
        archive.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")  # fmt: skip
        archive.writestr(f"{stem}.dist-info/RECORD", "")


@pytest.fixture(autouse=True)
def index(tmp_path, monkeypatch):
    (folder := tmp_path / "wheels").mkdir()
    (tmp_path / "uv.toml").write_text(f'no-index = true\nfind-links = ["{folder}"]\n')
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return folder


def test_releases_come_in_order_across_a_change_of_name(index):
    for version in ("2023.1", "2024.1"):
        wheel(index, "old-standin", version)
    for version in ("3.9", "3.10", "3.11rc1"):
        wheel(index, "standin", version)
    found = releases.published(PACKAGES, GO_ON)
    assert [each.version for each in found.releases] == ["2024.1", "3.9", "3.10"]
    assert found.is_whole


@pytest.mark.parametrize("status", [403, 500])
def test_a_request_that_fails_is_not_the_end_of_the_list(index, tmp_path, monkeypatch, status):
    wheel(index, "standin", "3.9")
    answered = []

    class Index(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.path.endswith(".whl"):
                return super().do_GET()
            answered.append(self.path)
            self.send_response(200 if len(answered) == 1 else status)
            self.send_header("Content-Type", "text/html")
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            name = next(index.iterdir()).name
            self.wfile.write(f'<a href="/{name}">{name}</a>'.encode())

    with http.server.HTTPServer(("127.0.0.1", 0), partial(Index, directory=index)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        (tmp_path / "uv.toml").write_text("")
        monkeypatch.delenv("UV_OFFLINE")
        for name in ("UV_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://127.0.0.1:{server.server_port}/simple")
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        found = releases.published(Packages({"standin": ()}), GO_ON)
        server.shutdown()
    assert ([each.version for each in found.releases], found.is_whole) == (["3.9"], False)


def test_an_index_without_the_package_is_an_error():
    with pytest.raises(SetupError, match="No release of old-standin or standin"):
        releases.published(PACKAGES, GO_ON)


def test_an_environment_is_made_once_and_can_be_freed(index):
    wheel(index, "standin", "3.9")
    folder = releases.installed(releases.Release("standin", "3.9"), PACKAGES, GO_ON)
    argv = [folder / "bin/python", "-c", "import standin"]
    assert subprocess.check_output(argv, text=True) == "3.9\n"
    next(index.iterdir()).unlink()
    assert releases.installed(releases.Release("standin", "3.9"), PACKAGES, GO_ON) == folder
    assert releases.emptied_cache() > 0 and not folder.exists()
