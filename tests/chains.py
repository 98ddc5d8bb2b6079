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


def of(program, kind):
    return [op for op in program.graph.ops if op.name == f"stablehlo.{kind}"]


def takes_an_argument(program, kind):
    return any(op.operands[0] not in program.graph.producer for op in of(program, kind))


def feeds(program, first, second):
    producers = (program.graph.producer.get(op.operands[0]) for op in of(program, second))
    return any(op in of(program, first) for op in producers)
