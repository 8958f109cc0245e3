"""Values of bounded size at the boundary. XLA holds them at their bounds, and we at their true sizes."""

from collections.abc import Iterator

import numpy as np
from jaxlib.mlir import ir

from stablehlo_translate.execution.boundary import argument_types, result_types, wrap_main
from stablehlo_translate.ir import Builder, Value, shape_of
from stablehlo_translate.ir.types import bounded_shape
from stablehlo_translate.tensors.dtypes import Arrays


class Bounds:
    """Makes `@main` take and give each such value at its bounds, followed by its dynamic sizes."""

    def __init__(self, module: ir.Module) -> None:
        arguments, results = argument_types(module), result_types(module)
        self._arguments = [(_dynamic_axes(type_), _at_bounds(type_)) for type_ in arguments]
        self._results = list(map(_dynamic_axes, results))
        if any(map(_dynamic_axes, (*arguments, *results))):
            inputs = [
                own
                for type_ in arguments
                for own in (_static_type(type_), *[_size_type()] * len(_dynamic_axes(type_)))
            ]
            wrap_main(module, inputs, _with_sizes_set, _with_sizes)

    def padded(self, arrays: Arrays) -> Arrays:
        padded = []
        for array, (axes, bounds) in zip(arrays, self._arguments, strict=True):
            margins = (
                [(0, bound - size) for bound, size in zip(bounds, array.shape, strict=True)] if axes else []
            )
            padded += [np.pad(array, margins) if axes else array]
            padded += [np.array(array.shape[axis], np.int32) for axis in axes]
        return padded

    def trimmed(self, arrays: Arrays) -> Arrays:
        trimmed, remaining = [], iter(arrays)
        for axes in self._results:
            array = next(remaining)
            for axis in axes:
                array = array[(*[slice(None)] * axis, slice(int(next(remaining))))]
            trimmed.append(array)
        return trimmed


def _dynamic_axes(type_: ir.Type) -> list[int]:
    pairs = enumerate(zip(shape_of(type_), bounded_shape(type_), strict=True))
    return [axis for axis, (size, bound) in pairs if size is None and bound is not None]


def _at_bounds(type_: ir.Type) -> list[int]:
    return [size or 0 for size in bounded_shape(type_)]


def _static_type(type_: ir.Type) -> ir.Type:
    element_type = ir.ShapedType(type_).element_type
    return ir.RankedTensorType.get(_at_bounds(type_), element_type) if _dynamic_axes(type_) else type_


def _size_type() -> ir.Type:
    return ir.RankedTensorType.get([], ir.IntegerType.get_signless(32))


def _with_sizes_set(type_: ir.Type, given: Iterator[Value], body: ir.Block) -> Value:
    value = next(given)
    for axis in _dynamic_axes(type_):
        value = Builder(body).op("set_dimension_size", value, next(given), dimension=axis)
    return value


def _with_sizes(value: Value, body: ir.Block) -> list[Value]:
    build, axes, bounds = Builder(body), _dynamic_axes(value.type), _at_bounds(value.type)
    sizes = [build.op("get_dimension_size", value, dimension=axis) for axis in axes]
    # How a device lays out a result of dynamic size is its own affair.
    for axis in axes:
        value = build.op("set_dimension_size", value, build.full(bounds[axis], _size_type()), dimension=axis)
    return [value, *sizes]
