"""A script that Triton 3.6.0 dies in: with four stages, AMD's pipeliner erases a load in use."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def sound(pointer):
    tl.store(pointer, 1.0)


@triton.jit
def secret(pointer, count):
    pointers = pointer + tl.zeros((16, 16), tl.int32)
    for _ in range(count):
        x = tl.load(pointers)
        tl.store(pointers, tl.exp(tl.dot(tl.dot(x, x, x), x, x)))


target = GPUTarget("hip", "gfx942", 64)
triton.compile(ASTSource(sound, {"pointer": "*fp32"}), target)
options = {"num_stages": 4, "waves_per_eu": 2, "enable_fp_fusion": False}
triton.compile(ASTSource(secret, {"pointer": "*fp32", "count": "i32"}), target, options)
