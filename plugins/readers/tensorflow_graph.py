"""Follows the values of a SavedModel's graph through its functions. Nothing in it is run."""

import graphlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

Message: TypeAlias = Any
"""One of TensorFlow's protobuf messages."""

_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_IDENTITIES = (
    *("Identity", "IdentityN", "PreventGradient", "StopGradient", "EnsureShape", "XlaSharding"),
    "GuaranteeConst",
)
_MAY_WRITE = re.compile(r"Assign|Scatter|Apply|Destroy|CountUpTo|Rng|^Stateful|^(?:While|If|Case)$")


@dataclass(frozen=True, eq=False)
class TensorFlowOp:
    """A node on one path of calls. No call or identity is a step."""

    node: Message
    operands: Sequence["OpOutput"]

    @property
    def op(self) -> str:
        return str(self.node.op)


class OpOutput(NamedTuple):
    step: TensorFlowOp
    result: int


class TensorFlowGraph:
    """Follows tensors through a SavedModel's graph. It raises `LookupError` or `ValueError` on damage."""

    def __init__(self, meta_graph: Message) -> None:
        self._nodes = {node.name: node for node in meta_graph.graph_def.node}
        self._functions = {
            function.signature.name: function for function in meta_graph.graph_def.library.function
        }
        self._definitions = {op.name: op for op in meta_graph.meta_info_def.stripped_op_list.op}
        self._definitions |= {name: function.signature for name, function in self._functions.items()}
        self._results: dict[str, Sequence[OpOutput]] = {}
        self.steps: list[TensorFlowOp] = []
        """The steps that `follow` has met, each after its operands."""
        self.changed: list[TensorFlowOp] = []
        """The variables that those steps may change."""

    def follow(self, names: Sequence[str]) -> list[OpOutput]:
        """What these tensors, such as `StatefulPartitionedCall:1`, come from."""
        self._evaluate(self._nodes, names, self._results)
        return [self._tensor(name, self._nodes, self._results) for name in names]

    def visit(self, node: str) -> None:
        """Meet the steps of a node that may have no result."""
        self._evaluate(self._nodes, [node], self._results)

    def result_types(self, node: Message) -> list[int]:
        """The `DataType` of each of a node's results."""
        return [
            type_ for output in self._definitions[node.op].output_arg for type_ in self._types(node, output)
        ]

    def _evaluate(
        self, nodes: Mapping[str, Message], roots: Iterable[str], results: dict[str, Sequence[OpOutput]]
    ) -> None:
        needs: dict[str, list[str]] = {}
        pending = [_node_name(name) for name in roots]
        while pending:
            if (name := pending.pop()) not in needs and name not in results:
                needs[name] = [_node_name(operand) for operand in nodes[name].input]
                pending += needs[name]
        for name in graphlib.TopologicalSorter(needs).static_order():
            if name not in results:
                names = (operand for operand in nodes[name].input if not operand.startswith("^"))
                results[name] = self._apply(
                    nodes[name], [self._tensor(text, nodes, results) for text in names]
                )

    def _apply(self, node: Message, operands: list[OpOutput]) -> Sequence[OpOutput]:
        if node.op in _IDENTITIES:
            return operands
        if node.op in _CALLS or node.op in self._functions:
            function = self._functions[node.attr["f"].func.name if node.op in _CALLS else node.op]
            nodes = {inner.name: inner for inner in function.node_def}
            arguments = zip(function.signature.input_arg, operands, strict=True)
            results: dict[str, Sequence[OpOutput]] = {
                argument.name: [tensor] for argument, tensor in arguments
            }
            returned = [function.ret[output.name] for output in function.signature.output_arg]
            self._evaluate(nodes, [*returned, *function.control_ret.values()], results)
            return [self._tensor(name, nodes, results) for name in returned]
        variables = [operand.step for operand in operands if operand.step.op == "VarHandleOp"]
        if node.op == "ReadVariableOp" and variables and variables[0] not in self.changed:
            return operands
        if _MAY_WRITE.search(node.op):
            self.changed += variables
        self.steps.append(step := TensorFlowOp(node, operands))
        return [OpOutput(step, index) for index in range(len(self.result_types(node)))]

    def _tensor(
        self, name: str, nodes: Mapping[str, Message], results: Mapping[str, Sequence[OpOutput]]
    ) -> OpOutput:
        """Look a tensor up by name: `node:1` in a graph, `node:output:1` in a function, for a list output."""
        node, *place = name.split(":")
        index = int(place[-1]) if place else 0
        for output in self._definitions[nodes[node].op].output_arg if len(place) == 2 else ():
            if output.name == place[0]:
                break
            index += len(self._types(nodes[node], output))
        return results[node][index]

    def _types(self, node: Message, output: Message) -> list[int]:
        def attribute(name: str) -> Message:
            defaults = {
                attribute.name: attribute.default_value for attribute in self._definitions[node.op].attr
            }
            return node.attr[name] if name in node.attr else defaults[name]

        if output.type_list_attr:
            return list(attribute(output.type_list_attr).list.type)
        type_ = attribute(output.type_attr).type if output.type_attr else output.type
        return [type_] * (attribute(output.number_attr).i if output.number_attr else 1)


def needed_steps(
    graph: TensorFlowGraph, outputs: Iterable[OpOutput], inputs: Iterable[OpOutput] = ()
) -> list[TensorFlowOp]:
    """The steps between the inputs and the outputs, in order."""
    needed, given = {tensor.step for tensor in outputs}, {tensor.step for tensor in inputs}
    for step in reversed(graph.steps):
        if step in needed and step not in given:
            needed.update(operand.step for operand in step.operands)
    return [step for step in graph.steps if step in needed and step not in given]


def checkpoint_keys(meta_graph: Message) -> dict[str, str]:
    """The key of each variable, by its node's name, as the graph that restores them has it."""
    graph, keys = TensorFlowGraph(meta_graph), {}
    if meta_graph.saver_def.restore_op_name:
        graph.visit(meta_graph.saver_def.restore_op_name)
    for step in (step for step in graph.steps if step.op == "AssignVariableOp"):
        variable, value = step.operands
        if value.step.op == "RestoreV2":
            _, names, slices = (
                operand.step.node.attr["value"].tensor.string_val for operand in value.step.operands
            )
            # A variable may be only a slice of what is stored under its key.
            if not any(slices[value.result : value.result + 1]):
                keys[variable.step.node.name] = names[value.result].decode()
    return keys


def _node_name(tensor: str) -> str:
    return tensor.removeprefix("^").partition(":")[0]
