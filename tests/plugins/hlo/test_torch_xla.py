"""What torch_xla writes that XLA's own importer, or one device, does not take."""

import numpy as np
import pytest

from stablehlo_translate import TranslateError, check_model, check_ops, run_program, translate
from stablehlo_translate.schemas import report_pb2
from support import assert_close, f32, run_on_xla

SUM = "sum { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] add(a, b) }"


def module(*lines, header=""):
    return "\n".join([f"HloModule m{header}", SUM, "ENTRY main {", *lines, "}", ""])


@pytest.mark.parametrize(
    ("collective", "more", "wanted"),
    [("reduce-scatter", ", to_apply=sum", [2, 4]), ("all-gather", "", [1, 2, 3, 4] * 2)],
)
def test_a_scalar_operand_only_orders_a_collective(collective, more, wanted):
    program = module(
        "g = f32[4] constant({1, 2, 3, 4})",
        "order = f32[] constant(7)",
        f"ROOT c = (f32[{len(wanted)}], f32[]) {collective}(g, order), replica_groups={{{{0,1}}}}, dimensions={{0}}{more}",
        header=", replica_count=2",
    )
    assert_close(run_program(program, engine="spec"), [wanted, 7], 0)


def call(name, scales, zero_points, axis=""):
    settings = f"scale={scales},zero_point={zero_points},{axis}storage_type=i8,expressed_type=f32,storage_min=-127,storage_max=127"
    return f'custom_call_target="mhlo.uniform_{name}", api_version=API_VERSION_TYPED_FFI, backend_config={{{settings}}}'


@pytest.mark.parametrize("axis", [0, 1])
def test_dequantize_of_a_plain_argument(axis):
    stored, along = np.int8([[2, -4], [6, 8]]), (2, 1) if axis == 0 else (1, 2)
    settings = call("dequantize", [0.5, 0.25], [1, -2], f"quantization_dimension={axis},")
    program = module("w = s8[2,2] parameter(0)", f"ROOT y = f32[2,2] custom-call(w), {settings}")
    wanted = (stored - np.reshape([1, -2], along)) * np.reshape([0.5, 0.25], along)
    assert_close(run_on_xla(translate(program, "legalize").text, stored), [wanted], 0)


def test_quantized_values_that_pass_through_other_ops():
    program = module(
        "x = f32[4] parameter(0)",
        f"q = s8[4] custom-call(x), {call('quantize', [0.5], [1])}",
        "r = s8[2,2] reshape(q)",
        f"ROOT y = f32[2,2] custom-call(r), {call('dequantize', [0.5], [1])}",
    )
    assert_close(run_program(program, [f32(0.3, 1.1, 100, -100)]), [[[0.5, 1], [63, -64]]], 0)


def manual(sharding, part, *body, result=None):
    result, result_sharding = result or (part, sharding)
    return module(
        "x = f32[4,2] parameter(0)",
        f's = f32[4,2] custom-call(x), custom_call_target="Sharding", sharding={sharding}',
        f'p = {part} custom-call(s), custom_call_target="SPMDFullToShardShape", sharding={{manual}}',
        *body,
        f'm = {result} custom-call(r), custom_call_target="Sharding", sharding={{manual}}',
        f'w = f32[4,2] custom-call(m), custom_call_target="SPMDShardToFullShape", sharding={result_sharding}',
        "ROOT y = f32[4,2] add(w, x)",
        header=", num_partitions=4",
    )


X = np.arange(8, dtype=np.float32).reshape(4, 2)
REVERSED = manual(
    "{devices=[2,1,2]<=[4] last_tile_dim_replicate}", "f32[2,2]", "r = f32[2,2] reverse(p), dimensions={0}"
)
NUMBERED = ("i = u32[] partition-id()", "f = f32[] convert(i)", "r = f32[2,1] broadcast(f), dimensions={}")
SUMMED = "r = f32[1,2] all-reduce(p), channel_id=1, replica_groups={{0,1},{2,3}}, use_global_device_ids=true, to_apply=sum"


@pytest.mark.parametrize(
    ("program", "wanted"),
    [
        (REVERSED, X[[1, 0, 3, 2]]),
        (manual("{devices=[2,2]<=[2,2]T(1,0)}", "f32[2,1]", *NUMBERED), [[0, 2], [0, 2], [1, 3], [1, 3]]),
        (manual("{devices=[4,1]0,2,1,3}", "f32[1,2]", SUMMED), X + X[[2, 3, 0, 1]]),
    ],
    ids=["replicated", "numbered", "summed"],
)
def test_a_manual_region_without_its_shardings(program, wanted):
    plain = translate(program, "legalize", drop_shardings=True).text
    assert "custom_call" not in plain
    assert_close(run_on_xla(plain, X), [X + wanted], 0)


def test_a_manual_region_that_does_not_say_how_it_is_cut():
    with pytest.raises(TranslateError, match="nothing says how"):
        translate(
            manual("{replicated}", "f32[2,2]", "r = f32[2,2] negate(p)"), "legalize", drop_shardings=True
        )


@pytest.mark.slow
def test_a_manual_region_is_checked_whole():
    checked = check_model(REVERSED, [X], backend="xla", by="op")
    assert {step.status for step in (*checked.report.steps, checked.report.whole)} == {report_pb2.PASSED}
    assert check_ops(REVERSED, [X], backend="xla", jobs=1)


@pytest.mark.parametrize("engine", ["spec", "reference"])
def test_a_manual_region_runs_on_an_engine_with_one_device(engine):
    assert_close(run_program(REVERSED, [X], engine=engine), [X + X[[1, 0, 3, 2]]], 0)
