import sys

import jax.numpy as jnp
import numpy as np
import pytest

from oracles.protocol import JaxRoute
from oracles.standalone import arrays
from reducer.frameworks.jax import script as scripts
from reducer.frameworks.jax.code import Inexpressible
from reducer.frameworks.jax.script import ReproScript
from reducer.frameworks.jax.writer import translate
from tests.programs import load

ROUTE = JaxRoute(sys.executable, runs=True)


def doubling(size, element="bf16", times=1):
    kind = f"tensor<{size}x{element}>"
    steps = "\n".join(f"%x{i + 1} = stablehlo.add %x{i}, %x{i} : {kind}" for i in range(times))
    text = f"""func.func @main(%unused: {kind}, %x0: {kind}) -> ({kind}, {kind}) {{
      {steps}
      return %x{times}, %x0 : {kind}, {kind}
    }}"""
    return translate(load(text), 1, (1,), 48)


def run(function, saved, right, folder):
    script = ReproScript(function, scripts.values(function, saved, from_file=True), ROUTE)
    arrays.save(folder / "inputs.npz", saved)
    text = script.short_text(scripts.comparing(function, None, right))
    exec(text, names := {"__file__": str(folder / "jax_repro.py")})
    return script, names


def test_few_results_are_checked_against_the_reference(tmp_path):
    x = np.array([1, 2], jnp.bfloat16)
    script, _ = run(doubling(2), {1: x}, [x + x, x], tmp_path)
    assert not script.reads_inputs
    with pytest.raises(AssertionError):
        run(doubling(2), {1: x}, [x + x, -x], tmp_path)


def test_many_values_are_read_from_the_file_and_checked_without_jit(tmp_path):
    x = np.arange(99).astype(jnp.bfloat16)
    script, names = run(doubling(99), {1: x}, [x + x, x], tmp_path)
    assert script.reads_inputs
    assert np.array_equal(names["args"][0], x) and np.array_equal(names["expected"][0], x + x)


def test_flags_stay_text():
    flag = "--xla_a=\"'); raise SystemExit #"
    text = ReproScript(doubling(2), [], JaxRoute(sys.executable, (flag,))).text([])
    line = next(line for line in text.splitlines() if line.startswith("os.environ"))
    exec(line.replace("os.environ", "environ"), names := {"environ": {}})
    assert names["environ"] == {"XLA_FLAGS": f"{flag} "}


def test_a_long_script_is_refused():
    with pytest.raises(Inexpressible, match="lines"):
        ReproScript(doubling(2, times=40), [], ROUTE).short_text([])
