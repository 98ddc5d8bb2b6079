import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from reducer.rewrites.indices import clamped_indices, clamped_starts

LENGTH, SIZE = 200, 3
TABLE = np.arange(LENGTH)


@pytest.mark.parametrize(
    ("rewrite", "last", "read"),
    [
        (clamped_starts, LENGTH - SIZE, lambda i: lax.dynamic_slice(TABLE, [i], [SIZE])),
        (clamped_indices, LENGTH - 1, lambda i: jnp.asarray(TABLE).at[i].get(mode="clip")),
    ],
)
@pytest.mark.parametrize("index", [-900, -LENGTH, -1, 0, 7, LENGTH - 1, 900])
def test_the_line_for_jax_keeps_the_result_and_leaves_no_index_out_of_range(
    rewrite, last, read, index
):
    names = {"jnp": jnp, "length": LENGTH, "size": SIZE, "i": jnp.int16(index)}
    exec(rewrite.jax, names)
    assert 0 <= names["i"] <= last
    np.testing.assert_array_equal(read(names["i"]), read(jnp.int16(index)))
