"""Every candidate of a Triton kernel is a legal kernel. Triton's own bindings verify."""

import contextlib
import random
from pathlib import Path

import pytest

import oracles
from reducer.dialects.shapes import Guessing, ShapeSystem
from reducer.dialects.structure import counts
from reducer.engine.search.order import is_smaller
from reducer.formats.loading import MLIR
from reducer.passes import conversions, operands, reuse, scalars
from reducer.passes.cutting.cut import cut
from reducer.passes.cutting.liveness import CutMode
from tests.programs import as_file, extents, first, kinds, results

pytest.importorskip("triton")
SOURCE = Path(__file__).with_name("programs") / "kernel.ttir"


@pytest.fixture(scope="module")
def toolchain():
    with contextlib.closing(oracles.create("triton", oracles.Settings())) as oracle:
        yield oracle.toolchain


@pytest.fixture(scope="module")
def kernel(toolchain, tmp_path_factory):
    return MLIR.load(SOURCE, "mlir", toolchain, tmp_path_factory.mktemp("kernel"))[0]


@pytest.fixture
def legal(toolchain):
    def check(program):
        with as_file(program) as file:
            toolchain.verify(file)
        (body,) = program.graph.entries[0].blocks
        assert not body.yielded
        assert not any(value.type.shaped for value in body.arguments)
        return program

    return check


@pytest.mark.parametrize("seed", range(8))
def test_any_cut_is_a_kernel(kernel, legal, seed):
    draw = random.Random(seed)
    gone = [op for op in kernel.graph.ops if counts(op) and draw.random() < 0.4]
    legal(cut(kernel, gone, CutMode(constants=seed % 2 == 1)))


def test_a_store_keeps_alive_what_lost_its_users(kernel, legal):
    candidate = legal(cut(kernel, [first(kernel, "exp2")]))
    users = candidate.graph.users[first(candidate, "dot").results[0]]
    assert [op.name for op in users] == ["tt.store"]
    assert is_smaller(candidate, kernel)
    assert "dot" not in kinds(shorter := legal(cut(candidate, [first(candidate, "dot")])))
    assert is_smaller(shorter, candidate)


def test_a_new_pointer_keeps_its_range(kernel, legal):
    candidate = legal(cut(kernel, [first(kernel, "addptr")]))
    assert "tt.pointer_range" in candidate.graph.base(first(candidate, "load").operands[0]).attrs


def test_extents_stay_powers_of_two_and_a_dot_keeps_its_tile(kernel, legal):
    without_dot = cut(kernel, [first(kernel, "dot")])
    assert extents(legal(ShapeSystem(kernel, Guessing.NEVER).capped(2))) == {1, 16}
    assert extents(legal(ShapeSystem(without_dot, Guessing.NEVER).capped(5))) == {1, 4}


def test_masks_and_conversions_can_go(kernel, legal):
    bare, masked = map(legal, results(operands.drop_optional_operands, kernel))
    assert [len(first(each, "load").operands) for each in (bare, masked)] == [1, 2]
    loads_only = cut(bare, [first(bare, "addptr")])
    (wide,) = map(legal, results(conversions.drop_conversions, loads_only))
    assert first(wide, "load").results[0] is first(wide, "dot").operands[0]


def test_tensors_can_become_scalars(kernel, legal):
    (candidate,) = map(legal, results(scalars.scalarize_kernels, kernel))
    assert extents(candidate) == set()
    assert {"load", "for", "exp2", "store"} <= set(kinds(candidate))


def test_a_value_gives_way_to_another_of_its_type(kernel, legal):
    found = [legal(each) for each in results(reuse.reuse_values, kernel)]
    assert any("dot" in kinds(each) and "load" not in kinds(each) for each in found)


def test_one_op_stands_in_for_all_arguments_of_a_type(kernel, legal):
    alone = cut(kernel, [op for op in first(kernel, "for").blocks[0].ops if op.name != "tt.dot"])
    found = [legal(each) for each in results(reuse.share_stand_ins, alone)]
    assert found
    for each in found:
        assert "dot" in kinds(each)
        assert kinds(each).count("splat") < kinds(alone).count("splat")
