"""Keeps a drawing readable: no value with too many arrows, and no group with too many boxes."""

from collections import defaultdict

from stablehlo_translate.ir import op_kind, shorten
from stablehlo_translate.program.dataflow import Scope

from .model import Arrow, Box, Graph

MOST_CHILDREN = 300
_CHUNK = 100
_MOST_SCOPES_OF_USERS = 8
_MOST_SCOPES_OF_A_CONSTANT = 3


def add_stand_ins(graph: Graph) -> None:
    """Repeat a value beside its users if they lie in many scopes, or if its own node is not drawn."""
    drawn = set(graph.boxes)
    scopes: dict[Arrow, dict[Scope, None]] = defaultdict(dict)
    for box in graph.boxes:
        for arrow in box.inputs:
            if box.scope != arrow.source.scope or arrow.source not in drawn:
                scopes[arrow][box.scope] = None
    stand_ins: dict[tuple[Arrow, Scope], Arrow] = {}
    for arrow, used_in in scopes.items():
        most = _MOST_SCOPES_OF_A_CONSTANT if arrow.source.role == "constant" else _MOST_SCOPES_OF_USERS
        is_drawn = arrow.source in drawn
        if is_drawn and len(used_in) <= most:
            continue
        # The first users keep their edge, so that the op itself leads somewhere.
        for number, scope in enumerate(list(used_in)[is_drawn:]):
            stand_in = _stand_in(arrow, scope, number, is_drawn)
            stand_ins[arrow, scope] = Arrow(stand_in, 0, arrow.tag)
    if stand_ins:
        for box in graph.boxes:
            box.inputs = [stand_ins.get((arrow, box.scope), arrow) for arrow in box.inputs]
        graph.boxes += (arrow.source for arrow in stand_ins.values())


def limit_children(graph: Graph) -> None:
    """Break up whatever group is still too full, such as that of an op with 1,000 operands."""
    pending: list[tuple[int, list[Box]]] = [(0, graph.boxes)]
    while pending:
        depth, boxes = pending.pop()
        if len(boxes) <= MOST_CHILDREN:
            continue
        children: dict[str | Box, list[Box]] = defaultdict(list)
        for box in boxes:
            children[box.scope[depth] if len(box.scope) > depth else box].append(box)
        if len(children) <= MOST_CHILDREN:
            pending += ((depth + 1, members) for members in children.values())
            continue
        leaves = [
            members
            for key, members in children.items()
            if isinstance(key, Box) and (key.node.is_leaf or key.role == "stand-in")
        ]
        word, moved = ("inputs", leaves) if len(leaves) > _CHUNK else ("part", list(children.values()))
        for index, members in enumerate(moved):
            name = f"{word} {index // _CHUNK}"
            while word == "inputs" and name in children:
                name += "'"
            for box in members:
                box.scope = (*box.scope[:depth], name, *box.scope[depth:])
        pending.append((depth, boxes))


def _stand_in(arrow: Arrow, scope: Scope, number: int, is_drawn: bool) -> Box:
    source = arrow.source
    name = f"{source.op_id}#{arrow.output}" if len(source.outputs) > 1 else source.op_id
    label = source.label if source.role == "argument" else f"{name} {op_kind(source.label)}"
    attributes = {key: text for key, text in source.attributes.items() if key == "value"}
    types = source.outputs[arrow.output : arrow.output + 1]
    box = Box(
        source.node, f"from {shorten(label, 60)}", "stand-in", name, types, scope, source.twin, attributes
    )
    box.id = f"{source.id}.{arrow.output}.{number}"
    box.original = source if is_drawn else None
    return box
