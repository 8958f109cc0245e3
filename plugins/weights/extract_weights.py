"""The `--extract-weights` translation."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from jaxlib.mlir import ir
from numpy.typing import NDArray

from stablehlo_translate import (
    BundleOptions,
    EntryOptions,
    ProgramCall,
    TranslateError,
    UsageError,
)
from stablehlo_translate.ir import (
    CONSTANTS,
    CallGraph,
    argument_names,
    diagnostic_at,
    dtype_of,
    element_count,
    entry_function,
    error_at,
    has_data,
    is_resource,
    location_name,
    resource_name,
    store_argument_names,
    to_numpy,
    walk,
)
from stablehlo_translate.lowering import constants_to_arguments, inline_calls, is_within_reach
from stablehlo_translate.run.side_files import writing_side_file
from stablehlo_translate.tensors import (
    LazyTensor,
    fits_safetensors,
    name_parts,
    open_tensors,
    write_safetensors,
)


def run(call: ProgramCall) -> None:
    if call.one_of_several or "split_input_file" in call.options.given:
        raise UsageError("--extract-weights names one file, so it takes one program")
    module, path = call.program.module, Path(call.argument)
    main, limit = (
        entry_function(module, call.options(EntryOptions).entry),
        call.options(BundleOptions).max_constant_elements,
    )
    old_names = argument_names(main)
    _refuse_to_lose_weights(path, old_names)
    called = CallGraph(module).needed_by(main).values()
    if any(_weights_in(function, limit) for function in called):
        inline_calls(module, composites=False, entry=main)
    uses: dict[tuple[ir.Attribute, ir.Type, str], list[ir.Operation]] = defaultdict(list)
    staying = []
    for op in _weights_in(module.operation, limit):
        if is_within_reach(op, main) and _can_be_stored(op.result.type):
            uses[op.attributes["value"], op.result.type, _name_of(op)].append(op)
        else:
            staying.append(op)
    if staying:
        message = (
            f"{len(staying)} constant(s) stay: no argument can reach them, or the format lacks their type"
        )
        call.report(diagnostic_at(staying[0], message, "note"))
    if not uses:
        call.report(f"the program has no weights to extract, so '{path}' is not written", "warning")
        return

    named = dict(zip(_unique((name for _, _, name in uses), old_names), uses.values(), strict=True))
    # The old program must never meet the new weights, even after a kill. But a later stage may need them.
    is_read = path.resolve() in map(Path.resolve, call.options.files("read"))
    with writing_side_file(path, waits=not is_read) as stream:
        write_safetensors(stream, {name: _as_tensor(ops[0]) for name, ops in named.items()})
    constants_to_arguments(main, list(named.items()))
    # As attributes, since the names must outlive printing and --strip-debuginfo.
    store_argument_names(main, {index: name for index, name in enumerate([*old_names, *named]) if name})
    call.report(f"moved {len(named):,} weight(s) to '{path}'")


def _weights_in(root: ir.Operation, most_elements: int) -> list[ir.Operation]:
    weights = []
    for op in walk(root):
        if op.name in CONSTANTS and isinstance(op.result.type, ir.RankedTensorType):
            value = op.attributes["value"]
            is_dense = isinstance(value, ir.DenseElementsAttr) and not value.is_splat
            if (is_resource(value) and has_data(value)) or (
                is_dense and (element_count(value.type) or 0) > most_elements
            ):
                weights.append(op)
    return weights


def _can_be_stored(type_: ir.Type) -> bool:
    with suppress(TranslateError):
        return fits_safetensors(dtype_of(type_))
    return False


def _name_of(op: ir.Operation) -> str:
    value = op.attributes["value"]
    return (is_resource(value) and resource_name(value)) or re.sub(
        r"^jit\([^/]*\)/?", "", location_name(op.location)
    )


def _unique(names: Iterable[str], taken: Iterable[str]) -> Iterator[str]:
    """Names that bind to one argument each, however they are spelled."""
    seen = set(map(name_parts, taken))
    copies: Counter[str] = Counter()
    for given in names:
        # The format keeps one name for itself, and argN would name another argument.
        is_usable = name_parts(given) and given != "__metadata__" and given.rstrip("0123456789") != "arg"
        name = stem = given if is_usable else "weight"
        while name_parts(name) in seen:
            copies[stem] += 1
            name = f"{stem}_{copies[stem]}"
        seen.add(name_parts(name))
        yield name


def _as_tensor(op: ir.Operation) -> LazyTensor:
    type_ = ir.RankedTensorType(op.result.type)
    return LazyTensor(dtype_of(type_), tuple(type_.shape), partial(_read, op))


def _read(op: ir.Operation) -> NDArray[Any]:
    try:
        return to_numpy(op.attributes["value"])
    except TranslateError as error:
        raise error_at(op, error.diagnostics[0].message) from None


def _refuse_to_lose_weights(path: Path, names: list[str]) -> None:
    """Refuse to replace a checkpoint that the program still needs, as when run again on its own output."""
    try:
        stored = {name_parts(tensor.name) for tensor in open_tensors(path)} if path.is_file() else set()
    except TranslateError:
        return
    if needed := [name for name in names if name and name_parts(name) in stored]:
        message = (
            f"'{path}' holds weights that the program takes, such as '{needed[0]}', so it is not replaced"
        )
        raise TranslateError(message, hint="name another file")
