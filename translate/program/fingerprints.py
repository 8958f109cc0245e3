"""What makes two ops the same: their structure, without locations or the names of values and callees."""

import hashlib
import re
from collections.abc import Callable, Hashable, Iterable, Sequence

from jaxlib.mlir import ir

from ..ir import Value, attributes_of, has_data, is_resource, ops_in, raw_bytes, string_attribute, walk

_DIGITS = 10
# Whether these defaults are spelled out depends on the front end, the stored form and the engine.
_DEFAULT = re.compile(
    r"(?:precision_config=\[(?:#stablehlo<precision DEFAULT>(?:, )?)*\]"
    r"|(?:window_strides|window_dilations|base_dilations|lhs_dilation|rhs_dilation)=array<i64(?:[:,] 1)*>"
    r"|window_reversal=array<i1(?:[:,] false)*>"
    r"|(?:indices_are_sorted|unique_indices|is_stable|has_side_effect)=false"
    r"|compare_type=#stablehlo<comparison_type (?:NOTYPE|FLOAT|SIGNED|UNSIGNED)>"
    r'|backend_config=""|api_version=1 : i32|version=0 : i32|composite_attributes=\{\}'
    r"|result_accuracy=#stablehlo.result_accuracy<mode = #stablehlo.result_accuracy_mode<DEFAULT>>"
    r"|sym_visibility=.*|\w+=\[\]|(?:arg|res)_attrs=\[(?:\{\}(?:, )?)*\])"
)


def structure_of(
    op: ir.Operation,
    inputs: Sequence[Value],
    attributes: Callable[[ir.Operation], Iterable[Hashable]] = lambda op: attributes_of(op).items(),
    describe: Callable[[ir.Type], Hashable] = lambda type_: type_,
) -> tuple[Hashable, ...]:
    """The op and all within it, with values numbered in order. Ops that define `inputs` are left out."""
    numbers: dict[Value, int] = {}
    for value in inputs:
        numbers.setdefault(value, len(numbers))
    given = set(numbers)

    def numbered(values: Iterable[Value]) -> tuple[Hashable, ...]:
        return tuple((numbers.setdefault(value, len(numbers)), describe(value.type)) for value in values)

    return tuple(
        (
            inner.name,
            tuple(attributes(inner)),
            numbered(inner.operands),
            numbered(inner.results),
            tuple(
                tuple((numbered(block.arguments), len(block.operations)) for block in region.blocks)
                for region in inner.regions
            ),
        )
        for inner in walk(op)
        if given.isdisjoint(inner.results)
    )


def bundle_id(op_name: str, module: ir.Module) -> str:
    """A bundle's id: its op's name and a hash.

    It avoids the printer, whose output changes with the engine.
    """
    functions = [string_attribute(op, "sym_name") for op in ops_in(module.body) if op.name == "func.func"]
    numbers = {str(ir.FlatSymbolRefAttr.get(name)): f"@{index}" for index, name in enumerate(functions)}

    def attributes(op: ir.Operation) -> list[str]:
        described = (
            f"{name}={_describe(attribute, numbers)}"
            for name, attribute in attributes_of(op).items()
            if not (name == "sym_name" and _is_defined_function(op)) and not _is_no_padding(name, attribute)
        )
        return sorted(entry for entry in described if not _DEFAULT.fullmatch(entry))

    digest = hashlib.sha256(repr(structure_of(module.operation, (), attributes, str)).encode())
    kind = re.sub(r"[^A-Za-z0-9_.]", "_", op_name.removeprefix("stablehlo."))[:60].lstrip(".") or "op"
    return f"{kind}-{digest.hexdigest()[:_DIGITS]}"


def is_default(name: str, attribute: ir.Attribute, text: str) -> bool:
    """Whether an op of StableHLO means the same without this attribute, which is spelled `text`."""
    return _DEFAULT.fullmatch(f"{name}={text}") is not None or _is_no_padding(name, attribute)


def _is_defined_function(op: ir.Operation) -> bool:
    """Whether an op is a function with a body. Without one, only its name says what it does."""
    return op.name == "func.func" and len(op.regions[0].blocks) > 0


def _describe(attribute: ir.Attribute, functions: dict[str, str]) -> str:
    if isinstance(attribute, ir.DenseElementsAttr) or (is_resource(attribute) and has_data(attribute)):
        return f"{attribute.type} {hashlib.sha256(raw_bytes(attribute)).hexdigest()}"
    if isinstance(attribute, ir.ArrayAttr):
        return f"[{', '.join(_describe(item, functions) for item in attribute)}]"
    text = str(attribute)
    return functions.get(text, text)


def _is_no_padding(name: str, attribute: ir.Attribute) -> bool:
    return name == "padding" and isinstance(attribute, ir.DenseElementsAttr) and not any(raw_bytes(attribute))
