from dataclasses import replace

import pytest

from reducer.dialects.unverified import UNKNOWN
from reducer.engine.search.reduction import Reduction
from reducer.formats import mlir
from reducer.ir.rewrite import map_ops
from reducer.passes.private import leftovers, removed_texts
from tests.programs import PredicateGate, exported, load, render, verified

PRIVATE = """
module @secret_model {
  sdy.mesh @secret_mesh = <["secret_axis"=2]>
  func.func @main(%x: tensor<4xf32> {jax.arg_info = "secret", sdy.sharding = #sdy.sharding<@secret_mesh, [{"secret_axis"}]>}) -> (tensor<4xf32> {jax.result_info = "secret"}) {
    %0 = call @secret_layer(%x) : (tensor<4xf32>) -> tensor<4xf32>
    return %0 : tensor<4xf32>
  }
  func.func private @secret_layer(%x: tensor<4xf32>) -> tensor<4xf32> {
    %0 = stablehlo.abs %x : tensor<4xf32>
    return %0 : tensor<4xf32>
  }
}"""
ARCHIVED = """
util.global private @secret = #stream.parameter.named<"secret"::"secret.weight"> : tensor<4xf32>
func.func @secret_forward(%ok: i1) -> tensor<4xf32> {
  cf.assert %ok, "secret"
  %0 = util.global.load @secret : tensor<4xf32>
  return %0 : tensor<4xf32>
}"""
NAMED_HLO = """HloModule secret
ENTRY secret.3 {
  secret_in = f32[4] parameter(0)
  abs.7 = f32[4] abs(secret_in)
  ROOT secret_out = (f32[4]) tuple(abs.7)
}"""


def scrubbed(program, predicate=lambda program: True, iree=False):
    reduction = Reduction(program, PredicateGate(predicate, lambda each: verified(each, iree)))
    return reduction.scrub(), render(reduction.best), reduction.gate.calls


def test_all_names_go_in_one_call():
    calls = ((PRIVATE, False), (ARCHIVED, True), (NAMED_HLO, False))
    for source, iree in calls:
        left, written, count = scrubbed(load(source, iree), iree=iree)
        assert (left, "secret" in written, count) == ([], False, 1)


def test_an_instruction_keeps_a_name_that_says_nothing():
    assert "abs.7 = " in scrubbed(load(NAMED_HLO))[1]


def test_called_computations_are_renamed():
    source = PRIVATE.replace(
        ', sdy.sharding = #sdy.sharding<@secret_mesh, [{"secret_axis"}]>', ""
    ).replace('sdy.mesh @secret_mesh = <["secret_axis"=2]>', "")
    assert "secret" not in scrubbed(load(exported(load(source))))[1]


def test_a_name_that_the_bug_needs_stays_and_is_reported():
    left, written, _ = scrubbed(
        load(PRIVATE), lambda program: "secret_layer" in program.graph.symbols
    )
    assert left == ["the name secret_layer"]
    assert written.count("secret") == 2


TEXTS = r"""
#file = #llvm.di_file<"secret.c" in "/home/secret dir">
#unit = #llvm.di_compile_unit<id = distinct[0]<>, sourceLanguage = DW_LANG_C, file = #file, producer = "secret cc", isOptimized = false, emissionKind = Full>
#sub = #llvm.di_subprogram<id = distinct[1]<>, compileUnit = #unit, scope = #file, name = "secret_fn", file = #file, subprogramFlags = Definition>
#var = #llvm.di_local_variable<scope = #sub, name = "secret_var">
module attributes {acme.owner = "secret"} {
  llvm.mlir.global internal constant @secret_text("s3://secret \22\C3\A9\\\0A\00")
  llvm.func @secret_fn(%p: !llvm.ptr, %s: !llvm.struct<"secret_class", (i32)>) {
    llvm.intr.dbg.declare #var = %p : !llvm.ptr
    %0 = llvm.extractvalue %s[0] : !llvm.struct<"secret_class", (i32)>
    llvm.return
  }
  func.func @f0(%x: f32 {acme.note = "secret"}) -> f32 attributes {owner = "secret", "secret key"} {
    %0 = math.tanh %x {layer = ["secret", "\E7\A7\98"]} : f32
    vector.print str "secret"
    return %0 : f32
  }
}"""
TEXTS_IN_HLO = """HloModule m, frontend_attributes={job="s3://secret/a"}
ENTRY main {
  a = f32[4] parameter(0), sharding={replicated metadata={op_name="secret"}}, metadata={op_name="secret"}
  ROOT b = f32[4] abs(a), frontend_attributes={layer="secret"}, backend_config={"secret":1}
}"""


@pytest.mark.parametrize(("source", "iree"), [(TEXTS, True), (TEXTS_IN_HLO, False)])
def test_all_texts_go_in_one_call(source, iree):
    left, written, count = scrubbed(load(source, iree), iree=iree)
    assert (left, "secret" in written, "\\E7" in written, count) == ([], False, False, 1)


def test_every_text_that_stays_is_listed():
    left = "\n".join(scrubbed(load(TEXTS, True), lambda program: False, iree=True)[0])
    for text in ("secret.c", "/home/secret dir", "secret cc", "secret_var", "secret_class"):
        assert f'the text "{text}"' in left
    for words in ("s3://secret", '"secret" on vector.print', '"secret" on math.tanh', "secret key"):
        assert words in left


def one_op(op):
    return mlir.parse(f'"builtin.module"() ({{\n{op} : () -> ()\n}}) : () -> ()')


@pytest.mark.parametrize(
    ("op", "listed"),
    [
        ('"torch.operator"() {name = "onnx.Unique", torch.onnx.auto_pad = "SAME_UPPER"}', None),
        ('"torch.operator"() {name = "acme.Secret"}', "acme.Secret"),
        ('"stablehlo.custom_call"() {call_target_name = "lapack_sgetrf_ffi", backend_config = ""}', None),
        ('"stablehlo.custom_call"() {call_target_name = "secret_kernel"}', "secret_kernel"),
        ('"stablehlo.custom_call"() {mhlo.backend_config = {secret = 1}}', "secret"),
        ('"llvm.call_intrinsic"() <{intrin = "llvm.floor.f32"}>', None),
        ('"func.func"() <{function_type = () -> (), sym_name = "sinf"}> ({})', None),
        ('"func.func"() <{function_type = () -> (), sym_name = "secret"}> ({})', "secret"),
        ('"unknown.op"() <{mode = "secret"}>', "secret"),
        ('"unknown.op"() <{host = "10.0.0.7"}>', "10.0.0.7"),
        ('"unknown.op"() <{callee = @secret}>', "secret"),
        ('"unknown.op"() {mhlo.sharding = "{devices=[2,4]<=[4,2]T(1,0) last_tile_dim_replicate}"}', None),
        ('"unknown.op"() {t = #hal.executable.target<"llvm-cpu", "embedded-elf-x86_64", {cpu = "znver4"}>}', None),
    ],
)  # fmt: skip
def test_what_may_give_an_op_its_meaning_stays_and_costs_no_call(op, listed):
    reduction = Reduction(program := one_op(op), PredicateGate(lambda each: True))
    left = reduction.scrub()
    assert reduction.best is program and reduction.gate.calls == 0
    assert [listed in each for each in left] == [True] * bool(listed)


def test_thousands_of_names_go_in_one_call():
    lines = (f'secret{i + 1} = f32[] abs(secret{i}), metadata={{op_name="secret"}}' for i in range(1000))  # fmt: skip
    source = "HloModule m\nENTRY main {\nsecret0 = f32[] parameter(0)\n" + "\n".join(lines) + "\n}"
    left, written, count = scrubbed(load(source))
    assert (left, "secret" in written, count) == ([], False, 1)


def test_what_is_attached_to_the_file_is_listed():
    trailer = '{-# external_resources: { acme: { key: "secret" }, mlir_reproducer: { pipeline: "builtin.module(cse)" } } #-}'
    assert leftovers(mlir.parse(f'"a.b"() : () -> ()\n{trailer}')) == ["the resource key of acme"]


def test_removed_texts_are_those_that_the_result_lacks():
    before, after = one_op('"a.b"() {a = "falcon", b = "eagle", c = @hawk}'), one_op('"a.b"() {b = "eagle"}')  # fmt: skip
    assert removed_texts(before, after) == {"falcon", "hawk"}


def test_a_name_that_xla_gives_any_program_is_not_the_users():
    before = one_op('"a.b"() {c = @region_0.1, d = @region_hawk.1}')
    assert removed_texts(before, one_op('"a.b"()')) == {"region_hawk.1"}


def unknown(attribute, operands=""):
    """A program whose one op is of a dialect that no reader knows."""
    program = mlir.parse(
        '"builtin.module"() ({\n'
        '  "func.func"() <{function_type = (f32) -> tensor<64xf32>, sym_name = "main"}> ({\n'
        "  ^bb0(%x: f32):\n"
        f'    %0 = "made.up"({operands}) {{{attribute}}} : ({operands and "f32"}) -> tensor<64xf32>\n'
        '    "func.return"(%0) : (tensor<64xf32>) -> ()\n'
        "  }) : () -> ()\n}) : () -> ()\n"
    )
    root = map_ops(program.root, lambda op: replace(op, attrs=op.attrs.updated({UNKNOWN: ""})))
    return program.with_root(root)


def scrubbed_unverified(program, predicate=lambda program: True):
    reduction = Reduction(program, PredicateGate(predicate, lambda each: True))
    reduction.scrub()
    return leftovers(reduction.best), render(reduction.best)


WEIGHTS = f"dense<[{', '.join(['7731.0'] * 63)}, 2.0]> : tensor<64xf32>"


@pytest.mark.parametrize(
    ("attribute", "operands"),
    [
        (f"value = {WEIGHTS}", ""),
        (f'value = dense<"0x{"7731" * 128}"> : tensor<64xf32>', ""),
        (f"value = {WEIGHTS.replace('.0', '').replace('f32', 'i8')}", ""),
        (f"filter = {WEIGHTS}", "%x"),
        (f"parts = [#made.up<{WEIGHTS}>]", "%x"),
    ],
)
def test_the_weights_of_an_unknown_op_go_unless_the_bug_needs_them(attribute, operands):
    program = unknown(attribute, operands)
    left, written = scrubbed_unverified(program)
    assert left == [] and "7731" not in written
    left, written = scrubbed_unverified(program, lambda each: "7731" in render(each))
    assert left == ["the data of made.up"] and "7731" in written


def test_numbers_that_may_say_what_an_unknown_op_does_stay():
    settings = "pads = dense<[[0, 3], [1, 2]]> : tensor<2x2xi64>, scales = dense<[1.0, 2.5]> : tensor<2xf32>"
    left, written = scrubbed_unverified(unknown(settings, "%x"))
    assert left == [] and settings in written


def test_a_constant_that_the_search_never_reached_goes():
    constant = "%0 = stablehlo.constant dense<[7731.0, 2.0]> : tensor<2xf32>"
    program = load(
        f"func.func @main() -> tensor<2xf32> {{\n{constant}\nreturn %0 : tensor<2xf32>\n}}"
    )
    left, written, _ = scrubbed(program)
    assert left == [] and "7.731" not in written
