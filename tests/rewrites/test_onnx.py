import numpy as np

from reducer.dialects.onnx import PREFIX
from reducer.formats import mlir
from reducer.rewrites.onnx import explicit_pads
from reducer.rewrites.rewrite import RewriteSite


def pooled(kind, x, attributes):
    """By the formulas of the specification, along one axis."""
    (width,), (stride,) = attributes["kernel_shape"], attributes["strides"]
    before, after = attributes.get("pads", (0, 0))
    rounding = np.ceil if attributes.get("ceil_mode") else np.floor
    count = int(rounding((len(x) + before + after - width) / stride)) + 1
    if mode := attributes.get("auto_pad"):
        count = -(-len(x) // stride)
        total = max((count - 1) * stride + width - len(x), 0)
        before = total // 2 if mode == "SAME_UPPER" else (total + 1) // 2
    windows = (x[max(i * stride - before, 0) : i * stride - before + width] for i in range(count))
    combine = np.max if kind == "MaxPool" else np.mean
    return [combine(window) if window.size else None for window in windows]


def rewritten_attributes(kind, length, count, attributes):
    def text(value):
        if isinstance(value, tuple):
            return f"[{', '.join(map(text, value))}]"
        return f'"{value}"' if isinstance(value, str) else f"{value} : si64"

    given, result = (f"!torch.vtensor<[1,1,{n}],f32>" for n in (length, count))
    entries = ", ".join(f"{PREFIX}{key} = {text(value)}" for key, value in attributes.items())
    program = mlir.parse(f""""builtin.module"() ({{
      %x = "test.source"() : () -> {given}
      %y = "torch.operator"(%x) <{{name = "onnx.{kind}"}}> {{{entries}}} : ({given}) -> {result}
    }}) : () -> ()""")
    ops = explicit_pads.at(program, RewriteSite(program.graph.ops[-1]))
    fields = program.codec.fields(ops[0]) if ops else {}
    return {key.removeprefix(PREFIX): value for key, value in fields.items() if PREFIX in key}


def test_explicit_pads_keep_the_windows():
    rng, changed, refused = np.random.default_rng(0), 0, 0
    for _ in range(200):
        kind, x = rng.choice(["MaxPool", "AveragePool"]), rng.uniform(size=rng.integers(4, 9))
        width, stride, pad = (int(n) for n in rng.integers([2, 1, 0], [5, 4, 2]))
        modes = [
            {"ceil_mode": 1, "pads": (pad, pad)},
            {"auto_pad": "SAME_UPPER"},
            {"auto_pad": "SAME_LOWER"},
        ]
        attributes = {"kernel_shape": (width,), "strides": (stride,), **modes[rng.integers(3)]}
        expected = pooled(kind, x, attributes)
        new = rewritten_attributes(kind, len(x), len(expected), attributes)
        if None in expected:
            refused += 1
            assert not new
        else:
            changed += 1
            assert new.keys() == {"kernel_shape", "strides", "pads"}
            assert pooled(kind, x, new) == expected
    assert changed and refused
