import shlex

import pytest

from oracles.flags import sets_the_task
from reducer.report.flags import own_values, traces_of


@pytest.mark.parametrize(
    "words",
    [
        "--cse",
        "-O2",
        "--optlevel 1",
        "--iree-opt-level=O3",
        "--iree-llvmcpu-target-cpu=x86-64-v3",
        "--target trn1",
        "num_stages=4",
        "--xla_disable_hlo_passes=algsimp,cse",
        "'--affine-super-vectorize=virtual-vector-size=8 test-fastest-varying=1'",
        "'--pass-pipeline=builtin.module(func.func(affine-loop-tile{tile-size=8 separate=true}))'",
    ],
)
def test_the_compilers_own_words_are_not_private(words):
    assert own_values(tuple(shlex.split(words))) == []


@pytest.mark.parametrize(
    "words",
    [
        "--api-key=7731",
        "--password hunter",
        "--licence site.lic",
        "--cache_dir=ranker/tune",
        "--xla_gpu_target_config_filename=ranker.pbtxt",
        "--target=ranker/spec",
        "'--pass-pipeline=builtin.module(load{library=ranker})'",
        "ranker",
    ],
)
def test_any_other_value_may_be(words):
    flag = tuple(shlex.split(words))
    assert own_values(flag) and not sets_the_task(flag)


def test_a_plain_word_is_traced_only_with_its_flag_or_as_a_secret():
    flags = [("--log", "debug"), ("--user=alice",), ("--spec=ranker/a.json",)]
    assert traces_of(flags) >= {"--log debug", "alice", "ranker/a.json", "a.json"}
    assert "debug" not in traces_of(flags)
