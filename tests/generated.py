"""Seeded StableHLO programs with nested regions of every scope."""

import itertools
import random

VECTOR, MATRIX, SCALAR = "tensor<4xf32>", "tensor<4x4xf32>", "tensor<f32>"
UNARY = ("negate", "tanh", "exponential", "abs", "sine", "floor")
BINARY = ("add", "multiply", "maximum", "subtract")


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = itertools.count()
        self.functions = []

    def name(self):
        return f"%v{next(self.numbers)}"

    def pick(self, scope, type):
        values = [name for name, each in scope if each == type]
        return self.random.choice(values[-4:])

    def block(self, scope, count, depth):
        scope, lines = list(scope), []
        makers = (
            [self.unary] * 3
            + [self.binary] * 3
            + [self.constant, self.broadcast, self.dot, self.reduce]
        )
        makers += [self.loop, self.case, self.call, self.sort] if depth else []
        for _ in range(count):
            line, defined = self.random.choice(makers)(scope, depth - 1)
            lines.append(line)
            scope += defined
        return "\n".join(lines), scope

    def define(self, text, type):
        name = self.name()
        return f"{name} = {text}", [(name, type)]

    def unary(self, scope, depth):
        type = self.random.choice([type for _, type in scope])
        return self.define(
            f"stablehlo.{self.random.choice(UNARY)} {self.pick(scope, type)} : {type}", type
        )

    def binary(self, scope, depth):
        type = self.random.choice([type for _, type in scope])
        operands = f"{self.pick(scope, type)}, {self.pick(scope, type)}"
        return self.define(f"stablehlo.{self.random.choice(BINARY)} {operands} : {type}", type)

    def constant(self, scope, depth):
        return self.define(
            f"stablehlo.constant dense<[1.0, 2.0, 3.0, {next(self.numbers)}.0]> : {VECTOR}", VECTOR
        )

    def broadcast(self, scope, depth):
        return self.define(
            f"stablehlo.broadcast_in_dim {self.pick(scope, VECTOR)}, dims = [1] : ({VECTOR}) -> {MATRIX}",
            MATRIX,
        )

    def dot(self, scope, depth):
        operands = f"{self.pick(scope, MATRIX)}, {self.pick(scope, VECTOR)}"
        return self.define(
            f"stablehlo.dot_general {operands}, contracting_dims = [1] x [0] : ({MATRIX}, {VECTOR}) -> {VECTOR}",
            VECTOR,
        )

    def closed(self):
        scope = [(self.name(), SCALAR), (self.name(), SCALAR)]
        lines = [f"^bb0({scope[0][0]}: {SCALAR}, {scope[1][0]}: {SCALAR}):"]
        for _ in range(self.random.randint(1, 3)):
            line, defined = self.binary(scope, 0)
            lines.append(line)
            scope += defined
        return "\n".join(lines), scope

    def reduce(self, scope, depth):
        body, inner = self.closed()
        return self.define(
            f'"stablehlo.reduce"({self.pick(scope, MATRIX)}, {self.pick(scope, SCALAR)}) <{{dimensions = array<i64: 0>}}> '
            f"({{\n{body}\nstablehlo.return {inner[-1][0]} : {SCALAR}\n}}) : ({MATRIX}, {SCALAR}) -> {VECTOR}",
            VECTOR,
        )

    def sort(self, scope, depth):
        (body, inner), less = self.closed(), self.name()
        return self.define(
            f'"stablehlo.sort"({self.pick(scope, VECTOR)}) <{{dimension = 0 : i64}}> ({{\n{body}\n'
            f"{less} = stablehlo.compare LT, {inner[-1][0]}, {inner[0][0]} : ({SCALAR}, {SCALAR}) -> tensor<i1>\n"
            f"stablehlo.return {less} : tensor<i1>\n}}) : ({VECTOR}) -> {VECTOR}",
            VECTOR,
        )

    def loop(self, scope, depth):
        counter, state, less, first, second = (self.name() for _ in range(5))
        body, inner = self.block(
            [*scope, (counter, SCALAR), (state, VECTOR)], self.random.randint(1, 4), depth
        )
        return (
            f"{first}, {second} = stablehlo.while({counter} = {self.pick(scope, SCALAR)}, {state} = {self.pick(scope, VECTOR)}) : {SCALAR}, {VECTOR}\n"
            f"cond {{\n{less} = stablehlo.compare LT, {counter}, {self.pick(scope, SCALAR)} : ({SCALAR}, {SCALAR}) -> tensor<i1>\n"
            f"stablehlo.return {less} : tensor<i1>\n}} do {{\n{body}\n"
            f"stablehlo.return {self.pick(inner, SCALAR)}, {self.pick(inner, VECTOR)} : {SCALAR}, {VECTOR}\n}}",
            [(first, SCALAR), (second, VECTOR)],
        )

    def case(self, scope, depth):
        index, branches = self.name(), []
        for _ in range(self.random.randint(2, 3)):
            body, inner = self.block(scope, self.random.randint(0, 3), depth)
            branches.append(
                f"{{\n{body}\nstablehlo.return {self.pick(inner, VECTOR)} : {VECTOR}\n}}"
            )
        line, defined = self.define(
            f'"stablehlo.case"({index}) ({", ".join(branches)}) : (tensor<i32>) -> {VECTOR}', VECTOR
        )
        return (
            f"{index} = stablehlo.convert {self.pick(scope, SCALAR)} : ({SCALAR}) -> tensor<i32>\n{line}",
            defined,
        )

    def function(self, header, count, depth):
        scope = [(self.name(), type) for type in (SCALAR, VECTOR, MATRIX)]
        body, inner = self.block(scope, count, depth)
        arguments = ", ".join(f"{name}: {type}" for name, type in scope)
        return f"func.func {header}({arguments}) -> {VECTOR} {{\n{body}\nreturn {self.pick(inner, VECTOR)} : {VECTOR}\n}}"

    def call(self, scope, depth):
        if not self.functions or self.random.random() < 0.6:
            name = f"@g{next(self.numbers)}"
            self.functions.append(
                (name, self.function(f"private {name}", self.random.randint(1, 4), depth))
            )
        operands = ", ".join(self.pick(scope, type) for type in (SCALAR, VECTOR, MATRIX))
        return self.define(
            f"func.call {self.functions[-1][0]}({operands}) : ({SCALAR}, {VECTOR}, {MATRIX}) -> {VECTOR}",
            VECTOR,
        )


def generate(seed, count=10, depth=2):
    generator = Generator(seed)
    main = generator.function("@main", count, depth)
    return "\n".join([main, *(text for _, text in generator.functions)])
