"""The JAX call for each op."""

from __future__ import annotations

from typing import Any

from reducer.frameworks.jax.code import (
    Code,
    Inexpressible,
    call,
    constant,
    dtype,
    numpy_type,
    spell,
)
from reducer.frameworks.jax.mesh import named_sharding
from reducer.frameworks.jax.rows import RAW_INDICES, SHARD_MAP, OpView, Row
from reducer.frameworks.jax.shard_maps import CONSTRAINTS, UNSHARDED, key_of, sharding_attrs
from reducer.ir import Block

SAME_NAME = """abs atan2 cbrt ceil clamp complex imag is_finite log logistic real rsqrt select
    shift_left shift_right_arithmetic shift_right_logical sign sqrt tan tanh floor add"""
CHLO_SAME_NAME = """acos acosh asin asinh atan atanh bessel_i1e conj cosh digamma erf erf_inv erfc
    lgamma polygamma sinh square tan zeta"""
ELEMENTWISE = {
    **{name: name for name in SAME_NAME.split()},
    **{f"chlo.{name}": name for name in CHLO_SAME_NAME.split()},
    **{name: f"bitwise_{name}" for name in ("and", "or", "xor", "not")},
    **dict.fromkeys(("erf", "mhlo.erf"), "erf"),
    "chlo.next_after": "nextafter",
    "cosine": "cos",
    "count_leading_zeros": "clz",
    "divide": "div",
    "exponential": "exp",
    "exponential_minus_one": "expm1",
    "log_plus_one": "log1p",
    "maximum": "max",
    "minimum": "min",
    "multiply": "mul",
    "negate": "neg",
    "popcnt": "population_count",
    "power": "pow",
    "remainder": "rem",
    "round_nearest_afz": "round",
    "sine": "sin",
    "subtract": "sub",
}
"""The function of `lax` that takes the same operands."""
WITH_FIELDS = {
    "transpose": ("lax.transpose", "permutation"),
    "reverse": ("lax.rev", "dimensions"),
    "fft": ("lax.fft", "fft_type", "fft_length"),
    "reduce_precision": ("lax.reduce_precision", "exponent_bits", "mantissa_bits"),
}
"""A function, and the fields that follow its operands."""
COMPARISONS = {name.upper(): f"lax.{name}" for name in ("eq", "ne", "lt", "le", "gt", "ge")}
# A reduction often leaves a body with no op, which JAX cannot write. The commonest stands in.
SCATTERS = {"": "", "add": "_add", "multiply": "_mul", "minimum": "_min", "maximum": "_max"}
SCATTERS |= {"subtract": "_sub", "or": "_max", "and": "_min"}
SUMS = {"": "psum", "add": "psum"}
ALL_REDUCES = {**SUMS, "maximum": "pmax", "minimum": "pmin", "or": "pmax", "and": "pmin"}
SELECTIONS = {"": "ge", "GE": "ge", "LE": "le"}
ALGORITHMS = {name: name for name in ("DEFAULT", "THREE_FRY", "PHILOX")}


def _combiner(body: Block) -> str:
    """The names of the ops that a reduction's body computes with."""
    return " ".join(key_of(op) for op in body.ops if key_of(op) not in CONSTRAINTS)


def _chosen(table: dict[str, str], key: str, site: OpView) -> str:
    if key not in table:
        raise Inexpressible(f"JAX has no {key_of(site.op)} of this kind")
    return table[key]


def _lanes(values: tuple[str, ...]) -> Any:
    return values[0] if len(values) == 1 else values


def _unless(default: Any, values: Any) -> Any:
    """None if all of `values` are the default."""
    return values if values and any(each != default for each in values) else None


def _broadcast(site: OpView) -> Code:
    operand, dims = site.operands[0], site.fields["broadcast_dimensions"]
    if list(dims) != sorted(dims):
        operand = call("lax.transpose", operand, tuple(map(dims.index, sorted(dims))))
    return call("lax.broadcast_in_dim", operand, site.shape, tuple(sorted(dims)))


def _pad(site: OpView) -> Code:
    names = ("edge_padding_low", "edge_padding_high", "interior_padding")
    return call("lax.pad", *site.operands, [*zip(*map(site.fields.get, names), strict=True)])


def _slice(site: OpView) -> Code:
    bounds = site.fields["start_indices"], site.fields["limit_indices"]
    return call("lax.slice", *site.operands, *bounds, strides=_unless(1, site.fields["strides"]))


def _dynamic(site: OpView, function: str, *arguments: Any) -> Code:
    raw = site.release >= RAW_INDICES
    return call(function, *arguments, allow_negative_indices=False if raw else None)


def _product_options(site: OpView) -> dict[str, Any]:
    config = site.op.attrs.get("precision_config", "")
    precision = next((each.lower() for each in ("HIGHEST", "HIGH") if each in config), None)
    same = all(each.type.element == site.op.results[0].type.element for each in site.op.operands)
    return {"precision": precision, "preferred_element_type": None if same else site.dtype}


def _dot_general(site: OpView) -> Code:
    numbers = tuple(
        tuple(site.fields.get(f"{side}_{role}_dimensions", ()) for side in ("lhs", "rhs"))
        for role in ("contracting", "batching")
    )
    return call("lax.dot_general", *site.operands, numbers, **_product_options(site))


def _convolution(site: OpView) -> Code:
    fields, (image, kernel) = site.fields, site.operands
    spatial = [str(dim) for dim in range(len(site.shape) - 2)]
    specs = [
        tuple(map(fields[f"{role}_labels"].index, [*first, *spatial]))
        for role, first in (("input", "bf"), ("kernel", "oi"), ("output", "bf"))
    ]
    if flipped := _unless(0, fields.get("window_reversal")):
        dims = tuple(dim for dim, flip in zip(specs[1][2:], flipped, strict=True) if flip)
        kernel = call("lax.rev", kernel, dims)
    counts = ("feature_group_count", "batch_group_count")
    return call(
        "lax.conv_general_dilated",
        image,
        kernel,
        fields.get("window_strides") or (1,) * len(spatial),
        fields.get("padding") or "VALID",
        **{name: _unless(1, fields.get(name)) for name in ("lhs_dilation", "rhs_dilation")},
        dimension_numbers=call("lax.ConvDimensionNumbers", *specs),
        **{name: fields[name] for name in counts if fields[name] != 1},
        **_product_options(site),
    )


def _reduction(site: OpView) -> tuple[Any, Any, Code]:
    """The operands, the first values and the function, as `lax.reduce` takes them."""
    count = len(site.operands) // 2
    function = site.function(site.bodies[0], packs=(count, count) if count > 1 else None)
    return _lanes(site.operands[:count]), _lanes(site.operands[count:]), function


def _window(site: OpView) -> tuple[Any, Any, Any]:
    ones = (1,) * len(site.op.operands[0].type.dims)
    sizes, strides = (site.fields.get(f"window_{name}", ones) for name in ("dimensions", "strides"))
    return sizes, strides, site.fields.get("padding") or ((0, 0),) * len(ones)


def _reduce_window(site: OpView) -> Code:
    names = ("base_dilation", "window_dilation")
    dilations = {name: _unless(1, site.fields.get(f"{name}s")) for name in names}
    return call("lax.reduce_window", *_reduction(site), *_window(site), **dilations)


def _direction(body: Block) -> str:
    """That of the last comparison."""
    texts = [op.attrs.get("comparison_direction", "") for op in body.ops]
    return next((name for text in reversed(texts) for name in COMPARISONS if name in text), "")


def _select_and_scatter(site: OpView) -> Code:
    """The gradient of a pooling. JAX offers only its primitive."""
    select = _chosen(SELECTIONS, _direction(site.bodies[0]), site)
    _chosen(SUMS, _combiner(site.bodies[1]), site)
    operand, source, first = site.operands
    names = ("window_dimensions", "window_strides", "padding")
    window = dict(zip(names, _window(site), strict=True))
    bind = "lax.select_and_scatter_add_p.bind"
    return call(
        "lax.add", call(bind, source, operand, select_prim=Code(f"lax.{select}_p"), **window), first
    )


def _indexing(site: OpView, kind: str, names: str, batching: str) -> tuple[Code, Code]:
    """The indices, with their vector last, and the dimension numbers."""
    indices, rank = site.operands[1], len(site.op.operands[1].type.dims)
    vector = site.fields.get("index_vector_dim", 0)
    batches = [site.fields.get(name, ()) for name in batching.split()]
    if vector == rank:
        indices = call("lax.expand_dims", indices, (rank,))
    elif vector != rank - 1:
        indices = call("jnp.moveaxis", indices, vector, -1)
        batches[1] = tuple(dim - (dim > vector) for dim in batches[1])
    numbers = [site.fields.get(name, ()) for name in names.split()] + batches * any(batches)
    return indices, call(f"lax.{kind}DimensionNumbers", *numbers)


def _promises(site: OpView) -> dict[str, Any]:
    made = {
        name: True for name in ("indices_are_sorted", "unique_indices") if site.fields.get(name)
    }
    return {**made, "mode": "promise_in_bounds"}


def _gather(site: OpView) -> Code:
    names = "offset_dims collapsed_slice_dims start_index_map"
    indexing = _indexing(site, "Gather", names, "operand_batching_dims start_indices_batching_dims")
    sizes = site.fields["slice_sizes"]
    return call("lax.gather", site.operands[0], *indexing, sizes, **_promises(site))


def _scatter(site: OpView) -> Code:
    kind = _chosen(SCATTERS if len(site.operands) == 3 else {}, _combiner(site.bodies[0]), site)
    names = "update_window_dims inserted_window_dims scatter_dims_to_operand_dims"
    batching = "input_batching_dims scatter_indices_batching_dims"
    indices, numbers = _indexing(site, "Scatter", names, batching)
    operand, _, updates = site.operands
    return call(f"lax.scatter{kind}", operand, indices, updates, numbers, **_promises(site))


def _sort(site: OpView) -> Code:
    body, dim = site.bodies[0], site.fields.get("dimension", -1) % len(site.shape)
    used = {value for op in body.ops for value in op.operands}
    keys = max((i // 2 + 1 for i, value in enumerate(body.arguments) if value in used), default=1)
    stable = None if site.fields.get("is_stable") else False
    code = call(
        "lax.sort",
        _lanes(site.operands),
        dim,
        is_stable=stable,
        num_keys=keys if keys > 1 else None,
    )
    if _direction(body) in ("GT", "GE"):
        return call("jax.tree.map", Code(f"lambda x: lax.rev(x, ({dim},))"), code)
    return code


def _while(site: OpView) -> Code:
    packs = (len(site.operands),) if len(site.operands) != 1 else None
    functions = [site.function(body, packs=packs) for body in site.bodies]
    return call("lax.while_loop", *functions, _lanes(site.operands))


def _triangular_solve(site: OpView) -> Code:
    options = {name: bool(site.fields[name]) for name in ("left_side", "lower", "unit_diagonal")}
    how = site.fields["transpose_a"]
    options |= {"transpose_a": how != "NO_TRANSPOSE", "conjugate_a": how == "ADJOINT"}
    chosen = {name: True for name, value in options.items() if value}
    return call("lax.linalg.triangular_solve", *site.operands, **chosen)


def _cholesky(site: OpView) -> Code:
    if not site.fields.get("lower"):
        raise Inexpressible("JAX computes only the lower factor of a Cholesky decomposition")
    return call("lax.linalg.cholesky", *site.operands, symmetrize_input=False)


def _random_bits(site: OpView) -> Code:
    bits, name = site.op.results[1].type, site.fields["rng_algorithm"]
    algorithm = Code(f"lax.RandomAlgorithm.RNG_{_chosen(ALGORITHMS, name, site)}")
    kind = dtype(numpy_type(bits))
    return call("lax.rng_bit_generator", *site.operands, bits.dims, kind, algorithm)


def _constraint(site: OpView) -> Code:
    """Inside a `shard_map`, one that cuts nothing only marks its value as being there."""
    attrs = sharding_attrs(site.op)
    specs = site.mesh.specs(attrs, may_be_open=True)
    if not specs or (site.manual and site.mesh.specs(attrs) == [UNSHARDED]):
        return site.operands[0]
    sharding = specs[0] if site.manual and site.release >= SHARD_MAP else named_sharding(specs[0])
    return call("lax.with_sharding_constraint", site.operands[0], sharding)


def _collective(site: OpView, function: str, **options: Any) -> Code:
    axes = site.mesh.group_axes(site.fields.get("replica_groups"))
    return call(f"lax.{function}", _lanes(site.operands), _lanes(axes), **options)


def _reduce_scatter(site: OpView) -> Code:
    function = f"{_chosen(SUMS, _combiner(site.bodies[0]), site)}_scatter"
    dim = site.fields["scatter_dimension"]
    return _collective(site, function, scatter_dimension=dim, tiled=True)


def _all_to_all(site: OpView) -> Code:
    split, concat = (site.fields.get(f"{name}_dimension") for name in ("split", "concat"))
    if split is None:
        raise Inexpressible("JAX has no all_to_all of separate arrays")
    return _collective(site, "all_to_all", split_axis=split, concat_axis=concat, tiled=True)


def _permute(site: OpView) -> Code:
    mesh, pairs = site.mesh, site.fields["source_target_pairs"]
    moved = tuple(
        axis
        for axis in site.manual
        if any(mesh.index(one, (axis,)) != mesh.index(other, (axis,)) for one, other in pairs)
    )
    axes = moved or site.manual
    within = dict.fromkeys(tuple(mesh.index(device, axes) for device in pair) for pair in pairs)
    return call("lax.ppermute", site.operands[0], _lanes(axes), list(within))


def _plain(function: str, *fields: str) -> Row:
    return lambda site: call(function, *site.operands, *(site.fields[name] for name in fields))


def _call(site: OpView) -> Code:
    return call(call("jax.jit", site.function(site.bodies[0])), *site.operands)


ROWS: dict[str, Row] = {
    **{name: _plain(f"lax.{function}") for name, function in ELEMENTWISE.items()},
    **{name: _plain(*row) for name, row in WITH_FIELDS.items()},
    **dict.fromkeys(("constant", "sdy.constant", "chlo.constant"), lambda site: constant(site.op)),
    "iota": lambda s: call("lax.broadcasted_iota", s.dtype, s.shape, s.fields["iota_dimension"]),
    "compare": lambda s: call(COMPARISONS[s.fields["comparison_direction"]], *s.operands),
    "convert": lambda s: call("lax.convert_element_type", *s.operands, s.dtype),
    "bitcast_convert": lambda s: call("lax.bitcast_convert_type", *s.operands, s.dtype),
    "round_nearest_even": lambda s: call(
        "lax.round", *s.operands, Code("lax.RoundingMethod.TO_NEAREST_EVEN")
    ),
    "copy": lambda s: s.operands[0],
    "optimization_barrier": lambda s: call("lax.optimization_barrier", _lanes(s.operands)),
    "tuple": lambda s: spell(s.operands),
    "get_tuple_element": lambda s: Code(f"{s.operands[0]}[{spell(s.fields['index'])}]"),
    # Shapes
    "reshape": lambda s: call("lax.reshape", *s.operands, s.shape),
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda s: call("lax.concatenate", list(s.operands), s.fields["dimension"]),
    "pad": _pad,
    "slice": _slice,
    "dynamic_slice": lambda s: _dynamic(
        s, "lax.dynamic_slice", s.operands[0], s.operands[1:], s.shape
    ),
    "dynamic_update_slice": lambda s: _dynamic(
        s, "lax.dynamic_update_slice", *s.operands[:2], s.operands[2:]
    ),
    "gather": _gather,
    "scatter": _scatter,
    # Products and reductions
    "dot": lambda s: call("lax.dot", *s.operands, **_product_options(s)),
    "dot_general": _dot_general,
    "convolution": _convolution,
    "reduce": lambda s: call("lax.reduce", *_reduction(s), s.fields["dimensions"]),
    "reduce_window": _reduce_window,
    "select_and_scatter": _select_and_scatter,
    "sort": _sort,
    **dict.fromkeys(
        ("chlo.top_k", "topk", "mhlo.topk", "TopK"),
        lambda s: call("lax.top_k", *s.operands, s.shape[-1]),
    ),
    "cholesky": _cholesky,
    "triangular_solve": _triangular_solve,
    "rng_bit_generator": _random_bits,
    # Control flow
    "while": _while,
    "if": lambda s: call("lax.cond", s.operands[0], *map(s.function, s.bodies)),
    "case": lambda s: call("lax.switch", s.operands[0], list(map(s.function, s.bodies))),
    **dict.fromkeys(("func.call", "composite", "sdy.named_computation", "fusion"), _call),
    # Devices
    **dict.fromkeys(CONSTRAINTS, _constraint),
    "all_reduce": lambda s: _collective(s, _chosen(ALL_REDUCES, _combiner(s.bodies[0]), s)),
    "all_gather": lambda s: _collective(
        s, "all_gather", axis=s.fields["all_gather_dim"], tiled=True
    ),
    "reduce_scatter": _reduce_scatter,
    "all_to_all": _all_to_all,
    "collective_permute": _permute,
    **dict.fromkeys(
        ("partition_id", "replica_id"),
        lambda s: call("jnp.uint32", call("lax.axis_index", _lanes(s.manual))),
    ),
}
