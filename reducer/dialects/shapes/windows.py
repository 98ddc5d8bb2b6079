"""Shape rules for the XLA ops that slide a window."""

from __future__ import annotations

from reducer.dialects.names import xla
from reducer.dialects.shapes.extents import Dims
from reducer.dialects.shapes.site import Rule, Site

WINDOW_FIELDS = ("window_dimensions", "window_strides", "padding")


def _slide(site: Site, base: Dims, window: Dims, result: Dims, dilations: tuple[str, str]) -> None:
    rank = len(base)

    def variables(name: str) -> Dims:
        extents = [site.variable(each) for each in site.fields.get(name, (1,) * rank)]
        site.spells(name, extents)
        return extents

    strides, base_steps, window_steps = map(variables, ("window_strides", *dilations))
    pads = [tuple(map(site.amount, pair)) for pair in site.fields.get("padding", ((0, 0),) * rank)]
    for axis, ((low, low_sign), (high, high_sign)) in enumerate(pads):
        steps = (window[axis], strides[axis], base_steps[axis], window_steps[axis])
        if all(each.size == 1 for each in steps) and low.size == high.size == 0:
            base[axis].tie(result[axis])
            continue

        def gap(*sizes: int, signs: tuple[int, int] = (low_sign, high_sign)) -> int:
            size, width, stride, base_step, window_step, before, after, count = sizes
            span = (size - 1) * base_step + 1 + signs[0] * before + signs[1] * after
            return (span - (width - 1) * window_step - 1) // stride + 1 - count

        site.equal(gap, base[axis], *steps, low, high, result[axis])
    site.spells("window_dimensions", window)
    site.write(
        lambda size: {"padding": tuple(tuple(s * size(e) for e, s in pair) for pair in pads)}
    )
    site.per_axis(base, *WINDOW_FIELDS, *dilations, "window_reversal")


def _pool(site: Site, result: Dims) -> None:
    window = [site.variable(size) for size in site.fields.get("window_dimensions", ())]
    _slide(site, site.ins[0], window, result, ("base_dilations", "window_dilations"))


def reduce_window(site: Site) -> None:
    site.same(*site.ins[: len(site.outs)])
    site.same(*site.outs)
    _pool(site, site.outs[0])


def select_and_scatter(site: Site) -> None:
    site.same(site.ins[0], site.outs[0])
    _pool(site, site.ins[1])


def convolution(site: Site) -> None:
    roles = ("input_labels", "kernel_labels", "output_labels")
    image, kernel, result = (
        dict(zip(site.fields[role], dims, strict=True))
        for role, dims in zip(roles, (*site.ins, *site.outs), strict=True)
    )
    spatial = [str(axis) for axis in range(len(image) - 2)]
    base, window, counts = ([each[axis] for axis in spatial] for each in (image, kernel, result))
    _slide(site, base, window, counts, ("lhs_dilation", "rhs_dilation"))
    kernel["o"].tie(result["f"])
    for name, whole, part in (
        ("feature_group_count", image["f"], kernel["i"]),
        ("batch_group_count", image["b"], result["b"]),
    ):
        groups = site.variable(site.fields.get(name, 1))
        if groups.size == 1:
            whole.tie(part)
            continue
        site.equal(lambda g, p, w: g * p - w, groups, part, whole)
        if groups.size == kernel["o"].size:
            groups.tie(kernel["o"])
        else:
            site.holds(lambda g, outputs: outputs % g == 0, groups, kernel["o"])
        site.write(lambda size, name=name, groups=groups: {name: size(groups)})  # type: ignore[misc]
    site.rigid(site.everything())


RULES: dict[frozenset[str], Rule] = {
    xla("reduce_window"): reduce_window,
    xla("select_and_scatter"): select_and_scatter,
    xla("convolution"): convolution,
}
