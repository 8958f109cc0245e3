"""StableHLO's reference interpreter. It aborts on what it cannot run, so everything is checked first."""

from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo
from numpy.typing import NDArray

from stablehlo_translate import Compilation, Executable, TranslateError, check_size
from stablehlo_translate.execution import UnusableBackendError
from stablehlo_translate.execution.boundary import wrap_main
from stablehlo_translate.execution.capabilities import unsupported_by_reference
from stablehlo_translate.ir import (
    Value,
    byte_size,
    create,
    dense_from_numpy,
    dtype_of,
    element_type_name,
    engine_diagnostics,
    entry_function,
    error_at,
    functions_of,
    run_passes,
    signature_of,
    string_attribute,
    to_numpy,
    walk,
)
from stablehlo_translate.lowering import (
    SAY_WHAT_IT_MEANS,
    inline_calls,
    lower_quantized,
    lower_to_stablehlo,
    make_runnable,
    require_static,
    widen_accumulators,
)
from stablehlo_translate.lowering.shardings.annotations import drop_any_shardings
from stablehlo_translate.tensors.dtypes import Arrays

from .reference_bugs import work_around_bugs


def compile(compilation: Compilation) -> Executable:
    if compilation.options:
        raise UnusableBackendError("the reference backend takes no --backend-option")
    module = compilation.module
    if compilation.variant:
        raise TranslateError(f"the reference backend has no variant '{compilation.variant}'")
    make_runnable(module)
    lower_to_stablehlo(module)
    drop_any_shardings(module)
    lower_quantized(module)
    run_passes(module, "func.func(stablehlo-legalize-deprecated-ops{fail-on-unused=false})")
    signatures = map(signature_of, functions_of(module).values())
    if any(
        not isinstance(type_, ir.ShapedType)
        for signature in signatures
        for type_ in (*signature.inputs, *signature.results)
    ):
        # The interpreter's calls carry only tensors.
        inline_calls(module, entry=entry_function(module))
    widen_accumulators(module)
    work_around_bugs(module)
    ops = walk(module.operation)
    if op := unsupported_by_reference(ops):
        name = string_attribute(op, "call_target_name")
        message = f"the reference engine cannot run '{f'{op.name} @{name}' if name else op.name}'"
        raise error_at(op, message, hint=SAY_WHAT_IT_MEANS if name else "")
    require_static(module)
    check_size(max((byte_size(type_) for op in ops for type_ in op.results.types), default=0), "one value")
    if any(op.name == "interpreter.run_parallel" for op in ops):
        # The interpreter's processes are threads that share the context, which otherwise has no locks.
        module.context.enable_multithreading(True)
    signature = signature_of(entry_function(module))
    if any(map(_is_complex, signature.results)):
        wrap_main(module, signature.inputs, lambda _type, given, _body: next(given), _real_parts)

    def execute(arrays: Arrays) -> list[NDArray[Any]]:
        arguments = list(map(dense_from_numpy, arrays, signature.inputs))
        with engine_diagnostics(module.context) as said:
            try:
                parts = map(to_numpy, _stablehlo.eval_module(module, arguments))
            except ValueError as error:
                raise TranslateError(*said or [str(error)]) from None  # type: ignore[list-item]
        return [
            _joined(next(parts), next(parts), type_) if _is_complex(type_) else next(parts)
            for type_ in signature.results
        ]

    return execute


def _is_complex(type_: ir.Type) -> bool:
    return element_type_name(type_).startswith("complex")


def _real_parts(value: Value, body: ir.Block) -> list[Value]:
    """Split a complex value into its two parts, since returning a complex value aborts some engines."""
    if not _is_complex(value.type):
        return [value]
    return [create(f"stablehlo.{part}", [value], None, at=body).result for part in ("real", "imag")]


def _joined(real: NDArray[Any], imaginary: NDArray[Any], type_: ir.Type) -> NDArray[Any]:
    # Not `real + 1j * imaginary`, which turns an infinite part into NaN.
    joined = np.empty(real.shape, dtype_of(type_))
    joined.real, joined.imag = real, imaginary
    return joined
