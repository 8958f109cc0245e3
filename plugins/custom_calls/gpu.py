"""What XLA's calls of cuBLAS and cuDNN share: their configuration, activations and workspace."""

import math
from collections.abc import Callable
from typing import Any

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo

from stablehlo_translate.ir import Builder, Value, element_type_name, result_tensors

Activation = Callable[[Builder, Value], Value]


def dot_axes(config: dict[str, Any]) -> ir.Attribute:
    """The dimension numbers of a JSON message, which holds 64-bit integers as strings."""
    kinds = ("lhsbatch", "rhsbatch", "lhscontracting", "rhscontracting")
    axes: list[Any] = [[int(axis) for axis in config.get(f"{kind}dimensions", ())] for kind in kinds]
    return _stablehlo.DotDimensionNumbers.get(*axes)


def working_type(result: ir.ShapedType) -> ir.RankedTensorType:
    """The type to compute a result in. The libraries sum narrow floats in f32, and round once at the end."""
    element = result.element_type
    is_narrow = isinstance(element, ir.FloatType) and element.width < 32
    return ir.RankedTensorType.get(result.shape, ir.F32Type.get() if is_narrow else element)


def with_workspace(call: ir.Operation, values: list[Value]) -> list[Value] | None:
    """The values in the call's types, and zeros for the bytes of scratch memory that it may give too."""
    build, types = Builder(call), result_tensors(call)
    scratch = types[len(values) :]
    if len(types) < len(values) or any(element_type_name(type_) not in ("i8", "ui8") for type_ in scratch):
        return None
    results = [build.convert(value, type_.element_type) for value, type_ in zip(values, types, strict=False)]
    return [*results, *(build.full(0, type_) for type_ in scratch)]


def scaled(build: Builder, value: Value, factor: complex) -> Value:
    return value if factor == 1 else build.op("multiply", value, build.full(factor, value.type))


def relu(build: Builder, value: Value) -> Value:
    return build.op("maximum", value, build.full(0, value.type))


def silu(build: Builder, value: Value) -> Value:
    return build.op("multiply", value, build.op("logistic", value))


def gelu(build: Builder, value: Value) -> Value:
    """GELU in its approximation by tanh, which is the one that cuBLASLt has."""
    cube = build.op("multiply", value, build.op("multiply", value, value))
    inner = scaled(build, build.op("add", value, scaled(build, cube, 0.044715)), math.sqrt(2 / math.pi))
    gate = scaled(build, build.op("add", build.full(1, value.type), build.op("tanh", inner)), 0.5)
    return build.op("multiply", value, gate)
