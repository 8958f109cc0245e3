"""Splices the weights into the artifact that the engine writes.

Bytecode numbers attributes and types by how often each is used. So the engine is given a different splat
of the same type for each different weight, and then only the data of those splats has to be swapped.
"""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

from jaxlib.mlir import ir

from ..formats.bytecode import AttributeTable, read_span
from ..texts import without_vhlo
from ..types import used_bits
from ..walking import walk
from .stand_ins import lazy_constants
from .tensors import TypeKey, key_in, key_of, tensors_in, vhlo_splat, vhlo_tensor
from .weights import EqualWeights, Weight, dense_of, element_size

_TAG = "translate.weight"


class WithheldWeights:
    """Makes zeros of a module's lazy weights, since the serializer takes no resource.

    From here on, run no pass that reads constants. The module is used up.
    """

    def __init__(self, module: ir.Module) -> None:
        self._module = module
        self._withheld: list[tuple[Weight, ir.Type]] = []
        """The weight and type of each lazy constant, at the index that is the constant's tag."""
        equal = EqualWeights()
        for constant in lazy_constants(module):
            op, type_, weight = constant
            if op.name != "stablehlo.constant":
                constant.load()
                continue
            if weight.name:
                # As inlining the blob would make it.
                weight = replace(weight, name="", mask=used_bits(type_))
            if element := weight.repeated_element(type_):
                op.attributes["value"] = dense_of(element, type_)
                continue
            op.attributes["value"] = dense_of(bytes(element_size(type_)), type_)
            op.attributes[_TAG] = ir.StringAttr.get(str(len(self._withheld)), module.context)
            self._withheld.append((equal.first_like(weight, type_), type_))

    def artifact(self, serialize: Callable[[], bytes]) -> Iterator[bytes]:
        """The artifact with its real weights, in blocks.

        `serialize` must turn the module into VHLO in place.
        """
        draft = serialize()
        if not self._withheld:
            return iter([draft])
        values, weights = self._values(AttributeTable(io.BytesIO(draft)))
        for op in walk(self._module.operation):
            if _TAG in op.attributes:
                weight, _ = self._withheld[int(without_vhlo(str(op.attributes[_TAG])).strip('"'))]
                op.attributes["value"] = values[weight]
                del op.attributes[_TAG]
        artifact = serialize()
        if not weights:
            return iter([artifact])
        table, changed = AttributeTable(io.BytesIO(artifact)), {}
        for tensor in tensors_in(table):
            if found := weights.pop((key_in(table, tensor), read_span(table.stream, tensor.data)), None):
                changed[tensor.number] = tensor.holding(found.size, found.blocks())
        if weights:
            raise RuntimeError("the engine's artifact lacks the place of a weight")
        return table.rewritten(changed)

    def _values(
        self, draft: AttributeTable
    ) -> tuple[dict[Weight, ir.Attribute], dict[tuple[TypeKey, bytes], Weight]]:
        """What the engine gets for each weight; and the weight that each new splat stands for."""
        present: dict[TypeKey, set[bytes]] = defaultdict(set)
        for tensor in tensors_in(draft):
            present[key_in(draft, tensor)].add(read_span(draft.stream, tensor.data))

        @cache
        def free_splats(type_: ir.Type) -> Iterator[tuple[TypeKey, bytes]]:
            key, width = key_of(type_), element_size(type_)
            elements = (number.to_bytes(width, "little") for number in range(256**width))
            return ((key, element) for element in elements if element not in present[key])

        values: dict[Weight, ir.Attribute] = {}
        weights: dict[tuple[TypeKey, bytes], Weight] = {}
        for weight, type_ in dict.fromkeys(self._withheld):
            splat = next(free_splats(type_), None) if draft.sections.can_move else None
            # The engine must see the data if the splats run out, or if it holds an equal tensor already.
            if splat is None or any(map(weight.equals, present[splat[0]])):
                values[weight] = vhlo_tensor(weight.read(), type_)
            else:
                values[weight], weights[splat] = vhlo_splat(splat[1], type_), weight
        return values, weights
