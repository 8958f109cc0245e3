"""Which values of an earlier program may be those of a later one."""

from collections import defaultdict
from collections.abc import Sequence

from ...ir import dtype_of, element_count, leaf_types, shape_of, working_on
from ...matching.changes import ProgramDiff
from ...matching.outline import Outline
from ...program.dataflow import Link, Node
from ...program.graph import ProgramGraph
from ...program.pieces import Piece
from ...tensors.dtypes import kind_of


class Counterparts:
    """Guesses from the programs' names and dataflow. Only a run can tell which guess is right."""

    def __init__(
        self, old: ProgramGraph, old_steps: Sequence[Piece], new: ProgramGraph, new_steps: Sequence[Piece]
    ) -> None:
        self.ops = _matched(old, new)
        """For ops of the later program, the earlier one's."""
        self.results = {
            link: earlier
            for link, earlier in zip(new.body.returned, old.body.returned, strict=False)
            if len(new.body.returned) == len(old.body.returned) and is_like(link, earlier)
        }
        self.likely: dict[Link, list[Link]] = defaultdict(list)
        """For each result of a later step, the values that it is taken for even if it is far from them."""
        self.possible: dict[Link, list[Link]] = defaultdict(list)
        """And those that it is taken for only if it is near."""
        namesakes = {step.name: step for step in old_steps}
        for step in new_steps:
            outputs = namesakes[step.name].outputs if step.name in namesakes else ()
            for link in step.outputs:
                self.possible[link] = alike = [own for own in outputs if is_like(link, own)]
                same = [own for own in alike if shape_of(own.type) == shape_of(link.type)]
                rivals = [own for own in step.outputs if is_like(link, own)]
                matched = (
                    self.ops[link.source].results[link.output : link.output + 1]
                    if link.source in self.ops
                    else ()
                )
                self.likely[link] += same if len(same) == len(rivals) == 1 else []
                self.likely[link] += (own for own in matched if is_like(link, own))
                if link in self.results:
                    self.likely[link], self.possible[link] = [self.results[link]], []


def is_like(first: Link, second: Link) -> bool:
    """Whether two values are tensors of the same kind, with as many elements."""
    types = (first.type, second.type)
    if any(leaf_types(type_) != [type_] for type_ in types):
        return False
    return element_count(types[0]) == element_count(types[1]) and kind_of(dtype_of(types[0])) == kind_of(
        dtype_of(types[1])
    )


def _matched(old: ProgramGraph, new: ProgramGraph) -> dict[Node, Node]:
    """Match the ops with all calls written out, since a pass may have inlined them."""
    outlines, own, modules = [], dict[Node, Node](), []
    for graph in (old, new):
        body = graph.body
        results = [link for link in body.returned if link.source.role == "op"]
        with working_on(graph.module):
            modules.append(graph.module_of(body.ops, body.arguments, results, lazily=True))
            outlines.append(outline := Outline(modules[-1]))
        (block,) = outline.blocks[outline.entry]
        own.update(zip(block.nodes[-1 - len(body.ops) : -1], body.ops, strict=True))
    pairs = ProgramDiff(outlines[0], outlines[1]).pairs.items()
    return {own[later]: own[earlier] for later, earlier in pairs if later in own and earlier in own}
