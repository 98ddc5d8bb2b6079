"""What the module's header says of each parameter and result.

It is spread over them on reading and gathered on writing, so that no edit has to keep it in step.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

from reducer.formats.hlo.syntax import items, parse_shape, shape_text
from reducer.formats.scanning import HLO_TOKEN, closing
from reducer.ir import Attrs, Block, Type, Value
from reducer.ir.rewrite import with_ports

LAYOUT, ALIASES, DONORS = "entry_computation_layout", "input_output_alias", "buffer_donor"
SPMD_IN = "allow_spmd_sharding_propagation_to_parameters"
SPMD_OUT = "allow_spmd_sharding_propagation_to_output"
TUPLE = "#tuple"
"""On a return that is written as a tuple: the instruction's name."""

ALIAS = re.compile(r"\{(\d*)\}: \((\d+), \{\}(.*)\)")
DONOR = re.compile(r"\((\d+), \{\}\)")
NEFF_NAMES = re.compile(r'neff_(input|output)_names="([^"]*)"')


def result_type(block: Block) -> Type:
    assert block.terminator is not None
    if TUPLE in block.terminator.attrs or len(block.yielded) != 1:
        return Type("tuple", parts=tuple(value.type for value in block.yielded))
    return block.yielded[0].type


def _signature(block: Block) -> str:
    """Equal as long as the header, as it came, still fits."""
    values = (*block.arguments, *block.yielded)
    return " ".join(f"{value.uid}:{shape_text(value.type)}" for value in values)


def spread(header: Attrs, block: Block) -> tuple[Attrs, Block, dict[Value, Value]]:
    """Returns the header, the entry's block, and its parameters as they should be replaced."""
    end = block.terminator
    assert end is not None
    inputs: list[dict[str, str]] = [{} for _ in block.arguments]
    outputs: list[dict[str, str]] = [{} for _ in block.yielded]

    def give(targets: list[dict[str, str]], key: str, texts: Sequence[str]) -> bool:
        for target, text in zip(targets, texts if len(texts) == len(targets) else (), strict=False):
            target[key] = text
        return len(texts) == len(targets)

    if (layout := header.get(LAYOUT, "")).startswith("{("):
        split = closing(layout, 1, HLO_TOKEN)
        result = parse_shape(layout[split:-1].strip().removeprefix("->").strip())
        results = result.parts if TUPLE in end.attrs else (result,)
        for targets, values, types in (
            (inputs, block.arguments, parse_shape(layout[1:split]).parts),
            (outputs, block.yielded, results),
        ):
            for target, value, type in zip(targets, values, types, strict=False):
                if type.layout != value.type.layout and type.shaped:
                    target["#layout"] = f"{len(type.dims)}|{type.layout}"
    give(inputs, "#spmd", items(header.get(SPMD_IN, "{}")))
    give(outputs, "#spmd", items(header.get(SPMD_OUT, "{}")))
    for match in map(ALIAS.fullmatch, items(header.get(ALIASES, "{}"))):
        if match and int(match[2]) < len(inputs) and int(match[1] or 0) < len(outputs):
            inputs[int(match[2])]["#alias"] = match[2]
            outputs[int(match[1] or 0)].update({"#alias": match[2], "#alias_kind": match[3]})
    for match in map(DONOR.fullmatch, items(header.get(DONORS, "{}"))):
        if match and int(match[1]) < len(inputs):
            inputs[int(match[1])]["#donor"] = ""
    sharding = end.attrs.get("sharding", "")
    if sharding.startswith("{{") and give(outputs, "sharding", items(sharding)):
        end = replace(end, attrs=end.attrs.updated({"sharding": None}))
    end = with_ports(end, [(v, Attrs(a)) for v, a in zip(block.yielded, outputs, strict=True)])
    pairs = zip(block.arguments, inputs, strict=True)
    parameters = {v: replace(v, attrs=v.attrs.updated(a)) for v, a in pairs if a}
    header = header.updated({"#signature": _signature(block)})
    return header, replace(block, terminator=end), parameters


def gathered(header: Attrs, block: Block) -> Attrs:
    assert block.terminator is not None
    if header.get("#signature") == _signature(block):
        return header
    inputs = [(value, value.attrs) for value in block.arguments]
    outputs = block.terminator.ports()
    as_tuple = TUPLE in block.terminator.attrs or len(outputs) != 1
    results = ", ".join(_entry_shape(*port) for port in outputs)
    parameters = ", ".join(_entry_shape(*port) for port in inputs)
    donors = {a["#alias"]: (i, v.type.bare) for i, (v, a) in enumerate(inputs) if "#alias" in a}
    aliases = []
    for index, (value, attrs) in enumerate(outputs):
        number, type = donors.get(attrs.get("#alias", ""), (0, None))
        if type == value.type.bare:
            aliases.append(
                f"{{{index if as_tuple else ''}}}: ({number}, {{}}{attrs['#alias_kind']})"
            )
    donated = [f"({i}, {{}})" for i, (_, attrs) in enumerate(inputs) if "#donor" in attrs]
    texts = {
        LAYOUT: f"{{({parameters})->{f'({results})' if as_tuple else results}}}",
        SPMD_IN: _propagation(header.get(SPMD_IN, ""), inputs),
        SPMD_OUT: _propagation(header.get(SPMD_OUT, ""), outputs),
        ALIASES: f"{{ {', '.join(aliases)} }}" if aliases else None,
        DONORS: f"{{ {', '.join(donated)} }}" if donated else None,
    }
    return with_neff_names(header.updated({k: v for k, v in texts.items() if k in header}), block)


def _entry_shape(value: Value, attrs: Attrs) -> str:
    rank, _, layout = attrs.get("#layout", "").partition("|")
    fits = rank == str(len(value.type.dims))
    return shape_text(replace(value.type, layout=layout) if fits else value.type)


def _propagation(old: str, ports: Sequence[tuple[Value, Attrs]]) -> str | None:
    if not ports:
        return None
    if not any("#spmd" in attrs for _, attrs in ports) or any(v.type.parts for v, _ in ports):
        return "{true}" if "true" in old else "{false}"
    flags = (a.get("#spmd", "false" if "sharding" in a else "true") for _, a in ports)
    return "{" + ",".join(flags) + "}"


def with_neff_names(attrs: Attrs, block: Block) -> Attrs:
    """Neuron lists a name for each input or output, and rejects a list of the wrong length."""

    def fit(match: re.Match[str]) -> str:
        count = len(block.arguments if match[1] == "input" else block.yielded)
        if len(match[2].split(",")) == count:
            return match[0]
        return f'neff_{match[1]}_names="{",".join(f"{match[1]}{i}" for i in range(count))}"'

    text = attrs.get("frontend_attributes", "")
    return attrs.updated({"frontend_attributes": NEFF_NAMES.sub(fit, text)}) if text else attrs


def parameter_attrs(block: Block) -> list[Attrs]:
    """Where parameters have Neuron input names, new ones get one too."""
    texts = [value.attrs.get("frontend_attributes", "") for value in block.arguments]
    taken = {match[2] for text in texts for match in NEFF_NAMES.finditer(text)}
    free = (name for i in itertools.count() if (name := f"input{i}") not in taken)
    return [
        value.attrs.updated({"frontend_attributes": f'{{neff_input_names="{next(free)}"}}'})
        if taken and not text
        else value.attrs
        for value, text in zip(block.arguments, texts, strict=True)
    ]
