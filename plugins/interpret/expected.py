"""`--expected`: compares a run's results with the framework's own."""

from collections.abc import Sequence

from jaxlib.mlir import ir

from stablehlo_translate import Call, ToleranceOptions, TranslateError
from stablehlo_translate.checking.expected import top_choices, why_not_expected
from stablehlo_translate.checking.truth.oracle import Oracle
from stablehlo_translate.execution.sources import OtherSources
from stablehlo_translate.execution.spec import Reference
from stablehlo_translate.tensors import LazyTensor, deviation, read_all, worst_deviation
from stablehlo_translate.tensors.dtypes import Arrays


def check_expected(
    call: Call, found: Arrays, expected: Arrays, module: ir.Module | None, arguments: Sequence[LazyTensor]
) -> None:
    """Compare results with `--expected`, and raise an error if they are wrong."""
    options, error = call.options(ToleranceOptions), worst_deviation(list(map(deviation, found, expected)))
    figures = f"relative error {error.relative_error:.1e}, largest difference {error.max_abs_error:.2g}"
    if error.not_finite:
        figures = f"NaN or infinity differs in {error.not_finite:,} element(s)"
    for index, rows, agreeing in top_choices(found, expected)[:1]:
        figures += f"; the top choice of result {index} agrees in {agreeing:,} of {rows:,} row(s)"

    def read() -> Arrays:
        call.report("they are not equal, so the reference runs to see whether rounding explains that")
        return read_all(arguments)

    oracle = None if module is None else Oracle(module, Reference.of(call), "model")
    with OtherSources(call) as sources:
        problem, hint = why_not_expected(found, expected, options, oracle, read, sources)
    if problem:
        raise TranslateError(f"the results are not the expected ones ({figures}): {problem}", hint=hint)
    call.report(f"the results agree with --expected: {figures}")
