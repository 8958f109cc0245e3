"""cuDNN's convolution of floats, and its two gradients. All three state the forward window and axes."""

from typing import Any, NamedTuple

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo
from numpy.typing import NDArray

from stablehlo_translate.ir import Builder, Value, dense_from_numpy, result_tensors
from stablehlo_translate.ir.ops.calls import call_settings

from . import gpu

_MODES = ("kNone", "kSigmoid", "kRelu", "kRelu6", "kReluX", "kTanh", "kBandPass", "kElu", "kLeakyRelu")
"""The activation modes in the order of their numbers, which older dumps give in place of names."""


class _Axes(NamedTuple):
    """Of one tensor. A kernel has its output features first, and its input features second."""

    batch: int
    feature: int
    spatial: list[int]

    def swapped(self) -> "_Axes":
        return _Axes(self.feature, self.batch, self.spatial)


class _Geometry(NamedTuple):
    """A convolution's attributes, with an array over the spatial axes for each part of its window."""

    input: _Axes
    kernel: _Axes
    output: _Axes
    strides: NDArray[np.int64]
    low: NDArray[np.int64]
    high: NDArray[np.int64]
    input_dilation: NDArray[np.int64]
    kernel_dilation: NDArray[np.int64]
    reversal: NDArray[np.int64]
    feature_groups: int
    batch_groups: int


def convolution(call: ir.Operation) -> list[Value] | None:
    """`activation(scale * convolution + side_scale * side + bias)`."""
    if (geometry := _geometry_of(call)) is None:
        return None
    build, operands, config = Builder(call), list(call.operands), _config_of(call)
    value = _convolved(call, operands[0], operands[1], geometry)
    element, shape = ir.ShapedType(value.type).element_type, ir.ShapedType(value.type).shape
    if len(operands) > 3:
        side = gpu.scaled(build, build.convert(operands[3], element), float(config.get("sideinputscale", 0)))
        value = build.op("add", value, side)
    if len(operands) > 2:
        bias = build.broadcast(build.convert(operands[2], element), shape, [geometry.output.feature])
        value = build.op("add", value, bias)
    activated = _activate(build, value, config)
    return None if activated is None else gpu.with_workspace(call, [activated])


def input_gradient(call: ir.Operation) -> list[Value] | None:
    """From the output's gradient and the kernel."""
    if (forward := _geometry_of(call)) is None or forward.batch_groups > 1:
        return None
    build, (gradient, kernel, *_) = Builder(call), call.operands
    inputs, taps, outputs = _extents(forward, result_tensors(call)[0], kernel.type, gradient.type)
    low = taps - 1 - forward.low
    backward = forward._replace(
        input=forward.output,
        kernel=forward.kernel.swapped(),
        output=forward.input,
        strides=forward.input_dilation,
        input_dilation=forward.strides,
        low=low,
        high=inputs + taps - 1 - outputs - low,
        reversal=0 * forward.reversal,
    )
    kernel = _reversed(build, _regrouped(build, kernel, forward), forward.kernel, 1 - forward.reversal)
    return gpu.with_workspace(call, [_convolved(call, gradient, kernel, backward)])


def kernel_gradient(call: ir.Operation) -> list[Value] | None:
    """From the input and the output's gradient, with the batch as the axis that is summed."""
    if (forward := _geometry_of(call)) is None or forward.batch_groups > 1:
        return None
    given, gradient, *_ = call.operands
    inputs, taps, outputs = _extents(forward, given.type, result_tensors(call)[0], gradient.type)
    backward = forward._replace(
        input=forward.input.swapped(),
        kernel=forward.output.swapped(),
        output=forward.kernel.swapped(),
        strides=forward.kernel_dilation,
        kernel_dilation=forward.strides,
        high=outputs + taps - 1 - inputs - forward.low,
        reversal=0 * forward.reversal,
        feature_groups=1,
        batch_groups=forward.feature_groups,
    )
    value = _convolved(call, given, gradient, backward)
    return gpu.with_workspace(call, [_reversed(Builder(call), value, forward.kernel, forward.reversal)])


def _geometry_of(call: ir.Operation) -> _Geometry | None:
    """Our HLO reader keeps it in `xla.convolution`. None without that, or for a call on integers."""
    stored, operands = call_settings(call, "xla.convolution"), list(call.operands)
    if (
        not stored
        or len(operands) < 2
        or not all(map(_holds_floats, (result_tensors(call)[0], operands[0].type)))
    ):
        return None
    numbers, window = stored["dimensionnumbers"], stored["window"]["dimensions"]

    def axes(tensor: str, first: str = "batch", second: str = "feature") -> _Axes:
        batch, feature = (numbers[f"{tensor}{name}dimension"] for name in (first, second))
        return _Axes(batch, feature, numbers[f"{tensor}spatialdimensions"])

    keys = ("stride", "paddinglow", "paddinghigh", "basedilation", "windowdilation", "windowreversal")
    return _Geometry._make(
        [
            *(axes("input"), axes("kernel", "outputfeature", "inputfeature"), axes("output")),
            *(np.array([axis[key] for axis in window], np.int64) for key in keys),
            *(stored[key] or 1 for key in ("featuregroupcount", "batchgroupcount")),
        ]
    )


def _config_of(call: ir.Operation) -> dict[str, Any]:
    config = call_settings(call)
    return dict(config.get("cudnnconvbackendconfig", config))


def _extents(forward: _Geometry, *types: ir.Type) -> list[NDArray[np.int64]]:
    """How far the input, the kernel and the output reach along the spatial axes, with the gaps in them."""
    steps = forward.input_dilation, forward.kernel_dilation, forward.strides
    return [
        (np.array(ir.ShapedType(type_).shape)[axes.spatial] - 1) * step + 1
        for type_, axes, step in zip(types, forward[:3], steps, strict=True)
    ]


def _regrouped(build: Builder, kernel: Value, forward: _Geometry) -> Value:
    """Move a kernel's groups from its output features to its input features."""
    if (groups := forward.feature_groups) == 1:
        return kernel
    size = ir.ShapedType(kernel.type).shape[forward.kernel.batch] // groups
    parts = [build.slice(kernel, forward.kernel.batch, own * size, (own + 1) * size) for own in range(groups)]
    return build.op("concatenate", *parts, dimension=forward.kernel.feature)


def _reversed(build: Builder, kernel: Value, axes: _Axes, flags: NDArray[np.int64]) -> Value:
    chosen = [axis for axis, flag in zip(axes.spatial, flags, strict=True) if flag]
    return build.op("reverse", kernel, dimensions=chosen) if chosen else kernel


def _convolved(call: ir.Operation, given: Value, kernel: Value, geometry: _Geometry) -> Value:
    """In the shape of the call's first result, and times its scale."""
    build, padding = Builder(call), np.stack([geometry.low, geometry.high], 1)
    padding_type = ir.RankedTensorType.get(list(padding.shape), ir.IntegerType.get_signless(64))
    value = build.op(
        "convolution",
        given,
        kernel,
        type_=gpu.working_type(result_tensors(call)[0]),
        dimension_numbers=_stablehlo.ConvDimensionNumbers.get(
            *geometry.input, *geometry.kernel.swapped(), *geometry.output
        ),
        window_strides=geometry.strides.tolist(),
        padding=dense_from_numpy(padding, padding_type),
        lhs_dilation=geometry.input_dilation.tolist(),
        rhs_dilation=geometry.kernel_dilation.tolist(),
        window_reversal=ir.DenseBoolArrayAttr.get(geometry.reversal.astype(bool).tolist()),
        feature_group_count=geometry.feature_groups,
        batch_group_count=geometry.batch_groups,
    )
    return gpu.scaled(build, value, float(_config_of(call).get("convresultscale", 1)))


def _activate(build: Builder, value: Value, config: dict[str, Any]) -> Value | None:
    def where_negative(other: Value) -> Value:
        return build.op("select", build.compare(value, "GT", build.full(0, value.type)), value, other)

    mode = str(config.get("activationmode", "kNone"))
    match dict(zip(map(str, range(len(_MODES))), _MODES, strict=True)).get(mode, mode):
        case "kNone":
            return value
        case "kRelu":
            return gpu.relu(build, value)
        case "kRelu6":
            return build.op("minimum", gpu.relu(build, value), build.full(6, value.type))
        case "kSigmoid":
            return build.op("logistic", value)
        case "kTanh":
            return build.op("tanh", value)
        case "kElu":
            return where_negative(build.op("exponential_minus_one", value))
        case "kLeakyRelu":
            return where_negative(gpu.scaled(build, value, float(config.get("leakyrelualpha", 0))))
    return None


def _holds_floats(type_: ir.Type) -> bool:
    return isinstance(ir.ShapedType(type_).element_type, ir.FloatType)
