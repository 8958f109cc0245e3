"""Builds a standalone module around copies of some ops of a larger one."""

from collections.abc import Sequence

from jaxlib.mlir import ir

from ...core.op_classes import PER_DEVICE
from ..arguments import number_by_position
from ..lazy.stand_ins import load_weights
from ..ops.calls import CallGraph
from ..ops.devices import sharding_of
from ..walking import Value, body_of, defining_op, free_values, ops_in, string_attribute, walk
from .building import clone, create, new_function, set_aside, update_signature

# The last holds the meshes of a Shardy program that came through HLO.
_ABOUT_DEVICES = ("mhlo.num_partitions", "mhlo.num_replicas", "mhlo.frontend_attributes")
_UNNAMED = "not named yet"


class Cutter:
    """Cuts modules out of `source`: `start` one, `clone` ops into its body, then `finish` it.

    A module that is cut out has its data in it, even if `source` has lazy weights.
    """

    def __init__(self, source: ir.Module) -> None:
        self._source = source
        self._calls = CallGraph(source)

    def start(self, inputs: Sequence[ir.Type]) -> tuple[ir.Module, ir.Block]:
        """Begin a module whose function takes `inputs`. Returns the module and that function's empty body."""
        module = ir.Module.create()
        return module, body_of(new_function(module, _UNNAMED, inputs))

    def clone(self, op: ir.Operation, values: dict[Value, Value], body: ir.Block) -> ir.Operation:
        """Copy an op to the end of `body`, as `ir.clone` does.

        The operand of one of Shardy's collectives keeps its sharding, without which the op is not valid.
        """
        copy = clone(op, values, at=body)
        if "out_sharding" in op.attributes and (sharding := sharding_of(op.operands[0])) is not None:
            operand, main = copy.operands[0], body.owner
            if isinstance(operand, ir.BlockArgument):
                earlier = main.attributes.get("arg_attrs")
                entries: list[ir.Attribute] = (
                    list(ir.ArrayAttr(earlier)) if earlier else [ir.DictAttr.get({})] * len(body.arguments)
                )
                entries[operand.arg_number] = ir.DictAttr.get({"sdy.sharding": sharding})
                main.attributes["arg_attrs"] = ir.ArrayAttr.get(entries)
        return copy

    def finish(self, module: ir.Module, results: Sequence[Value], *, lazily: bool = False) -> None:
        """Return `results` from `@main`, and bring along the functions and meshes that it needs.

        With `lazily`, weights that are still in their file stay there.
        """
        (main,) = ops_in(module.body)
        create("func.return", results, at=body_of(main))
        update_signature(main)
        self._complete(module, main)
        if not lazily:
            load_weights(module)

    def ops(
        self, ops: Sequence[ir.Operation], inputs: Sequence[Value], results: Sequence[Value]
    ) -> ir.Module:
        """A module that runs `ops` on `inputs`. All else that they take from outside must be constants."""
        module, body = self.start([value.type for value in inputs])
        values: dict[Value, Value] = dict(zip(inputs, body.arguments, strict=True))
        constants = [defining_op(value) for value in free_values(ops) if value not in values]
        for op in (*filter(None, constants), *ops):
            self.clone(op, values, body)
        self.finish(module, [values[buffer] for buffer in results])
        return module

    def function(self, function: ir.Operation) -> ir.Module:
        """A module with a copy of `function` as `@main`, and only what it needs."""
        module = ir.Module.create()
        main = function.clone(ip=ir.InsertionPoint(module.body)).operation
        ir.SymbolTable.set_symbol_name(main, _UNNAMED)
        main.attributes["sym_visibility"] = ir.StringAttr.get("public")
        self._complete(module, main)
        # Its data is stored in its own order.
        number_by_position(main)
        load_weights(module)
        return module

    def _complete(self, module: ir.Module, main: ir.Operation) -> None:
        carried = {name: self._carry(symbol, main) for name, symbol in self._calls.needed_by(main).items()}
        if "main" in carried:
            set_aside(module, carried["main"])
        ir.SymbolTable.set_symbol_name(main, "main")
        is_distributed = any(map(_is_distributed, walk(module.operation)))
        for name in _ABOUT_DEVICES if is_distributed else ():
            if name in self._source.operation.attributes:
                module.operation.attributes[name] = self._source.operation.attributes[name]

    def _carry(self, symbol: ir.Operation, main: ir.Operation) -> ir.Operation:
        if symbol.name != "func.func":
            return symbol.clone(ip=ir.InsertionPoint(main)).operation
        function = symbol.clone(ip=ir.InsertionPoint(main.block)).operation
        function.attributes["sym_visibility"] = ir.StringAttr.get("private")
        return function


Excerpter = Cutter
"""Another name for `Cutter`, under which it was first released."""


def _is_distributed(op: ir.Operation) -> bool:
    if (
        op.name in PER_DEVICE
        or op.name == "sdy.mesh"
        or "xla.sdy." in str(op.attributes.get("mhlo.frontend_attributes"))
    ):
        return True
    return "devices=" in string_attribute(op, "mhlo.sharding") or "<mesh<" in str(
        op.attributes.get("in_shardings")
    )
