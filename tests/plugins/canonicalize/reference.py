"""Runs programs before and after `--canonicalize` on the reference interpreter, and compares their bits."""

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo

from stablehlo_translate import load, translate
from stablehlo_translate.ir import (
    dense_from_numpy,
    dtype_of,
    entry_function,
    signature_of,
    to_numpy,
    walk,
    working_on,
)

INTEGERS = {"i4": (-8, 7), "ui4": (0, 15)} | {
    f"{'ui' if unsigned else 'i'}{width}": (0, 2**width - 1)
    if unsigned
    else (-(2 ** (width - 1)), 2 ** (width - 1) - 1)
    for width in (8, 16, 32, 64)
    for unsigned in (False, True)
}
FLOATS = ("f8E4M3FN", "f8E5M2", "bf16", "f16", "f32", "f64")
COMPLEX = ("complex<f32>", "complex<f64>")


def tensor(shape, element):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def special_values(element):
    """An array of the values that break careless rules. Those that traits look for come first."""
    if element == "i1":
        return np.array([False, True])
    dtype = dtype_of(ir.Type.parse(element, ir.Context()))
    if element in INTEGERS:
        lowest, highest = INTEGERS[element]
        numbers = [
            0,
            1,
            -1 if lowest else highest,
            lowest,
            highest,
            2,
            3,
            7,
            highest - 1,
            highest // 3,
            lowest // 3,
        ]
        return np.array(numbers, np.int64 if lowest else np.uint64).astype(dtype)
    numbers = [
        0.0,
        -0.0,
        1.0,
        -np.inf,
        np.inf,
        np.nan,
        -1.0,
        0.1,
        2.5,
        -3.5,
        300.7,
        6e-8,
        1e-40,
        5e-324,
        3e38,
        1e308,
    ]
    if element in COMPLEX:
        numbers = [
            complex(*pair) for pair in zip(numbers * 2, [0.0] * len(numbers) + numbers[::-1], strict=True)
        ]
    with np.errstate(all="ignore"):
        return np.array(numbers).astype(dtype)


def literal(array):
    """Exact text for the elements of an array. One element gives a splat."""
    if not array.size:
        return "dense<>"
    if array.dtype == bool:
        return f"dense<{str(array.item() if array.size == 1 else array.tolist()).lower()}>"
    return f'dense<"0x{array.tobytes().hex()}">'


def evaluate(text, inputs=()):
    module = load(text).module
    with working_on(module):
        types = signature_of(entry_function(module)).inputs
        arguments = [
            dense_from_numpy(np.asarray(array), type_) for array, type_ in zip(inputs, types, strict=True)
        ]
        return [np.array(to_numpy(each)) for each in _stablehlo.eval_module(module, arguments)]


def bits(array):
    """The shape and the bytes, with every NaN made the same."""
    flat = np.array(array).reshape(-1)
    if flat.dtype.kind == "c":
        flat = flat.view(flat.real.dtype)
    with np.errstate(all="ignore"):
        is_nan = flat != flat
    return array.shape, is_nan.tolist(), flat[~is_nan].tobytes()


def same_results(before, after, inputs=()):
    return list(map(bits, evaluate(before, inputs))) == list(map(bits, evaluate(after, inputs)))


def canonical(text, **options):
    """The simplified text, which a second run must leave alone."""
    once = translate(text, "canonicalize", **options).text
    assert translate(once, "canonicalize", **options).text == once
    return once


def op_names(text):
    """The ops that do some work, in order."""
    module = load(text).module
    names = (op.name for op in walk(module.operation))
    idle = ("builtin.module", "func.func", "func.return", "stablehlo.return")
    return [name.removeprefix("stablehlo.") for name in names if name not in idle]


def rule_counts(result):
    rows = (row.split() for row in result.diagnostics[-1].message.splitlines()[1:])
    return {name: int(count.replace(",", "")) for count, name in rows}
