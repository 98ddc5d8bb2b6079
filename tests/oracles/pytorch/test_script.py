import ast

import numpy as np
import pytest

from oracles.errors import SetupError
from oracles.pytorch.oracle import inductor_config
from oracles.pytorch.routes import ROUTES, settled_options
from oracles.pytorch.script import TorchScript
from oracles.standalone import torch_text
from tests.graphs import POOL, TAGGER

BY_NAME = {route.name: route for route in ROUTES}


def script(name, text=POOL, options=None, **more):
    route = BY_NAME[name]
    options = settled_options(route, options or {})
    return TorchScript(torch_text.parse(text), route, options, route.oracles[0], **more)


def test_a_compile_through_turbine():
    flags = ["--iree-hal-target-backends=llvm-cpu", "--iree-opt-level=O2"]
    assert (
        script("turbine", options={"decompose": "yes"}, flags=flags).text()
        == """\
import iree.compiler
import torch
from iree.turbine import aot


class Model(torch.nn.Module):
    def forward(self, x0):
        v1 = torch.ops.aten.avg_pool2d.default(x0, [3, 3], [2, 2], [1, 1], True)
        return v1


model, args = Model(), (torch.randn([1, 1, 2, 2]),)
module = aot.export(model, args=args).mlir_module
flags = ["--iree-opt-level=O2"]
iree.compiler.compile_str(str(module), target_backends=["llvm-cpu"], extra_args=flags)
"""
    )


@pytest.mark.parametrize("name", BY_NAME)
def test_each_route_compares_a_wrong_result_with_eager_in_a_few_lines(name):
    values = [np.array([[[[0.1, np.inf], [2, 3]]]], np.float32)]
    text = script(name, values=values, tolerance=1e-5).text()
    ast.parse(text)
    assert len(text.splitlines()) <= 30
    assert "[[[[0.1, torch.inf], [2.0, 3.0]]]]" in text
    assert "want = model(*args)" in text
    assert text.splitlines()[-1].startswith("np.testing.assert_allclose(got")


@pytest.mark.parametrize("name", BY_NAME)
def test_no_script_holds_a_stored_weight_or_a_location(name):
    text = script(name, TAGGER).text()
    ast.parse(text)
    assert "self.w6 = torch.nn.Parameter(torch.randn([100, 16]))" in text
    assert "train.py" not in text


def test_a_library_is_imported_only_while_one_of_its_ops_is_left():
    options, custom = {"imports": "vision.ops"}, POOL.replace("aten.", "vision.")
    assert "import vision.ops" in script("turbine", custom, options).text()
    assert "vision" not in script("turbine", POOL, options).text()


def test_a_failure_of_the_lowering_needs_no_compiler():
    assert "iree" not in script("torch-mlir", only_lowers=True).text()


def test_large_arguments_stay_in_their_file():
    large = script("torch.compile", values=[np.arange(100.0).reshape(1, 1, 10, 10)], tolerance=1)
    assert large.reads_inputs
    assert 'np.load("inputs.npz")' in large.text()


def test_torch_xla_is_kept_from_looking_for_a_tpu_before_it_is_imported():
    text = script("torch_xla").text()
    assert text.index("TPU_SKIP_MDS_QUERY") < text.index("import torch_xla")


def test_an_option_of_another_route_is_refused():
    with pytest.raises(SetupError, match="output=tosa is not for turbine"):
        settled_options(BY_NAME["turbine"], {"output": "tosa"})


def test_inductors_flags_are_its_settings():
    assert inductor_config(["--cpp.simdlen=1", "--cpp.cxx=g++"]) == {
        "cpp.simdlen": 1,
        "cpp.cxx": "g++",
    }
    with pytest.raises(SetupError, match="--name=value"):
        inductor_config(["max_autotune"])
