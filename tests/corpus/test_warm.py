from __future__ import annotations

import contextlib
import sys
from pathlib import Path

import pytest

from reducer import Options
from reducer.corpus.cases import CaseFinder
from reducer.corpus.settings import CorpusSettings
from reducer.corpus.warm import WarmOracles
from tests.corpus.standin_compiler import fill, program


@pytest.mark.slow
def test_cases_share_a_toolchain_but_not_what_was_read_from_an_input(corpus, out):
    fill(corpus, {"a.hlo": program("abs").replace("_module", "_module, num_partitions=4")})
    settings = CorpusSettings(corpus, "xla", Options(toolchain=Path(sys.prefix)))
    (case,) = CaseFinder(settings).cases(without=out)
    with contextlib.closing(WarmOracles()) as warm:
        with warm.lend(case.recipe.compiler, case.recipe.compiler.settings) as first:
            first.prepare(case.path, "hlo")
        with warm.lend(case.recipe.compiler, case.recipe.compiler.settings) as second:
            assert second.toolchain is first.toolchain
            assert [each.describe()["devices"] for each in (first, second)] == [4, 1]
