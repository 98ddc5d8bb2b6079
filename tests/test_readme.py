"""Runs the commands that the README shows, on real compilers, from a wheel outside the checkout."""

import os
import re
import subprocess
import sys
from importlib.metadata import distribution

import pytest

from tests.programs import REPOSITORY

README = (REPOSITORY / "README.md").read_text()
FENCE = re.compile(r"```(\w+)\n(.*?)```", re.S)
LINK = re.compile(r"\]\((?!http)([^)#]+)")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An environment that holds our wheel, and borrows only its dependencies from this one."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder, REPOSITORY],
        check=True,
        capture_output=True,
    )
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    pip = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        folder / "venv/bin/python",
        "install",
        "--no-deps",
        "--no-index",
    ]
    subprocess.run([*pip, *folder.glob("*.whl")], check=True, capture_output=True)
    (packages,) = folder.glob("venv/lib/*/site-packages")
    # A folder that a .pth file names is not searched for .pth files, so the checkout stays unseen.
    (packages / "borrowed.pth").write_text(str(distribution("jax").locate_file("")))
    return folder / "venv"


@pytest.mark.slow
@pytest.mark.long
def test_the_run_that_it_shows(installed, tmp_path):
    (tmp_path / "examples").symlink_to(REPOSITORY / "examples")
    path = os.pathsep.join(
        [str(installed / "bin"), os.path.dirname(sys.executable), os.environ["PATH"]]
    )
    env = {**os.environ, "PATH": path, "PYTHONPATH": ""}
    where = subprocess.check_output(
        ["python", "-c", "import reducer; print(reducer.__file__)"],
        cwd=tmp_path,
        env=env,
        text=True,
    )
    assert where.startswith(str(installed))
    section = README.partition("## From a dying script")[2]
    (_, command), (_, summary), (_, script) = FENCE.findall(section)[:3]

    def run(line):
        ran = subprocess.run(
            ["sh", "-ec", line], cwd=tmp_path, env=env, capture_output=True, text=True, timeout=600
        )
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    printed = run(command)
    assert [line for line in summary.splitlines() if line.removesuffix("...") not in printed] == []
    assert (tmp_path / "train.reduced/jax_repro.py").read_text().endswith(script)
    workaround = re.search("XLA_FLAGS=.*", summary)[0]
    assert "loss" in run(f"{workaround} python examples/train.py")


def test_every_link_leads_somewhere():
    pages = [REPOSITORY / "README.md", *(REPOSITORY / "docs").glob("*.md")]
    links = [page.parent / target for page in pages for target in LINK.findall(page.read_text())]
    assert len(links) > 10
    assert [link for link in links if not link.exists()] == []


def test_the_readme_links_every_page():
    pages = {f"docs/{page.name}" for page in (REPOSITORY / "docs").glob("*.md")}
    assert pages - set(LINK.findall(README)) == set()
