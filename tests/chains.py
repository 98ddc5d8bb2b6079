"""Programs that are one op after another."""

COMMON = ("abs", "negate", "tanh", "exponential", "log")
TYPE = "tensor<4x8xbf16>"


def chain(*ops):
    """Each op as `name` or `name {attributes}`."""
    lines = [
        f"%{n + 1} = stablehlo.{op.partition(' ')[0]} %{n} {op.partition(' ')[2]} : {TYPE}"
        for n, op in enumerate(ops)
    ]
    body = "\n".join([*lines, f"return %{len(ops)} : {TYPE}"])
    return f"func.func @main(%0: {TYPE}) -> {TYPE} {{\n{body}\n}}"
