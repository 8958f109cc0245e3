"""Backends with a fault of the test's choosing, and small models with layers."""

import numpy as np

from stablehlo_translate import Registry
from stablehlo_translate.execution import find_backend

ROW = "tensor<8xf32>"


def backend_that(spoil, *, refuses=""):
    """A right backend whose results go through `spoil(text, arguments, result)`."""

    def compile(compilation):
        text = str(compilation.module)
        if refuses and refuses in text:
            raise ValueError("no kernel")
        run = find_backend(Registry(), "spec").compile(compilation.module)

        def execute(arrays):
            with np.errstate(all="ignore"):
                return [np.asarray(spoil(text, arrays, result), result.dtype) for result in run(arrays)]

        return execute

    return compile


def off_by(share, op="sine"):
    return backend_that(
        lambda text, _, result: result * (1 + share) if f"stablehlo.{op} " in text else result
    )


def layers(*ops, named=True):
    """Each op is a layer of its own: `h/0`, `h/1` and so on."""
    lines = [
        f"  %{number + 1} = stablehlo.{op} %{number} : {ROW}" + (f' loc("h/{number}/{op}")' if named else "")
        for number, op in enumerate(ops)
    ]
    return "\n".join(
        [f"func.func @main(%0: {ROW}) -> {ROW} {{", *lines, f"  return %{len(ops)} : {ROW}", "}"]
    )
