"""Gathers the facts about a program, in the form of the JSON output."""

from collections import Counter
from typing import Any

from jaxlib.mlir import ir

from stablehlo_translate import Program, TranslateError
from stablehlo_translate.ir import (
    CONSTANTS,
    argument_names,
    byte_size,
    describe_location,
    devices_needed,
    element_count,
    element_type_name,
    entry_function,
    flatten_type,
    functions_of,
    is_resource,
    signature_of,
    string_attribute,
    walk,
)
from stablehlo_translate.lowering import (
    lower_dialects,
    missing_weights,
    refuse_leftovers,
    requirement_of,
    resources_in,
)


def gather(program: Program, entry: str | None = None) -> dict[str, Any]:
    """Collect the facts about a program. This uses the program's module up."""
    module = program.module
    ops = walk(module.operation)[1:]
    counts = Counter(op.name for op in ops if op.name != "func.func")
    types = {type_ for op in ops for type_ in op.results.types}
    for function in functions_of(module).values():
        types.update(signature_of(function).inputs)
    tensors = [leaf for type_ in types for leaf in flatten_type(type_) if isinstance(leaf, ir.ShapedType)]
    missing = missing_weights(module)
    absent = {weight.attribute for weight in missing}
    constants = {op.attributes["value"] for op in ops if op.name in CONSTANTS} - absent
    targets = (string_attribute(op, "call_target_name") for op in ops if op.name.endswith(".custom_call"))
    facts = {
        "name": program.label,
        "form": program.form,
        "producer": program.producer or _guess_producer(module) or None,
        "version": program.version or None,
        "entry": _entry(module, entry),
        "functions": len(functions_of(module)),
        "dialects": sorted({op.name.partition(".")[0] for op in ops}),
        "op_count": counts.total(),
        "ops": dict(counts.most_common()),
        "element_types": sorted(set(map(element_type_name, tensors))),
        "custom_calls": dict(Counter(targets).most_common()),
        "weight_bytes": sum(map(_stored_size, constants)),
        "missing_weights": [
            {
                "name": weight.name,
                "type": str(weight.attribute.type),
                "location": describe_location(weight.op.location),
            }
            for weight in missing
        ],
        "dynamic_shapes": any(element_count(type_) is None for type_ in tensors),
        "devices": devices_needed(module),
    }
    return facts | _oldest_target(
        module, is_plain=all(name.startswith(("stablehlo.", "func.")) for name in counts)
    )


def _stored_size(value: ir.Attribute) -> int:
    if isinstance(value, ir.DenseElementsAttr) and value.is_splat:
        return byte_size(value.type) // (element_count(value.type) or 1)
    return byte_size(value.type) if isinstance(value, ir.DenseElementsAttr) or is_resource(value) else 0


def _guess_producer(module: ir.Module) -> str:
    names = module.operation.attributes.keys()
    if string_attribute(module.operation, "sym_name").startswith("jit_") or any("jax." in n for n in names):
        return "JAX, by its names"
    return "torch-mlir, by its names" if any(name.startswith("torch.") for name in names) else ""


def _entry(module: ir.Module, name: str | None) -> dict[str, Any] | None:
    try:
        function = entry_function(module, name)
    except TranslateError:
        if name is not None:
            raise
        return None
    signature = signature_of(function)
    return {
        "name": string_attribute(function, "sym_name"),
        "arguments": list(map(str, signature.inputs)),
        "argument_names": argument_names(function)
        if len(function.regions[0].blocks)
        else [""] * len(signature.inputs),
        "results": list(map(str, signature.results)),
        "argument_bytes": sum(map(byte_size, signature.inputs)),
    }


def _oldest_target(module: ir.Module, *, is_plain: bool) -> dict[str, str | None]:
    # Only types matter to the answer. The stand-ins go into no output.
    for op, key, attribute in resources_in(walk(module.operation)):
        literal = "(0.0, 0.0)" if "complex" in str(attribute.type) else _zero(attribute.type)
        op.attributes[key] = ir.Attribute.parse(f"dense<{literal}> : {attribute.type}")
    try:
        if not is_plain:
            lower_dialects(module)
            refuse_leftovers(module, also_allowed=("sdy",))
        version, requirement = requirement_of(module)
    except TranslateError as error:
        return {"oldest_target": None, "oldest_target_reason": error.diagnostics[0].message}
    reason = requirement and f"{requirement.feature}, at {describe_location(requirement.location)}"
    return {"oldest_target": version, "oldest_target_reason": reason}


def _zero(type_: ir.Type) -> str:
    return "1.0" if isinstance(ir.ShapedType(type_).element_type, ir.FloatType) else "0"
