"""Shortens the axes of a few ops that fail, and makes their inputs plainer, while they still fail."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from ...core.diagnostics import TranslateError
from ...evaluator.numbers import convert
from ...execution.boundary import argument_types
from ...ir import copy_module
from ...tensors import is_inexact, widened
from ...tensors.dtypes import Arrays
from .resizing import free_axes, resize, size_of

_MOST_SHAPES = 300
_MOST_VALUES = 200
"""How many trials each may take. Only another shape has to be compiled."""


class Simplifier:
    """`fails` tries a module on some arguments, or only compiles it if there are none."""

    def __init__(
        self, module: ir.Module, arrays: Arrays | None, fails: Callable[[ir.Module, Arrays | None], bool]
    ) -> None:
        self._module, self._arrays, self._fails = module, arrays, fails
        self._spare = 0

    def shorten_axes(self) -> None:
        self._spare = _MOST_SHAPES
        axes = free_axes(self._module)
        for index in sorted(range(len(axes)), key=lambda index: -size_of(axes[index])):
            size = size_of(free_axes(self._module)[index])
            if size < 2 or self._shortened(index, 1):
                continue
            step = size // 2
            while step:
                if size - step > 1 and self._shortened(index, size - step):
                    size -= step
                    step = min(step, size // 2)
                else:
                    step //= 2

    def simplify_values(self) -> None:
        self._spare = _MOST_VALUES
        for index in range(len(self._arrays or ())):
            assert self._arrays is not None
            for plainer in _plainer(self._arrays[index]):
                if np.array_equal(
                    plainer, self._arrays[index], equal_nan=is_inexact(plainer.dtype)
                ) or self._with(index, plainer):
                    break
            self._zero_parts(index)

    def _shortened(self, index: int, size: int) -> bool:
        module = copy_module(self._module)
        if self._spare <= 0 or not resize(module, free_axes(module)[index], size):
            return False
        if self._arrays is None:
            return self._tried(module, None)
        pairs = list(
            zip(self._arrays, (ir.ShapedType(type_).shape for type_ in argument_types(module)), strict=True)
        )
        starts = [np.array(array[tuple(map(slice, shape))]) for array, shape in pairs]
        ends = [np.array(array[tuple(slice(-size, None) for size in shape)]) for array, shape in pairs]
        return self._tried(module, starts) or self._tried(module, ends)

    def _zero_parts(self, index: int) -> None:
        """Only floats, since an integer may be an index that is promised to be unique."""
        assert self._arrays is not None
        length = self._arrays[index].size // 2 if is_inexact(self._arrays[index].dtype) else 0
        while length and self._spare > 0:
            for start in range(0, self._arrays[index].size, length):
                if (flat := self._arrays[index].flatten())[start : start + length].any():
                    flat[start : start + length] = 0
                    # On nothing but zeros, only garbage in memory would show.
                    if flat.any():
                        self._with(index, flat.reshape(self._arrays[index].shape))
            length //= 2

    def _with(self, index: int, array: NDArray[Any]) -> bool:
        assert self._arrays is not None
        return self._tried(self._module, [*self._arrays[:index], array, *self._arrays[index + 1 :]])

    def _tried(self, module: ir.Module, arrays: Arrays | None) -> bool:
        self._spare -= 1
        try:
            if self._spare < 0 or not self._fails(module, arrays):
                return False
        except TranslateError:  # The reference cannot run it on these values.
            return False
        self._module, self._arrays = module, arrays
        return True


def _plainer(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Floats that are easier to read, the easiest first."""
    if is_inexact(array.dtype):
        with np.errstate(all="ignore"):
            rounded = [np.round(widened(array), decimals) for decimals in (0, 1, 2)]
            choices = [
                np.asarray(convert(np.asarray(own), array.dtype)) for own in (np.ones(array.shape), *rounded)
            ]
        yield from choices
