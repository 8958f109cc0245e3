"""Makes Shardy's own ops and attributes of their encoding for HLO.

HLO has no place for them, so XLA's exporter writes them as custom calls and `xla.sdy.*` frontend attributes.
"""

import itertools

from jaxlib.mlir import ir

from ...ir import (
    Builder,
    CallGraph,
    Value,
    body_of,
    callee_name,
    create,
    defining_op,
    entries_of,
    entry_function,
    error_at,
    flatten_type,
    is_used,
    ops_in,
    rename_function,
    replace_op,
    signature_of,
    verify,
    walk,
)
from ..custom_calls.meanings import give_results, target_of

_FRONTEND, _PREFIX, _SHARDING = "mhlo.frontend_attributes", "xla.sdy.", "sdy.sharding"
_MANUAL_BODY = "xla.sdy.manual_computation_body"
_TO_LOCAL, _TO_GLOBAL = "xla.sdy.GlobalToLocalShape", "xla.sdy.LocalToGlobalShape"
_NO_VALUES = "#sdy.sharding_per_value<[]>"
_PROBLEM = "cannot read these shardings of Shardy's in their encoding for HLO"


def has_encoded_shardy(module: ir.Module) -> bool:
    """Whether the module has Shardy's shardings as XLA writes them for HLO, in `xla.sdy.*` attributes."""
    return "xla.sdy.meshes" in entries_of(module.operation.attributes.get(_FRONTEND))


def decode_shardy(module: ir.Module) -> None:
    """Turn `xla.sdy.*` attributes back into Shardy's own ops and attributes, if the module has any."""
    if not has_encoded_shardy(module):
        return
    try:
        _decode(module)
    except ir.MLIRError as error:
        raise error_at(module.operation, f"{_PROBLEM}: {error.error_diagnostics[0].message}") from None
    verify(module, _PROBLEM)


def _decode(module: ir.Module) -> None:
    of_module, first = _take(module.operation), ops_in(module.body)[0]
    meshes, symbols = entries_of(of_module["meshes"]), CallGraph(module).symbols
    for name, mesh in meshes.items():
        # XLA's importer makes a mesh of its own for the collectives that name axes.
        if name in symbols:
            if symbols[name].attributes.get("mesh") == mesh:
                continue
            free = (f"{name}_{number}" for number in itertools.count())
            rename_function(module, symbols[name], next(new for new in free if new not in symbols | meshes))
        create("sdy.mesh", attributes={"sym_name": ir.StringAttr.get(name), "mesh": mesh}, at=first)
    calls = CallGraph(module)
    for function in calls.functions.values():
        _decode_signature(function)
    for side, key in (("arg_attrs", "tuple_args_shardings"), ("res_attrs", "tuple_results_shardings")):
        if key in of_module:
            _set_shardings(entry_function(module), side, dict(enumerate(_each_value(of_module[key]))))
    for name in calls.callees_first():
        for op in walk(calls.functions[name])[1:]:
            _decode_op(op)
        for op in [op for op in walk(calls.functions[name]) if _MANUAL_BODY in (callee_name(op) or "")]:
            _decode_manual(op, calls.functions[callee_name(op) or ""])
    for name, function in calls.functions.items():
        if _MANUAL_BODY in name:
            function.erase()
    for op in [op for op in walk(module.operation) if target_of(op).startswith(_PREFIX)]:
        if any(map(is_used, op.results)):
            raise error_at(op, f"{_PROBLEM}: '{target_of(op)}' is not where it is expected")
        op.erase()


def _split(frontend: ir.Attribute | None) -> tuple[dict[str, ir.Attribute], dict[str, ir.Attribute]]:
    """Shardy's entries, parsed and without their prefix; and the others."""
    entries = entries_of(frontend)
    own = {}
    for name in [name for name in entries if name.startswith(_PREFIX)]:
        text = ir.StringAttr(entries.pop(name)).value
        if name != "xla.sdy.use_tuple_args":
            own[name.removeprefix(_PREFIX)] = ir.Attribute.parse(text)
    return own, entries


def _take(op: ir.Operation) -> dict[str, ir.Attribute]:
    own, others = _split(op.attributes.get(_FRONTEND))
    if others:
        op.attributes[_FRONTEND] = ir.DictAttr.get(others)
    elif _FRONTEND in op.attributes:
        del op.attributes[_FRONTEND]
    return own


def _decode_signature(function: ir.Operation) -> None:
    for side in (side for side in ("arg_attrs", "res_attrs") if side in function.attributes):
        decoded = []
        for entries in map(entries_of, ir.ArrayAttr(function.attributes[side])):
            own, others = _split(entries.pop(_FRONTEND, None))
            entries.pop("mhlo.sharding", None)
            if others:
                entries[_FRONTEND] = ir.DictAttr.get(others)
            if "sharding" in own:
                entries[_SHARDING] = own["sharding"]
            decoded.append(ir.DictAttr.get(entries))
        function.attributes[side] = ir.ArrayAttr.get(decoded)


def _set_shardings(function: ir.Operation, side: str, shardings: dict[int, ir.Attribute]) -> None:
    signature = signature_of(function)
    count = len(signature.inputs if side == "arg_attrs" else signature.results)
    stored = ir.ArrayAttr(function.attributes[side]) if side in function.attributes else [None] * count
    function.attributes[side] = ir.ArrayAttr.get(
        [
            ir.DictAttr.get(entries_of(own) | ({_SHARDING: shardings[index]} if index in shardings else {}))
            for index, own in enumerate(stored)
        ]
    )


def _decode_op(op: ir.Operation) -> None:
    # GSPMD's sharding only repeats what Shardy's says.
    if "mhlo.sharding" in op.attributes:
        del op.attributes["mhlo.sharding"]
    target = target_of(op)
    if target in (_TO_LOCAL, _TO_GLOBAL) or _MANUAL_BODY in (callee_name(op) or ""):
        return
    own, operands = _take(op), list(op.operands)
    if target == "xla.sdy.FuncResultSharding":
        for use in op.result.uses:
            user = use.owner.operation
            if user.name == "func.return" and user.parent is not None and "sharding" in own:
                _set_shardings(
                    user.parent, "res_attrs", {use.operand_number: _each_value(own["sharding"])[0]}
                )
        replace_op(op, operands)
    elif target == "Sharding" and "sharding" in own:
        sharding = {"sharding": _each_value(own["sharding"])[0]}
        replace_op(
            op, [create("sdy.sharding_constraint", operands, op.results.types, sharding, at=op).result]
        )
    elif target == "xla.sdy.PropagationBarrier" and "allowed_direction" in own:
        replace_op(op, [create("sdy.propagation_barrier", operands, op.results.types, own, at=op).result])
    elif target == "xla.sdy.ShardingGroup" and "sharding_group_id" in own:
        create("sdy.sharding_group", operands, (), {"group_id": own["sharding_group_id"]}, at=op)
    else:
        # XLA copies an op's attributes to those that pick its results out of a tuple.
        if "sharding" in own and _fits(own["sharding"], op):
            op.attributes[_SHARDING] = own["sharding"]
        if "sharding_rule" in own and op.name != "stablehlo.get_tuple_element":
            op.attributes["sdy.sharding_rule"] = own["sharding_rule"]


def _decode_manual(call: ir.Operation, function: ir.Operation) -> None:
    """Make a manual computation of a call and the two custom calls around it that change its shapes."""
    sources = (_source(operand) for operand in call.operands)
    to_local = next((op for op in sources if op is not None and target_of(op) == _TO_LOCAL), None)
    users = (use.owner.operation for result in call.results for use in result.uses)
    to_global = next((op for op in users if target_of(op) == _TO_GLOBAL), None)
    own = {"in_shardings": ir.Attribute.parse(_NO_VALUES), "out_shardings": ir.Attribute.parse(_NO_VALUES)}
    own["manual_axes"] = ir.Attribute.parse("#sdy<manual_axes{}>")
    for op in (op for op in (call, to_local, to_global) if op is not None):
        own |= {name: attribute for name, attribute in _take(op).items() if name in own}
    operands = list(to_local.operands) if to_local is not None else []
    types = (
        [leaf for type_ in to_global.results.types for leaf in flatten_type(type_)]
        if to_global is not None
        else []
    )
    manual = create("sdy.manual_computation", operands, types, own, at=call, regions=1)
    block = manual.regions[0].blocks.append(*body_of(function).arguments.types)
    results = Builder(block).inline(function, *block.arguments)
    create("sdy.return", results if types else [], at=block)
    if to_global is not None:
        give_results(to_global, list(manual.results))
    if any(map(is_used, call.results)):
        raise error_at(call, f"{_PROBLEM}: expected '{_TO_GLOBAL}' to take this call's results")
    pickers = [op for op in dict.fromkeys(map(defining_op, call.operands)) if op is not None]
    call.erase()
    for op in pickers:
        if op.name == "stablehlo.get_tuple_element" and not is_used(op.result):
            op.erase()


def _source(value: Value) -> ir.Operation | None:
    op = defining_op(value)
    return _source(op.operands[0]) if op is not None and op.name == "stablehlo.get_tuple_element" else op


def _each_value(shardings: ir.Attribute) -> list[ir.Attribute]:
    from jaxlib.mlir._mlir_libs import _sdy

    if not _sdy.TensorShardingPerValueAttr.isinstance(shardings):
        return [shardings]
    return list(_sdy.TensorShardingPerValueAttr(shardings).shardings)


def _fits(shardings: ir.Attribute, op: ir.Operation) -> bool:
    types = op.results.types
    are_tensors = all(isinstance(type_, ir.RankedTensorType) for type_ in types)
    return (
        are_tensors and op.name != "stablehlo.get_tuple_element" and len(_each_value(shardings)) == len(types)
    )
