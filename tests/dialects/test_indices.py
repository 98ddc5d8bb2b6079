import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from reducer.dialects.indices import IndexRange, index_range
from reducer.engine.compiling.data import seeded_indices
from reducer.passes.probes import entry_block
from tests.programs import load

TABLE, IDS = np.zeros((100, 8), "f4"), np.zeros(32, "i4")


def program(function):
    return load(jax.jit(function, keep_unused=True).lower(TABLE, IDS).as_text())


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda t, i: t[i], IndexRange(100)),
        (lambda t, i: jnp.take(t, i.reshape(4, 8), 0), IndexRange(100)),
        (lambda t, i: (t[i], t[:, i]), IndexRange(8)),
        (lambda t, i: t.at[i].add(1, unique_indices=True), IndexRange(100, is_unique=True)),
        (lambda t, i: lax.dynamic_slice_in_dim(t, i[0], 10), IndexRange(91)),
        (lambda t, i: lax.scan(lambda c, j: (c + t[j], None), t[0], i), IndexRange(100)),
        (lambda t, i: (t[i], t[:, i * 2]), None),
        (lambda t, i: lax.fori_loop(0, i[0], lambda _, x: x * x, t), None),
    ],
)
def test_the_range_of_an_argument_is_the_least_of_its_uses(function, expected):
    held = program(function)
    assert index_range(held, entry_block(held).arguments[1]) == expected


def test_seeded_indices_span_their_range_and_keep_its_promises():
    held = program(lambda t, i: t.at[i].set(1, unique_indices=True, indices_are_sorted=True))
    ((position, numbers),) = seeded_indices(held).items()
    assert (position, numbers.dtype, (np.diff(numbers) > 0).all()) == (1, np.int32, True)
    assert numbers.min() < 20 and 80 < numbers.max() < 100
