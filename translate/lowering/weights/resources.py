"""Weights held in `dense_resource` blobs, and weights that are missing. Those never become numbers."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jaxlib.mlir import ir

from ...core.call import Call
from ...core.diagnostics import Diagnostic, TranslateError
from ...core.shared_options import EntryOptions, WeightOptions
from ...core.source import Program
from ...ir import (
    CONSTANTS,
    add_arguments,
    attributes_of,
    dense_from_numpy,
    describe_location,
    diagnostic_at,
    entry_function,
    error_at,
    has_data,
    is_elided,
    is_resource,
    location_name,
    raw_bytes,
    replace_op,
    resource_name,
    walk,
)
from ...ir.lazy.weights import Weight, new_stand_in
from ...tensors import Parameter
from ...tensors.names import listed, nearest_names
from ..inliner import inline_calls
from .checkpoint import checkpoint_of, parameters_of

_MOST_NAMED = 5
_SMALLEST_LAZY = 1 << 15


class Resource(NamedTuple):
    """One use of a `dense_resource`: `op.attributes[key]`."""

    op: ir.Operation
    key: str
    attribute: ir.Attribute

    @property
    def name(self) -> str:
        return resource_name(self.attribute)

    @property
    def names(self) -> tuple[str, ...]:
        """What a checkpoint may call it: the resource's name and the location's, where they say anything."""
        own = "" if is_elided(self.attribute) else self.name
        return tuple(filter(None, (own, location_name(self.op.location))))

    @property
    def identity(self) -> Hashable:
        """A key that is equal for the uses of one weight. Elided constants share a name, but not a value."""
        return id(self) if is_elided(self.attribute) else self.attribute


def resources_in(ops: Iterable[ir.Operation]) -> list[Resource]:
    """Find the `dense_resource` attributes of these ops, with or without their data."""
    found = []
    for op in ops:
        name = op.name
        if name in CONSTANTS:
            if is_resource(value := op.attributes["value"]):
                found.append(Resource(op, "value", value))
        elif not name.startswith(("stablehlo.", "func.")):
            found += (
                Resource(op, key, attribute)
                for key, attribute in attributes_of(op).items()
                if is_resource(attribute)
            )
    return found


def inline_blobs(ops: Iterable[ir.Operation]) -> None:
    """Turn each resource that has its blob into an ordinary dense attribute."""
    inlined: dict[ir.Attribute, ir.Attribute] = {}
    for op, key, attribute in resources_in(ops):
        if attribute not in inlined and has_data(attribute):
            try:
                data = np.frombuffer(raw_bytes(attribute), np.uint8)
            except TranslateError as error:
                raise error_at(op, error.diagnostics[0].message) from None
            inlined[attribute] = dense_from_numpy(data, attribute.type)
        op.attributes[key] = inlined.get(attribute, attribute)


def missing_weights(module: ir.Module) -> list[Resource]:
    """Find a module's resources whose data is missing or elided."""
    return [resource for resource in resources_in(walk(module.operation)) if not has_data(resource.attribute)]


def require_weights(call: Call, program: Program, entry: str | None = None) -> None:
    """Refuse missing weights by name, or make them arguments, as `--missing-weights` says."""
    fill_missing_weights(call, program, entry)
    if call.options(WeightOptions).missing_weights == "arguments":
        make_weights_arguments(call, program.module, entry)
        return
    if not (missing := missing_weights(program.module)):
        return
    hint = "--weights=FILE fills such constants by name, and --missing-weights=arguments makes them arguments"
    if missing[0].names and call.options(WeightOptions).weights:
        spare = (tensor.name for tensor in checkpoint_of(call).unspent(program))
        if near := nearest_names(missing[0].names[0], spare):
            hint = f"the nearest names in --weights are {near}; --weight-names=FILE maps names"
    if program.weights_hint:
        hint = f"{program.weights_hint}; or {hint}"
    named = missing[:_MOST_NAMED]
    more = f" (and so do {len(missing) - len(named)} more)" if len(missing) > len(named) else ""
    raise TranslateError(
        *(
            diagnostic_at(
                weight.op,
                f"the constant '{(*weight.names, weight.name)[0]}' ({weight.attribute.type}) lacks its data"
                + (more if weight is named[-1] else ""),
                hint=hint if weight is named[-1] else "",
            )
            for weight in named
        )
    )


def fill_missing_weights(call: Call, program: Program, entry: str | None, *, lazily: bool = False) -> None:
    """Give the constants that lack their data the tensors that `--weights` has for them."""
    if not call.options(WeightOptions).weights:
        return
    uses: dict[Hashable, list[Resource]] = defaultdict(list)
    for weight in missing_weights(program.module):
        uses[weight.identity].append(weight)
    constants = {_as_parameter(same): same for same in uses.values()}
    checkpoint, arguments = checkpoint_of(call), parameters_of(entry_function(program.module, entry))
    bound = checkpoint.bind(program, arguments, list(constants))
    checkpoint.survey(call, program, [*constants, *arguments], bound)
    filled = checkpoint.spend(
        program, {constant: bound[constant] for constant in constants if constant in bound}
    )
    for constant, tensor in filled.items():
        value: ir.Attribute
        if (
            lazily
            and tensor._source
            and tensor.offset is not None
            and tensor.nbytes >= _SMALLEST_LAZY
            and tensor.dtype != np.bool_
        ):
            value = new_stand_in(
                Weight(tensor._source, tensor.offset, tensor.nbytes, is_hex=False), constant.type
            )
        else:
            value = dense_from_numpy(tensor.read(), constant.type)
        for op, key, _ in constants[constant]:
            op.attributes[key] = value


def note_unbound_weights(call: Call, program: Program) -> None:
    """Tell the user that `--weights` alone does not embed arguments in a program that is being stored."""
    if call.options(WeightOptions).weights:
        arguments = parameters_of(entry_function(program.module, call.options(EntryOptions).entry))
        if bound := checkpoint_of(call).bind(program, arguments):
            message = f"{len(bound):,} tensor(s) of --weights name arguments, which stay arguments"
            call.report(Diagnostic(message, "note", hint="--bind-weights first makes them constants"))


def _as_parameter(uses: list[Resource]) -> Parameter:
    names = tuple(dict.fromkeys(name for use in uses for name in use.names))
    label = f"the constant at {describe_location(uses[0].op.location)}"
    return Parameter(
        uses[0].attribute.type, label if is_elided(uses[0].attribute) else f"the constant '{names[0]}'", names
    )


def make_weights_arguments(call: Call, module: ir.Module, entry: str | None) -> int:
    """Turn missing weights into trailing arguments of the entry, and return how many it gained."""
    if not (missing := missing_weights(module)):
        return 0
    main = entry_function(module, entry)
    if not all(is_within_reach(weight.op, main) for weight in missing):
        inline_calls(module, entry=main)
        missing = missing_weights(module)
    uses: dict[Hashable, list[Resource]] = defaultdict(list)
    for weight in missing:
        if weight.op.name not in CONSTANTS or not is_within_reach(weight.op, main):
            raise error_at(
                weight.op, f"'{weight.name}' lacks its data, and no argument of @main can reach it here"
            )
        uses[weight.identity].append(weight)
    named = [((*same[0].names, same[0].name)[0], [use.op for use in same]) for same in uses.values()]
    constants_to_arguments(main, named)
    call.report(
        f"{len(named)} missing weight(s) became trailing arguments: {listed([name for name, _ in named])}"
    )
    return len(named)


def constants_to_arguments(
    function: ir.Operation, named: Sequence[tuple[str, Sequence[ir.Operation]]]
) -> None:
    """Replace constants with new trailing arguments of a function, one argument for each name."""
    wanted = [(ops[0].result.type, ir.Location.name(name)) for name, ops in named]
    for (_, ops), argument in zip(named, add_arguments(function, wanted), strict=True):
        for op in ops:
            replace_op(op, [argument])


def is_within_reach(op: ir.Operation, function: ir.Operation) -> bool:
    """Whether an op can use the function's arguments. Only StableHLO's regions see the values around them."""
    parent = op.parent
    while parent is not None and parent.name.startswith("stablehlo."):
        parent = parent.parent
    return parent == function
