"""A model whose layers repeat, between a start and an end that do not."""

from tests.programs import load

T = "tensor<8x8xf32>"
UNARY = ["abs", "negate", "sine", "cosine", "exponential", "log", "sqrt", "rsqrt", "floor", "ceil"]


def _layer(name, source, kinds):
    """Two branches and their sum."""
    lines = []
    for branch, order in (("a", kinds), ("b", kinds[::-1])):
        value = source
        for step, kind in enumerate(order):
            lines.append(f"%{name}{branch}{step} = stablehlo.{kind} {value} : {T}")
            value = f"%{name}{branch}{step}"
    last = len(kinds) - 1
    return [*lines, f"%{name} = stablehlo.add %{name}a{last}, %{name}b{last} : {T}"]


def _layers(count):
    lines = _layer("l0", "%x", ["tanh", "sign"])
    for number in range(1, count + 1):
        lines += _layer(f"l{number}", f"%l{number - 1}", UNARY)
    return "\n".join([*lines, *_layer("end", f"%l{count}", ["logistic", "cbrt"])])


def layered(count=24):
    return load(f"func.func @main(%x: {T}) -> {T} {{\n{_layers(count)}\nreturn %end : {T}\n}}")


def looped(count=24):
    """The same as the body of a loop."""
    return load(f"""
func.func @main(%start: {T}, %n: tensor<i32>) -> {T} {{
  %0:2 = stablehlo.while(%x = %start, %i = %n) : {T}, tensor<i32>
  cond {{
    %go = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  }} do {{
    {_layers(count)}
    stablehlo.return %end, %i : {T}, tensor<i32>
  }}
  return %0#0 : {T}
}}""")


def has_path(program, *kinds):
    """Whether ops of these kinds feed one another, in this order."""
    graph, ends = program.graph, None
    for kind in kinds:
        ends = {
            op
            for op in graph.ops
            if op.name.partition(".")[2] == kind
            and (ends is None or any(graph.producer.get(each) in ends for each in op.operands))
        }
    return bool(ends)


def carrying(count=24):
    """A loop with a counter and many other values, of which only one goes through a `tanh`."""
    kinds = ["tanh" if n == count // 3 else UNARY[n % len(UNARY)] for n in range(count)]
    each, types = range(count), ", ".join([T] * count)
    starts = ", ".join(f"%v{n} = %x{n}" for n in each)
    body = "\n".join(f"%w{n} = stablehlo.{kinds[n]} %v{n} : {T}" for n in each)
    return load(f"""
func.func @main(%n: tensor<i32>, {", ".join(f"%x{n}: {T}" for n in each)}) -> ({types}) {{
  %0:{count + 1} = stablehlo.while({starts}, %i = %n) : {types}, tensor<i32>
  cond {{
    %go = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  }} do {{
    {body}
    %next = stablehlo.add %i, %i : tensor<i32>
    stablehlo.return {", ".join(f"%w{n}" for n in each)}, %next : {types}, tensor<i32>
  }}
  return {", ".join(f"%0#{n}" for n in each)} : {types}
}}""")
