"""A strict stand-in for neuronx-cc, for tests only. It compiles nothing.

It enforces the documented command line, loads its input with the old XLA of jaxlib 0.4.31, and
misbehaves as the compiler is reported to. The errors are worded as in aws-neuron-sdk #1044, #1077,
#1112 and #1122; what triggers them is invented. The first argument is the release to act as.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import sys
import time
from collections import namedtuple

FIRST_WITH_STABLEHLO = (2, 26)
FAILURE = 70
TICKET = (
    " - Please open a support ticket at https://github.com/aws-neuron/aws-neuron-sdk/issues/new."
)
COLLECTIVES = ("all-gather", "all-reduce", "all-to-all", "reduce-scatter", "collective-permute")

INSTRUCTION = re.compile(r"^ +(?:ROOT )?%(\S+) = (.*?) ([a-z][a-z0-9-]*)\((.*)$", re.MULTILINE)
REFERENCE = re.compile(r"%([\w.-]+)")
OP_NAME = re.compile(r'op_name="([^"]*)"')
EXTENTS = re.compile(r"\[([\d,]*)\]")

Instruction = namedtuple("Instruction", "number name shape opcode operands op_name")


def parse_arguments(arguments: list[str], version: str) -> argparse.Namespace:
    if arguments == ["--version"]:
        print(f"NeuronX Compiler version {version}+standin\n\nPython version 3", file=sys.stderr)
        sys.exit(0)
    parser = argparse.ArgumentParser(prog="neuronx-cc", allow_abbrev=False, add_help=False)
    parser.add_argument("command", choices=["compile"])
    parser.add_argument("file")
    parser.add_argument("--framework", required=True, choices=["XLA"])
    parser.add_argument(
        "--target", required=True, choices=["inf2", "trn1", "trn1n", "trn2", "trn3"]
    )
    parser.add_argument("--output", default="file.neff")
    parser.add_argument("--model-type", choices=["generic", "transformer", "unet-inference"])
    parser.add_argument("--optlevel", "-O", choices=["1", "2", "3"])
    parser.add_argument("--pipeline", nargs="+")
    parser.add_argument("--tensorizer-options", action="append")
    parser.add_argument("--verbose")
    parser.error = lambda message: fail(f"[NCC_EARG002] Illegal argument(s) - {message}")
    return parser.parse_args(arguments)


def fail(message: str) -> None:
    print(time.strftime("%Y-%m-%dT%H:%M:%SZ ") + message + TICKET, file=sys.stderr)
    sys.exit(FAILURE)


def litter() -> None:
    if os.path.exists("sg00"):
        fail("[NLA001] Unhandled exception with message: another run has used this folder")
    os.mkdir("sg00")
    for name in ("sg00/bir.json", "global_metric_store.json", "log-neuron-cc.txt"):
        with open(name, "w") as stream:
            stream.write("INFO 1 [sg0000/Tensorizer/BirCodeGenLoop]: Running BirCodeGenLoop\n")


def start_child() -> int:
    """It outlives us and holds our output open, as a stuck backend would."""
    child = os.fork()
    if child == 0:
        time.sleep(20)
        os._exit(0)
    return child


def load(file: str, reads_stablehlo: bool) -> list[Instruction]:
    from jaxlib import xla_extension as xla

    with open(file, "rb") as stream:
        data = stream.read()
    try:
        if file.endswith(".mlir") and reads_stablehlo:
            computation = xla.mlir.mlir_module_to_xla_computation(data.decode())
            data = computation.as_serialized_hlo_module_proto()
        text = xla.HloModule.from_serialized_hlo_module_proto(data).to_string()
    except Exception as error:
        fail(f"[TEN404] Internal tensorizer error: HLOToTensorizer:cannot load the input: {error}")
    instructions = []
    for number, (name, shape, opcode, rest) in enumerate(INSTRUCTION.findall(text)):
        operands = REFERENCE.findall(rest.partition("), ")[0])
        op_name = "".join(OP_NAME.findall(rest)[:1])
        instructions.append(Instruction(number, name, shape, opcode, operands, op_name))
    return instructions


def extents(instruction: Instruction) -> list[int]:
    return [int(extent) for extent in EXTENTS.findall(instruction.shape)[0].split(",") if extent]


def find_bug(instructions: list[Instruction], new_codes: bool) -> str | None:
    """Each bug hides an easier one with the same code and pass, for a reducer to slide to."""
    named = {instruction.name: instruction for instruction in instructions}
    tensorizer, backend = "[TEN404]", "[NLA001]"
    if new_codes:
        tensorizer, backend = "[INTERNAL_ERROR] [NCC_ITEN404]", "[INTERNAL_ERROR] [NCC_INLA001]"

    def operands(user: Instruction) -> list[Instruction]:
        return [named[name] for name in user.operands]

    def uncopied(one: Instruction) -> Instruction:
        return uncopied(operands(one)[0]) if one.opcode == "copy" else one

    def is_bf16_bitcast(one: Instruction) -> bool:
        return one.opcode == "bitcast-convert" and operands(one)[0].shape.startswith("bf16")

    def in_codegen(culprit: Instruction, text: str) -> str:
        place = f"({culprit.op_name}_{culprit.name})"
        return f"{tensorizer} {place} Internal tensorizer error: BirCodeGenLoop:{text}"

    def in_verifier(culprit: Instruction, reason: str, opcode: str) -> str:
        return (
            f"{backend}  Unhandled exception with message: === BIR verification failed ===\n"
            f"Reason: {reason}\nInstruction: I-{culprit.number}\nOpcode: {opcode}\n"
            f"Memory Location: {{{culprit.name.replace('-', '_')}_set}}@dram\n"
        )

    for collective in (one for one in instructions if one.opcode in COLLECTIVES):
        for bitcast in filter(is_bf16_bitcast, map(uncopied, operands(collective))):
            return in_verifier(bitcast, "Output dtype must match input", "CollectiveCompute")
    for bitcast in filter(is_bf16_bitcast, instructions):
        return in_verifier(bitcast, "Access pattern out of bound.", "Memset")
    products = [one for one in instructions if one.opcode == "multiply"]
    for product in products:
        for broadcast in (one for one in operands(product) if one.opcode == "broadcast"):
            if 0 < len(extents(operands(broadcast)[0])) < len(extents(broadcast)):
                pattern = f"{{0,+,0}}[{extents(broadcast)[-1]}]"
                text = f"BIRCodegen does not support broadcast patterns, but found one in {pattern}"
                return in_codegen(product, text)
    for product in products:
        if any(operand.opcode == "parameter" for operand in operands(product)):
            return in_codegen(product, "identical function name")
    return None


def main() -> None:
    version, *arguments = sys.argv[1:]
    is_new = tuple(map(int, version.split(".")[:2])) >= FIRST_WITH_STABLEHLO
    options = parse_arguments(arguments, version)
    litter()
    child = start_child()
    if journal := os.environ.get("NEURON_STANDIN_JOURNAL"):
        with open(journal, "a") as stream:
            print(
                json.dumps({"arguments": arguments, "folder": os.getcwd(), "child": child}),
                file=stream,
            )
    print("WARNING 1 [StaticProfiler]: transposes take up 97.12 percent", file=sys.stderr)
    print("..", end="", flush=True)
    if bug := find_bug(load(options.file, is_new), is_new):
        fail(bug)
    with open(options.output, "w") as stream:
        stream.write("NEFF")
    print("\nCompiler status PASS")


if __name__ == "__main__":
    main()
