"""Makes a polymorphic program static."""

import re
from collections.abc import Sequence

import numpy as np
from jaxlib.mlir import ir

from ...core.diagnostics import TranslateError, UsageError
from ...ir import (
    Builder,
    Value,
    body_of,
    constant,
    create,
    dense_from_numpy,
    element_count,
    entry_function,
    error_at,
    functions_of,
    is_bounded,
    leaf_types,
    ops_in,
    rename_function,
    replace_op,
    run_passes,
    shape_of,
    string_attribute,
    update_signature,
    walk,
)
from ...ir.editing.conversions import with_shape
from ...ir.types import bounded_shape
from ...tensors.conversion import fits
from ..dialects.to_stablehlo import lower_to_stablehlo
from ..inliner import inline_calls
from .dynamic_calls import resolve_dynamic_calls

_SHAPE = re.compile(r"(?:tensor<)?((?:[0-9]{1,15}x)*[0-9]{1,15}(?![\w])|(?:[0-9]{1,15}x)*)([a-z].*?)?>?")


def is_static(function: ir.Operation) -> bool:
    """Whether the shape of every argument is known."""
    return all(element_count(argument.type) is not None for argument in body_of(function).arguments)


def require_static(module: ir.Module, *, allow_bounds: bool = False) -> None:
    """Raise an error at the first op with a result of dynamic shape. `allow_bounds` permits bounded ones."""
    for op in walk(module.operation):
        for type_ in (leaf for result in op.results.types for leaf in leaf_types(result)):
            if element_count(type_) is None and not (allow_bounds and is_bounded(type_)):
                name = string_attribute(op, "call_target_name") or op.name
                message = f"cannot make the program static: '{name}' still gives {type_}"
                hint = "its shape does not follow from the arguments' shapes; it may depend on their values"
                raise error_at(op, message, hint=hint)


def apply_shapes(
    module: ir.Module, given: Sequence[str], entry: str | None = None, *, added_arguments: int = 0
) -> None:
    """Make a module static as `--shapes` says, if given. The last `added_arguments` need no shapes."""
    if not given:
        return
    main = entry_function(module, entry)
    types = [argument.type for argument in body_of(main).arguments]
    shapes = [_parse(shape.strip()) for text in given for shape in text.split(",")]
    dynamic = [index for index, type_ in enumerate(types) if element_count(type_) is None]
    if len(shapes) == len(dynamic):
        by_index = dict(zip(dynamic, shapes, strict=True))
    elif len(shapes) in (len(types), len(types) - added_arguments):
        by_index = dict(enumerate(shapes))
    else:
        # An earlier stage may have applied them already. Then they are there, in this order.
        present = map(shape_of, types)
        if not dynamic and all(tuple(shape) in present for shape in shapes):
            return
        listed = ", ".join(str(types[index]) for index in dynamic) or "none"
        message = f"--shapes gives {len(shapes)}, but there are {len(types)} argument(s); dynamic: {listed}"
        raise error_at(main, message)
    make_static(module, [by_index.get(index) for index in range(len(types))], entry)


def make_static(module: ir.Module, shapes: Sequence[Sequence[int] | None], entry: str | None = None) -> None:
    """Give the entry's arguments these shapes (None keeps one), and work out all the others."""
    lower_to_stablehlo(module)
    main = entry_function(module, entry)
    types = []
    for index, (argument, shape) in enumerate(zip(body_of(main).arguments, shapes, strict=True)):
        type_ = argument.type
        if shape is not None and isinstance(type_, ir.ShapedType):
            if not fits(shape, type_):
                raise error_at(
                    main, f"argument {index} is {type_}, which cannot have the shape {tuple(shape)}"
                )
            type_ = ir.RankedTensorType.get(list(shape), type_.element_type)
        types.append(type_)
    _refine(module, main, types)


def _refine(module: ir.Module, main: ir.Operation, types: list[ir.Type]) -> None:
    name = string_attribute(main, "sym_name")
    # The engine refines only @main, and a function only for one set of argument types.
    _swap_names(module, name, "main")
    _open_dynamic_composites(module)
    inline_calls(module, composites=False, entry=main)
    _give_types(main, types)
    try:
        run_passes(module, "stablehlo-refine-shapes")
        while resolve_dynamic_calls(module):
            run_passes(module, "stablehlo-refine-shapes")
    except TranslateError as error:
        _check_assertions(module, error)
    _check_assertions(module, None)
    run_passes(module, "func.func(stablehlo-canonicalize-dynamism)")
    _swap_names(module, name, "main")
    update_signature(main)
    if "jax.uses_shape_polymorphism" in module.operation.attributes:
        module.operation.attributes["jax.uses_shape_polymorphism"] = ir.BoolAttr.get(False)


def _open_dynamic_composites(module: ir.Module) -> None:
    """Make dynamic composites plain calls, since the engine does not refine a decomposition."""
    for op in [op for op in walk(module.operation) if op.name == "stablehlo.composite"]:
        types = [*(operand.type for operand in op.operands), *op.results.types]
        if any(element_count(type_) is None for type_ in types):
            callee = {"callee": op.attributes["decomposition"]}
            replace_op(
                op, list(create("func.call", list(op.operands), op.results.types, callee, at=op).results)
            )


def _give_types(main: ir.Operation, types: list[ir.Type]) -> None:
    """Set the arguments' types as `stablehlo-refine-arguments` does, which cannot take a quantized type."""
    body = body_of(main)
    first = ops_in(body)[0]
    for argument, type_ in zip(body.arguments, types, strict=True):
        if type_ == argument.type:
            continue
        if is_bounded(argument.type):
            _keep_bounds(argument, type_, Builder(first))
            continue
        sizes = np.array(shape_of(type_), np.int64)
        index = ir.IntegerType.get_signless(64)
        attributes = {
            "call_target_name": ir.StringAttr.get("stablehlo.shape_refinement_operand_wrapper"),
            "indices_of_shape_operands": dense_from_numpy(np.array([1]), ir.RankedTensorType.get([1], index)),
        }
        shape = constant(sizes, ir.RankedTensorType.get([len(sizes)], index), at=first)
        wrapper = create("stablehlo.custom_call", [argument, shape], [argument.type], attributes, at=first)
        argument.replace_all_uses_except(wrapper.result, wrapper)
        argument.set_type(type_)
    update_signature(main)


def _keep_bounds(argument: Value, type_: ir.Type, build: Builder) -> None:
    """Make an argument of bounded size static. Its users keep their types, which the engine cannot refine."""
    old, uses = argument.type, [(use.owner.operation, use.operand_number) for use in argument.uses]
    argument.set_type(type_)
    sizes, zeros = ir.ShapedType(type_).shape, [0] * len(shape_of(old))
    value = build.op(
        "pad",
        argument,
        build.full(0, with_shape(type_, [])),
        edge_padding_low=zeros,
        edge_padding_high=[
            (bound or 0) - size for bound, size in zip(bounded_shape(old), sizes, strict=True)
        ],
        interior_padding=zeros,
    )
    axes = [axis for axis, size in enumerate(shape_of(old)) if size is None]
    for axis in axes:
        size = build.full(sizes[axis], ir.Type.parse("tensor<i32>"))
        value = build.op(
            "set_dimension_size", value, size, type_=old if axis == axes[-1] else None, dimension=axis
        )
    for user, index in uses:
        user.operands[index] = value


def _check_assertions(module: ir.Module, refining: TranslateError | None) -> None:
    """Check the program's shape assertions, which explain bad shapes better than the error `refining`."""
    if any(string_attribute(op, "call_target_name") == "shape_assertion" for op in walk(module.operation)):
        try:
            run_passes(module, "func.func(stablehlo-check-shape-assertions)")
        except TranslateError as error:
            if refining is None or "Input shapes" in str(error):
                raise
    if refining is not None:
        raise refining


def _swap_names(module: ir.Module, first: str, second: str) -> None:
    if first == second:
        return
    for old, new in ((first, "swapping names"), (second, first), ("swapping names", second)):
        if function := functions_of(module).get(old):
            rename_function(module, function, new)


def _parse(text: str) -> list[int]:
    match = _SHAPE.fullmatch(text)
    if match is None or "?" in text or (match[2] and not re.match(r"(?:[suif]|bf|complex)\S*\d", match[2])):
        raise UsageError(f"--shapes takes shapes such as 3x7 or tensor<3x7xf32>, not '{text}'")
    return [int(size) for size in match[1].split("x") if size]
