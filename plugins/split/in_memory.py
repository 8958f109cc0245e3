"""`split()`: the ops of a program as values."""

import dataclasses
import io
from typing import Any

from jaxlib.mlir import ir

from stablehlo_translate import BundleOptions, EntryOptions, Loadable, OpFilters, Options, load
from stablehlo_translate.ir import functions_of, working_on
from stablehlo_translate.program.bundles import Division
from stablehlo_translate.program.pieces import origin_of

from . import StableHLOOp

_GROUPS = (OpFilters, BundleOptions, EntryOptions)


def split_in_memory(program: Loadable, keywords: dict[str, Any]) -> list[StableHLOOp]:
    own = {field.name for group in _GROUPS for field in dataclasses.fields(group)}
    options = Options(keywords, _GROUPS)
    module = load(program, **{key: value for key, value in keywords.items() if key not in own}).module
    with working_on(module):
        division = Division(module, options)
        states = {name: ir.AsmState(function) for name, function in functions_of(module).items()}
        op_texts: dict[object, str] = {}
        module_texts: dict[str, str] = {}
        ops = []
        for piece in division.selected:
            (node,), bundle = piece.nodes, division.bundle_of(piece)
            function, op_id, name, location = origin_of(node)
            if node.site not in op_texts:
                node.operation.print(states[function], file=(text := io.StringIO()))
                op_texts[node.site] = text.getvalue()
            if bundle.id not in module_texts:
                module_texts[bundle.id] = str(bundle.module)
            ops.append(
                StableHLOOp(
                    op_id, op_texts[node.site], module_texts[bundle.id], name, function, location, bundle.id
                )
            )
    return ops
