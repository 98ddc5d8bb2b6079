import random
import threading

import pytest

from oracles import Oracle, Outcome, Signature
from tests.generated import generate

BUG = Signature("diagnostic", "the planted bug")


class StandinCompiler(Oracle):
    """A stand-in whose outcome is a function of the file's text and a seeded random source."""

    name = "stand-in"

    def __init__(self, behaviour, flags=()):
        self.behaviour, self.flags = behaviour, tuple(flags)
        self.random, self.lock = random.Random(0), threading.Lock()
        self.texts, self.limits = [], []

    def run(self, file, limits):
        text = file.read_text(errors="replace")
        with self.lock:
            self.texts.append(text)
            self.limits.append(limits)
            result = self.behaviour(text, self, limits)
        if isinstance(result, Outcome):
            return result
        signature = BUG if result is True else result or None
        return Outcome("failed" if signature else "passed", signature, seconds=0.01)

    def with_flags(self, flags):
        other = StandinCompiler(self.behaviour, flags)
        other.texts, other.limits = self.texts, self.limits
        return other


@pytest.fixture
def standin():
    return StandinCompiler


@pytest.fixture
def model():
    """About 70 ops, of which one is a cosine."""
    return generate(5, count=60, depth=0).replace("stablehlo.sine", "stablehlo.cosine", 1)
