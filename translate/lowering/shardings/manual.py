"""Writes out an `sdy.manual_computation` once for each device, with its collectives as plain ops.

The devices go in step: each op is written for all of them before the next, so that a collective finds
every device's value ready. Loops and branches that hold collectives are shared in the same way.
"""

import itertools
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _sdy
from numpy.typing import NDArray

from ...core.diagnostics import TranslateError
from ...core.op_classes import COLLECTIVES, PER_DEVICE
from ...ir import (
    Builder,
    Value,
    body_of,
    clone,
    device_grid,
    error_at,
    has_side_effects,
    is_used,
    ops_in,
    replace_op,
    trip_count,
    walk,
)
from ...ir.editing.builder import Body
from ...ir.ops.devices import DeviceGrid, device_groups, mesh_of
from ...tensors.dtypes import Arrays
from ..inliner import inline_calls
from .collectives import exchanged, joined, piece
from .ragged import exchanged_ragged, ragged_groups

_MOST_OPS = 1_000_000
_MANUAL = "sdy.manual_computation"
_REDUCTIONS = {"SUM": "add", "MAX": "maximum", "MIN": "minimum"}

Spread = list[Value]
"""One value for each device."""


def unroll_manual_computations(module: ir.Module) -> None:
    inline_calls(module)
    grid = device_grid(module)
    while op := next((op for op in walk(module.operation) if op.name == _MANUAL), None):
        partitions, block, before = devices_for(op, grid), op.block, set(op.block.operations)
        with op.location:
            results = Devices(module, partitions).manual(op, Builder(op))
        replace_op(op, [spread[0] for spread in results])
        erase_unused([new.operation for new in block.operations if new not in before])


def devices_for(op: ir.Operation, grid: DeviceGrid) -> int:
    """For how many devices an op is to be written out. It raises if that cannot be done."""
    replicas, partitions = grid
    if replicas > 1 and any(inner.name in PER_DEVICE or ragged_groups(inner) for inner in walk(op)):
        raise error_at(op, f"cannot drop the shardings: the program also has {replicas} replicas")
    if partitions * len(walk(op)) > _MOST_OPS:
        message = f"cannot drop the shardings: {partitions} devices would take over {_MOST_OPS:,} ops"
        raise error_at(op, message)
    return partitions


def erase_unused(written: Sequence[ir.Operation]) -> None:
    """Devices along the axes that are not manual repeat each other's work."""
    for op in reversed(written):
        if len(op.results) and not any(map(is_used, op.results)) and not any(map(has_side_effects, walk(op))):
            op.erase()


def parts_on_devices(op: ir.Operation, module: ir.Module, arrays: Arrays) -> Arrays | None:
    """What each device gets of a manual computation's operands, along a first axis of devices.

    None unless all axes of the mesh are manual, since a device's part is then not all that it works on.
    """
    shardings = list(
        map(_sdy.TensorShardingAttr, _sdy.TensorShardingPerValueAttr(op.attributes["in_shardings"]).shardings)
    )
    if not shardings or len(arrays) != len(shardings) or any(own.unreduced_axes for own in shardings):
        return None
    sizes, devices = mesh_of(shardings[0].mesh_or_ref, module)
    if set(_sdy.ManualAxesAttr(op.attributes["manual_axes"])) != set(sizes):  # type: ignore[call-overload]
        return None
    mesh = _Mesh(sizes, devices, list(sizes), Builder(op))
    return [mesh.parts_of(array, sharding) for array, sharding in zip(arrays, shardings, strict=True)]


class Devices:
    def __init__(self, module: ir.Module, count: int) -> None:
        self._module, self._count = module, count
        self._values: list[dict[Value, Value]] = [{} for _ in range(count)]
        """What stands for each of the original's values, on each device."""

    def manual(self, op: ir.Operation, build: Builder) -> list[Spread]:
        """Write out a manual computation: each device cuts out its part, and gathers the results."""
        inputs, outputs = (
            list(map(_sdy.TensorShardingAttr, _sdy.TensorShardingPerValueAttr(op.attributes[key]).shardings))
            for key in ("in_shardings", "out_shardings")
        )
        manual = list(_sdy.ManualAxesAttr(op.attributes["manual_axes"]))  # type: ignore[call-overload]
        operands = list(map(self._spread, op.operands))
        if not manual:
            return self._block(body_of(op), operands, build)
        mesh = _Mesh(*mesh_of([*inputs, *outputs][0].mesh_or_ref, self._module), manual, build)
        if len(mesh.places) != self._count:
            raise error_at(op, f"cannot drop the shardings: this mesh has not all {self._count} devices")
        parts = [mesh.cut(whole, sharding) for whole, sharding in zip(operands, inputs, strict=True)]
        returned = self._block(body_of(op), parts, build)
        return [mesh.gathered(part, sharding) for part, sharding in zip(returned, outputs, strict=True)]

    def _spread(self, value: Value) -> Spread:
        return [values.get(value, value) for values in self._values]

    def _bind(self, originals: Sequence[Value], spreads: Sequence[Spread]) -> None:
        for original, spread in zip(originals, spreads, strict=True):
            for values, value in zip(self._values, spread, strict=True):
                values[original] = value

    def _block(self, block: ir.Block, arguments: Sequence[Spread], build: Builder) -> list[Spread]:
        self._bind(list(block.arguments), arguments)
        *ops, terminator = ops_in(block)
        for op in ops:
            with op.location:
                results = self._shared(op, build)
            if results is None:
                self._copy(op, build)
            else:
                self._bind(list(op.results), results)
        return list(map(self._spread, terminator.operands))

    def _shared(self, op: ir.Operation, build: Builder) -> list[Spread] | None:
        """The results of an op in which the devices meet. None if each can do it alone."""
        if op.name == _MANUAL:
            return self.manual(op, build)
        if op.name in COLLECTIVES:
            pairs = zip(op.operands, op.results, strict=False)
            return [self._exchange(op, self._spread(sent), result.type, build) for sent, result in pairs]
        if groups := ragged_groups(op):
            return [self._exchange_ragged(op, groups, build)]
        if not any(map(self._is_meeting, walk(op))):
            return None
        if op.name == "stablehlo.while":
            return self._loop(op, build)
        if op.name in ("stablehlo.if", "stablehlo.case"):
            return self._branches(op, build)
        raise error_at(op, f"cannot drop the shardings: this '{op.name}' has a collective inside")

    def _is_meeting(self, op: ir.Operation) -> bool:
        return op.name in COLLECTIVES or op.name == _MANUAL or bool(ragged_groups(op))

    def _copy(self, op: ir.Operation, build: Builder) -> None:
        for device, values in enumerate(self._values):
            for copy in walk(clone(op, values, at=build.at)):
                if copy.name in ("stablehlo.partition_id", "stablehlo.replica_id"):
                    number = Builder(copy).full(
                        device if copy.name == "stablehlo.partition_id" else 0, copy.result.type
                    )
                    if op.name == copy.name:
                        values[op.result] = number
                    replace_op(copy, [number])

    def _exchange(self, op: ir.Operation, sent: Spread, type_: ir.Type, build: Builder) -> Spread:
        received: dict[int, Value] = {}
        for group in device_groups(op, self._module, DeviceGrid(1, self._count)):
            if op.name == "stablehlo.collective_permute":
                received[group[1]] = sent[group[0]]
            else:
                received.update(
                    zip(group, exchanged(op, [sent[device] for device in group], build), strict=True)
                )
        return [
            received[device] if device in received else build.full(0, type_) for device in range(self._count)
        ]

    def _exchange_ragged(self, op: ir.Operation, groups: list[list[int]], build: Builder) -> Spread:
        if sorted(itertools.chain(*groups)) != list(range(self._count)):
            raise error_at(op, f"its replica_groups must name each of the {self._count} devices once")
        operands, received = list(map(self._spread, op.operands)), dict[int, Value]()
        for group in groups:
            held = [[spread[device] for device in group] for spread in operands]
            received.update(zip(group, exchanged_ragged(op, held, build), strict=True))
        return [received[device] for device in range(self._count)]

    def _loop(self, op: ir.Operation, build: Builder) -> list[Spread]:
        """Make one loop for all devices.

        Unless it counts to a constant, one that has finished keeps its values.
        """
        start = list(map(self._spread, op.operands))
        is_counted = trip_count(op) is not None
        if not is_counted:
            _refuse_effects(op)
            start += self._block(body_of(op, 0), start, build)

        def condition(inner: Builder, *carried: Value) -> list[Value]:
            state = self._grouped(carried)
            return [self._block(body_of(op, 0), state, inner)[0][0] if is_counted else _any(state[-1], inner)]

        def body(inner: Builder, *carried: Value) -> list[Value]:
            state = self._grouped(carried)
            if is_counted:
                return _flat(self._block(body_of(op, 1), state, inner))
            *old, goes_on = state
            new = _chosen(goes_on, self._block(body_of(op, 1), old, inner), old, inner)
            (again,) = self._block(body_of(op, 0), new, inner)
            return _flat([*new, [inner.op("and", *pair) for pair in zip(goes_on, again, strict=True)]])

        types = [value.type for value in _flat(start)]
        results = build.with_regions("while", _flat(start), types, [(types, condition), (types, body)])
        return self._grouped(results)[: len(op.results)]

    def _branches(self, op: ir.Operation, build: Builder) -> list[Spread]:
        """Write out branches: one runs if any device takes it, and only those devices keep its results."""
        _refuse_effects(op)
        selectors, last = self._spread(op.operands[0]), len(op.regions) - 1
        results = [[build.full(0, type_)] * self._count for type_ in op.results.types]

        def run(branch: int, takers: Spread, old: list[Spread], inner: Builder) -> list[Value]:
            return _flat(_chosen(takers, self._block(body_of(op, branch), [], inner), old, inner))

        earlier = [
            build.full(False, ir.RankedTensorType.get([], ir.IntegerType.get_signless(1)))
        ] * self._count
        for branch in range(last + 1):
            if branch == last:
                takers = [build.op("not", taken) for taken in earlier]
            elif op.name == "stablehlo.if":
                takers = selectors
            else:
                takers = [build.compare(own, "EQ", build.full(branch, own.type)) for own in selectors]
            earlier = [build.op("or", *pair) for pair in zip(earlier, takers, strict=True)]
            kept = _flat(results)
            regions: list[tuple[list[ir.Type], Body]] = [
                ([], partial(run, branch, takers, results)),
                ([], lambda _, kept=kept: kept),
            ]
            types = [value.type for value in kept]
            results = self._grouped(build.with_regions("if", [_any(takers, build)], types, regions))
        return results

    def _grouped(self, values: Sequence[Value]) -> list[Spread]:
        return [list(values[start : start + self._count]) for start in range(0, len(values), self._count)]


class _Mesh:
    """Cuts tensors along the manual axes of a mesh, and joins them again."""

    def __init__(self, sizes: dict[str, int], devices: list[int], manual: list[str], build: Builder) -> None:
        self._sizes, self._manual, self._build = sizes, manual, build
        places = itertools.product(*map(range, sizes.values()))
        self._device_at = dict(zip(places, devices, strict=True))
        self.places = [
            dict(zip(sizes, place, strict=True))
            for place in sorted(self._device_at, key=self._device_at.__getitem__)
        ]

    def cut(self, whole: Spread, sharding: Any) -> Spread:
        parts = []
        for value, place in zip(whole, self.places, strict=True):
            for axis, name in self._cuts(sharding):
                value = piece(value, axis, place[name], self._sizes[name], self._build)
            # Along an unreduced axis the parts must reduce to the tensor, as copies do in a maximum.
            is_rest = any(place[name] for name in self._manual_names(sharding.unreduced_axes))
            parts.append(
                self._build.full(0, value.type) if is_rest and _reduction(sharding) == "add" else value
            )
        return parts

    def parts_of(self, whole: NDArray[Any], sharding: Any) -> NDArray[Any]:
        parts = [whole] * len(self.places)
        for axis, name in self._cuts(sharding):
            pairs = zip(parts, self.places, strict=True)
            parts = [np.split(part, self._sizes[name], axis)[place[name]] for part, place in pairs]
        return np.stack(parts)

    def gathered(self, parts: Spread, sharding: Any) -> Spread:
        reduced = [(None, name) for name in self._manual_names(sharding.unreduced_axes)]
        for axis, name in reversed([*self._cuts(sharding), *reduced]):
            wholes: dict[tuple[int, ...], Value] = {}
            groups = [self._peers(place, name) for place in self.places]
            for group in dict.fromkeys(groups):
                values = [parts[device] for device in group]
                wholes[group] = (
                    reduce(partial(self._build.op, _reduction(sharding)), values)
                    if axis is None
                    else joined(values, axis, self._build)
                )
            parts = [wholes[group] for group in groups]
        return parts

    def _peers(self, place: dict[str, int], name: str) -> tuple[int, ...]:
        """The devices that differ from this place only along one axis."""
        others = ({**place, name: index} for index in range(self._sizes[name]))
        return tuple(self._device_at[tuple(other.values())] for other in others)

    def _cuts(self, sharding: Any) -> list[tuple[int, str]]:
        """Each axis of the tensor with each manual axis of the mesh that cuts it, major first."""
        return [
            (axis, name)
            for axis, dimension in enumerate(sharding.dimension_shardings)
            for name in self._manual_names(_sdy.DimensionShardingAttr(dimension).axes)
        ]

    def _manual_names(self, axes: Sequence[ir.Attribute]) -> list[str]:
        return [axis.name for axis in map(_sdy.AxisRefAttr, axes) if axis.name in self._manual]


def _reduction(sharding: Any) -> str:
    """The op that joins the parts along a sharding's unreduced axes. Older Shardy knows only sums."""
    name = sharding.reduction_op.name if hasattr(sharding, "reduction_op") else "SUM"
    if name not in _REDUCTIONS:
        raise TranslateError(f"cannot drop the shardings: an unreduced axis has the unknown reduction {name}")
    return _REDUCTIONS[name]


def _flat(spreads: Sequence[Spread]) -> list[Value]:
    return [value for spread in spreads for value in spread]


def _any(conditions: Spread, build: Builder) -> Value:
    return reduce(partial(build.op, "or"), conditions)


def _chosen(where: Spread, new: Sequence[Spread], old: Sequence[Spread], build: Builder) -> list[Spread]:
    return [
        [build.op("select", *operands) for operands in zip(where, *pair, strict=True)]
        for pair in zip(new, old, strict=True)
    ]


def _refuse_effects(op: ir.Operation) -> None:
    """Refuse side effects and tuples, since devices that go in step also run what only some should."""
    are_tensors = all(isinstance(type_, ir.ShapedType) for type_ in op.results.types)
    if not are_tensors or any(map(has_side_effects, walk(op))):
        message = f"cannot drop the shardings: this '{op.name}' has collectives, and side effects or tuples"
        raise error_at(op, message)
