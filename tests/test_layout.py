"""Rules of the source that no import check can hold. `make lint` runs these."""

import ast
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parent.parent
TREES = {
    str(file.relative_to(ROOT)): ast.parse(file.read_text())
    for package in ("reducer", "oracles")
    for file in (ROOT / package).rglob("*.py")
}
ORACLE_RUNS = {"run", "evaluate", "split", "prepare"}


def nodes(kind, outside=(), within=""):
    for name, tree in TREES.items():
        if name.startswith(within) and not name.startswith(outside):
            yield from ((name, node) for node in ast.walk(tree) if isinstance(node, kind))


def test_no_class_name_stands_for_two_things():
    files = defaultdict(set)
    for name, node in nodes(ast.ClassDef):
        files[node.name.lstrip("_")].add(name)
    assert {name: places for name, places in files.items() if len(places) > 1} == {}


def test_only_the_runner_runs_an_oracle():
    calls = [
        f"{name}:{node.lineno}"
        for name, node in nodes(ast.Attribute, "reducer/engine/compiling/", "reducer/")
        if node.attr in ORACLE_RUNS and ast.unparse(node.value).endswith("oracle")
    ]
    assert calls == []


def test_only_the_runner_starts_threads_for_a_reduction():
    starts = [
        f"{name}:{node.lineno}"
        for within in ("reducer/engine/", "reducer/stages/", "reducer/report/", "reducer/api.py")
        for name, node in nodes(ast.Call, "reducer/engine/compiling/", within)
        if ast.unparse(node.func).endswith(("Thread", "ThreadPoolExecutor"))
    ]
    assert starts == []
