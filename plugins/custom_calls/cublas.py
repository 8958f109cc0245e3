"""cuBLAS gemm and cuBLASLt matmul: `activation(alpha * dot(a, b) + beta * c + bias)`."""

import re

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo

from stablehlo_translate.ir import Builder, Value, dtype_of, result_tensors, string_attribute, to_numpy
from stablehlo_translate.ir.ops.calls import call_settings
from stablehlo_translate.tensors import float_limits

from . import gpu

_ACTIVATIONS: dict[str, gpu.Activation] = {"RELU": gpu.relu, "GELU": gpu.gelu, "SILU": gpu.silu}
_MINOR_AXIS = re.compile(r"\]\{(\d+)")


def matmul(call: ir.Operation) -> list[Value] | None:
    """Lower a cuBLAS matmul.

    With an epilogue that ends in AUX, it also gives the value before the activation. One on fp8 also takes
    the scales of a and b, perhaps of c, and perhaps of its result, whose largest size it may give too.
    """
    config = call_settings(call)
    config = config.get("gemmbackendconfig", config)
    epilogue = set(str(config.get("epilogue", "DEFAULT")).split("_"))
    beta, has_bias = float(config.get("beta", 0)), "BIAS" in epilogue
    if (
        "dotdimensionnumbers" not in config
        or not epilogue <= {"DEFAULT", "BIAS", "AUX", *_ACTIVATIONS}
        or len(call.operands) < 2 + bool(beta) + has_bias
    ):
        return None
    build, operands = Builder(call), list(call.operands)
    type_ = gpu.working_type(result_tensors(call)[0])
    scales: list[Value] = []
    if string_attribute(call, "call_target_name").endswith("$f8"):
        scales = [own for own in operands if not ir.ShapedType(own.type).rank]
        operands = [own for own in operands if ir.ShapedType(own.type).rank]
        if len(scales) not in (2, 3, 4) or len(operands) != 2 + bool(beta) + has_bias:
            return None
        operands[:2] = (build.convert(own, type_.element_type) for own in operands[:2])

    def times(value: Value, factors: list[Value]) -> Value:
        for factor in factors:
            spread = build.broadcast(build.convert(factor, type_.element_type), type_.shape)
            value = build.op("multiply", value, spread)
        return value

    precisions = config.get("precisionconfig", {}).get("operandprecision") or ["DEFAULT"] * 2
    value = build.op(
        "dot_general",
        *operands[:2],
        type_=type_,
        dot_dimension_numbers=gpu.dot_axes(config["dotdimensionnumbers"]),
        precision_config=ir.ArrayAttr.get([_stablehlo.PrecisionAttr.get(name) for name in precisions]),
    )
    real, imaginary = float(config.get("alphareal", 0)), float(config.get("alphaimag", 0))
    value = gpu.scaled(build, times(value, scales[:2]), complex(real, imaginary) if imaginary else real)
    if beta:
        addend = times(build.convert(operands[2], type_.element_type), scales[2:-1])
        value = build.op("add", value, gpu.scaled(build, addend, beta))
    if has_bias:
        bias, axis = operands[2 + bool(beta)], _minor_axis(call, type_.rank)
        if ir.ShapedType(bias.type).shape != [type_.shape[axis]]:
            return None
        value = build.op(
            "add", value, build.broadcast(build.convert(bias, type_.element_type), type_.shape, [axis])
        )
    activated = next((apply(build, value) for name, apply in _ACTIVATIONS.items() if name in epilogue), value)
    more = [value] if "AUX" in epilogue else []
    if config.get("damaxoutput"):
        more.append(build.reduce("maximum", build.op("abs", activated), range(type_.rank)))
    if scales and (dtype := dtype_of(result_tensors(call)[0])).itemsize == 1:
        # A result of fp8 saturates.
        most = float(float_limits(dtype).max)
        scaled = times(activated, scales[2:][-1:])
        activated = build.op("clamp", build.full(-most, type_), scaled, build.full(most, type_))
    return gpu.with_workspace(call, [activated, *more])


def _minor_axis(call: ir.Operation, rank: int) -> int:
    """The axis of the result whose elements are neighbours in memory. The bias lies along it."""
    if isinstance(layouts := call.attributes.get("result_layouts"), ir.ArrayAttr):
        return int(to_numpy(layouts[0])[0])
    found = _MINOR_AXIS.search(string_attribute(call, "xla_shape"))
    return int(found[1]) if found else rank - 1
