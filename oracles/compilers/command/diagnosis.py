"""What is known of the program that a user's command runs."""

from __future__ import annotations

from oracles.compilers.command.command_line import DIALECT_FLAG, CommandLine
from oracles.compilers.iree.diagnosis import IreeDiagnoser
from oracles.compilers.neuron.diagnosis import NeuronDiagnoser
from oracles.diagnosis import Diagnoser
from oracles.diagnosis.mlir import OptDiagnoser

UNREGISTERED = "allow-unregistered-dialect"


def diagnoser_of(command: CommandLine) -> Diagnoser:
    program = command.program
    if command.is_opt_tool:
        reading = (g for g in command.groups if DIALECT_FLAG.match(g[0]) or UNREGISTERED in g[0])
        return OptDiagnoser(program, program.name, [word for group in reading for word in group])
    if program.name == "iree-compile":
        return IreeDiagnoser(program)
    return NeuronDiagnoser(program, "command") if program.name == "neuronx-cc" else Diagnoser()
