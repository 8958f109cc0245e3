"""Makes one program of the steps behind a SavedModel's signature."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from jaxlib.mlir import ir
from numpy.typing import NDArray

from stablehlo_translate import Diagnostic, Program, Source, SourceCall, TranslateError
from stablehlo_translate.ir import (
    CallGraph,
    Value,
    body_of,
    constant,
    create,
    dtype_of,
    element_count,
    entry_function,
    new_function,
    ops_in,
    rename_function,
    shape_of,
    to_bytecode,
    update_signature,
    verify,
    with_element_type,
    working_on,
)
from stablehlo_translate.lowering import is_static, make_static

from .platforms import chosen_platform, keep_platform
from .signatures import element_type_of
from .tensorflow_files import Variables, array_of, dtype_name
from .tensorflow_graph import Message, OpOutput, TensorFlowGraph, TensorFlowOp, needed_steps

MODULE_OP = "XlaCallModule"
_TOKEN = "!stablehlo.token"
_KEY_SUFFIX = "/.ATTRIBUTES/VARIABLE_VALUE"


class Assembler:
    """Joins a graph's steps into one module. `keys` has the checkpoint's key for each variable's node."""

    def __init__(
        self, call: SourceCall, graph: TensorFlowGraph, variables: Variables, keys: Mapping[str, str]
    ) -> None:
        self._call, self._graph, self._variables, self._keys = call, graph, variables, keys
        self._values: dict[OpOutput, Value] = {}
        """The value of each tensor so far, except those of a type that StableHLO lacks, such as strings."""
        self._notes: list[str] = []
        self._is_polymorphic = False

    def assemble(self, inputs: Mapping[str, Message], outputs: Mapping[str, Message]) -> Program:
        given = self._graph.follow([tensor.name for tensor in inputs.values()])
        wanted = self._graph.follow([tensor.name for tensor in outputs.values()])
        steps = needed_steps(self._graph, wanted, given)
        programs = {step: self._stored_program(step) for step in steps if step.op == MODULE_OP}
        first = next(iter(programs.values()))
        if self._call.as_stored and len(programs) == 1:
            return replace(first, notes=("as it is stored, it takes the variables as arguments",))
        with working_on(first.module):
            self._module = ir.Module.create(first.module.operation.location)
            main = self._begin(inputs, given)
            for step in steps:
                with ir.Location.name(step.node.name):
                    results = self._inlined(step, programs[step]) if step in programs else self._results(step)
                self._values |= {
                    OpOutput(step, n): value for n, value in enumerate(results) if value is not None
                }
            self._end(main, dict(zip(outputs, wanted, strict=True)))
            verify(self._module, "the StableHLO in this SavedModel does not fit its graph")
            if self._is_polymorphic and is_static(main):
                make_static(self._module, [None] * len(self._body.arguments))
        self._report(
            steps, [name for name, tensor in zip(inputs, given, strict=True) if tensor not in self._values]
        )
        return Program(self._module, version=first.version, notes=tuple(self._notes))

    def _begin(self, inputs: Mapping[str, Message], given: Sequence[OpOutput]) -> ir.Operation:
        main = new_function(self._module, "main", [])
        self._body = body_of(main)
        for (name, described), tensor in zip(inputs.items(), given, strict=True):
            if (type_ := _tensor_type(described.dtype, described.tensor_shape)) is not None:
                self._values[tensor] = self._body.add_argument(type_, ir.Location.name(name))
        return main

    def _end(self, main: ir.Operation, outputs: Mapping[str, OpOutput]) -> None:
        kept = {name: self._values[tensor] for name, tensor in outputs.items() if tensor in self._values}
        if lost := [name for name in outputs if name not in kept]:
            self._call.report(
                f"leaving out the output(s) {', '.join(lost)}, of types that StableHLO lacks", "warning"
            )
        create("func.return", list(kept.values()), at=self._body)
        update_signature(main)
        names = [ir.DictAttr.get({"jax.result_info": ir.StringAttr.get(name)}) for name in kept]
        main.attributes["res_attrs"] = ir.ArrayAttr.get(names)

    def _report(self, steps: Sequence[TensorFlowOp], lost_inputs: Sequence[str]) -> None:
        if count := sum(step.op == "VarHandleOp" for step in steps):
            self._notes.append(f"bound {count} variable(s) as weights")
        if lost_inputs:
            self._call.report(
                f"leaving out the input(s) {', '.join(lost_inputs)}, of types that StableHLO lacks", "warning"
            )
        if self._graph.changed:
            names = ", ".join(dict.fromkeys(map(self._name_of, self._graph.changed)))
            self._call.report(f"the signature may also change the variable(s) {names}; this program does not")
        calls = (op for op in ops_in(self._body) if op.name == "stablehlo.custom_call")
        targets = (ir.StringAttr(op.attributes["call_target_name"]).value for op in calls)
        if foreign := [target for target in dict.fromkeys(targets) if target.startswith("tf.")]:
            message = f"TensorFlow's own ops around the StableHLO are custom calls here: {', '.join(foreign)}"
            hint = (
                "--custom-call=NAME=identity|argument|FILE says what one means, so that the program can run"
            )
            self._call.report(Diagnostic(message, "warning", hint=hint))

    def _stored_program(self, step: TensorFlowOp) -> Program:
        attributes = step.node.attr
        if attributes["dim_args_spec"].list.s or not attributes["module"].s:
            message = (
                f"the {MODULE_OP} '{step.node.name}' has an old or rewritten form, without a whole program"
            )
            raise TranslateError(message, hint="export the model again, with a recent JAX and TensorFlow")
        program = self._call.read(Source(self._call.source.name, content=attributes["module"].s))
        platforms = [name.decode().lower() for name in attributes["platforms"].list.s]
        if platforms and not self._call.as_stored:
            with working_on(program.module):
                self._notes += keep_platform(
                    program.module, platforms, chosen_platform(self._call, platforms)
                )
        return program

    def _inlined(self, step: TensorFlowOp, program: Program) -> list[Value]:
        """Move the stored program's ops into ours. TensorFlow's graph has no tensors for its tokens."""
        module = program.module
        if module.context != self._module.context:
            module = ir.Module.parse(to_bytecode(module), self._module.context)
        main, taken = entry_function(module), CallGraph(self._module).symbols
        own = CallGraph(module).symbols
        for name, symbol in own.items():
            if name in taken and symbol != main:
                free = (f"{name}_{number}" for number in itertools.count(1))
                rename_function(
                    module, symbol, next(new for new in free if new not in taken and new not in own)
                )
        for name, attribute in module.operation.attributes.items():
            if name not in self._module.operation.attributes:
                self._module.operation.attributes[name] = attribute
        for op in (op for op in ops_in(module.body) if op != main):
            self._module.body.append(op)

        arguments = list(body_of(main).arguments)
        tensors = [argument for argument in arguments if str(argument.type) != _TOKEN]
        for argument, operand in zip(tensors, step.operands, strict=True):
            argument.replace_all_uses_with(self._as_type(self._values[operand], argument.type))
            self._is_polymorphic |= element_count(argument.type) is None
        for token in (argument for argument in arguments if str(argument.type) == _TOKEN):
            token.replace_all_uses_with(create("stablehlo.after_all", (), [token.type], at=self._body).result)
        *ops, terminator = ops_in(body_of(main))
        for op in ops:
            self._body.append(op)
        results = [value for value in terminator.operands if str(value.type) != _TOKEN]
        main.erase()
        return results

    def _as_type(self, value: Value, type_: ir.Type) -> Value:
        """Cast a value: a signature may fix sizes that the stored program leaves open, or the reverse."""
        if value.type == type_:
            return value
        if isinstance(value, ir.BlockArgument) and isinstance(value.type, ir.UnrankedTensorType):
            value.set_type(type_)
            return value
        return create("stablehlo.convert", [value], [type_], at=self._body).result

    def _results(self, step: TensorFlowOp) -> Sequence[Value | None]:
        node = step.node
        operands = [self._values[operand] for operand in step.operands if operand in self._values]
        if step.op == "VarHandleOp":
            return [self._weight(step)]
        if step.op == "PlaceholderWithDefault":
            return operands
        if step.op == "Const":
            stored = node.attr["value"].tensor
            type_ = _tensor_type(stored.dtype, stored.tensor_shape)
            return [None if type_ is None else constant(array_of(stored), type_, at=self._body)]
        shapes = node.attr["_output_shapes"].list.shape
        data_types = self._graph.result_types(node)
        types = [
            _tensor_type(data_type, shapes[n] if n < len(shapes) else None)
            for n, data_type in enumerate(data_types)
        ]
        if step.op == "Cast" and operands and types[0] is not None and not node.attr["Truncate"].b:
            element_type = ir.ShapedType(types[0]).element_type
            type_ = with_element_type(operands[0].type, element_type)
            return [create("stablehlo.convert", operands, [type_], at=self._body).result]
        if not (kept := [type_ for type_ in types if type_ is not None]):
            return []
        target = {"call_target_name": ir.StringAttr.get(f"tf.{step.op}")}
        results = iter(create("stablehlo.custom_call", operands, kept, target, at=self._body).results)
        return [None if type_ is None else next(results) for type_ in types]

    def _weight(self, variable: TensorFlowOp) -> Value | None:
        attributes, name = variable.node.attr, self._name_of(variable)
        key = self._keys.get(variable.node.name)
        type_ = _tensor_type(attributes["dtype"].type, attributes["shape"].shape)
        if type_ is None:
            return None
        array = self._variables.read(key) if key else None
        with ir.Location.name(name):
            if array is not None:
                return constant(array, _type_for(array, type_, name), at=self._body)
            missing = ir.Attribute.parse(f"dense_resource<{ir.StringAttr.get(name)}> : {type_}")
            return create("stablehlo.constant", (), [type_], {"value": missing}, at=self._body).result

    def _name_of(self, variable: TensorFlowOp) -> str:
        """The name that its author gave a variable, or else its place among the saved objects."""
        name = str(variable.node.name)
        is_unnamed = re.fullmatch(r"Variable(_\d+)?", name) is not None
        return self._keys.get(name, name).removesuffix(_KEY_SUFFIX) if is_unnamed else name


def _tensor_type(data_type: int, shape: Message | None) -> ir.Type | None:
    if (element := element_type_of(dtype_name(data_type))) is None:
        return None
    if shape is None or shape.unknown_rank:
        return ir.Type.parse(f"tensor<*x{element}>")
    sizes = "".join("?x" if size.size < 0 else f"{size.size}x" for size in shape.dim)
    return ir.Type.parse(f"tensor<{sizes}{element}>")


def _type_for(array: NDArray[Any], declared: ir.Type, name: str) -> ir.Type:
    """The type of a variable's array, checked against the declared one, whose shape may be open."""
    is_open = element_count(declared) is None
    if array.dtype != dtype_of(declared) or not (is_open or array.shape == shape_of(declared)):
        message = (
            f"expected the variable '{name}' to be {declared}, found {array.dtype} of shape {array.shape}"
        )
        raise TranslateError(message, hint="variables/ is not from the same export as saved_model.pb")
    return ir.RankedTensorType.get(list(array.shape), ir.ShapedType(declared).element_type)
