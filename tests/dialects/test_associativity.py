import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from reducer.dialects.associativity import order_dependent
from reducer.engine.compiling.data import Data
from tests.programs import load

X = np.zeros(4, "f4")


def program(function):
    return load(jax.jit(function).lower(X).as_text())


def reduced_by(body):
    return lambda x: lax.reduce(x, np.float32(0), body, (0,))


def test_what_jax_writes_has_one_answer():
    def usual(x):
        picks = x.argsort()
        return x.sum(), x.argmax(), lax.cummax(x), x.at[picks].set(1), x.at[picks].mul(x)

    assert not order_dependent(program(usual).graph)


@pytest.mark.parametrize(
    "body", [lambda a, b: b, lax.sub, lambda a, b: a + a, lambda a, b: -(a * a)]
)
def test_a_reducer_must_combine_both_of_its_arguments(body):
    assert order_dependent(program(reduced_by(body)).graph)


@pytest.mark.parametrize(
    ("compared", "is_order"), [("LT, %a, %b", True), ("LE, %a, %b", False), ("LT, %a, %a", False)]
)
def test_a_comparator_must_be_a_strict_order(compared, is_order):
    held = load(f"""func.func @main(%x: tensor<4xi32>) -> tensor<4xi32> {{
      %0 = "stablehlo.sort"(%x) ({{
      ^bb0(%a: tensor<i32>, %b: tensor<i32>):
        %c = stablehlo.compare {compared} : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.return %c : tensor<i1>
      }}) {{dimension = 0 : i64}} : (tensor<4xi32>) -> tensor<4xi32>
      return %0 : tensor<4xi32>
    }}""")
    assert bool(order_dependent(held.graph)) != is_order


def test_only_what_an_edit_has_made_counts_against_a_candidate():
    odd, data = program(reduced_by(lax.sub)), Data(lambda probe: None)
    data.begin(odd)
    assert data.has_one_answer(odd) and data.has_one_answer(program(jnp.sum))
    assert not data.has_one_answer(program(reduced_by(lax.sub)))
