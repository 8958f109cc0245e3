"""The arguments that a snapshot stores beside its module."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from stablehlo_translate import TranslateError
from stablehlo_translate.schemas.xla import enum_numbers, message_class

from .protos import Hlo, Message, entry_of, is_tuple, leaves_of

Array = NDArray[Any]
_NOT_DATA = ("shape", "dynamic_sizes")


def read_arguments(hlo: Hlo, dtypes: Sequence[np.dtype[Any]]) -> list[Array]:
    """An array for each tensor that the entry takes, whose types are `dtypes`."""
    parameters = sorted(
        (member for member in entry_of(hlo.module).instructions if member.opcode == "parameter"),
        key=lambda parameter: parameter.parameter_number,
    )
    wanted = [
        (shape, sharding)
        for parameter in parameters
        for (_, shape), sharding in zip(leaves_of(parameter.shape), _shardings(parameter), strict=False)
        if not _is_token(shape)
    ]
    try:
        devices = [
            [_array(shape, data, dtype) for (shape, data), dtype in zip(_leaves(stored), dtypes, strict=True)]
            for stored in hlo.arguments
        ]
        return [_whole(shards, *parameter) for parameter, *shards in zip(wanted, *devices, strict=True)]
    except (ValueError, IndexError, DecodeError) as error:
        message = f"the arguments in this snapshot are damaged, or are not those of its module: {error}"
        raise TranslateError(message, hint="--inputs or --seed gives others") from None


def _leaves(arguments: Sequence[Message]) -> Iterator[tuple[Message, Any]]:
    """The shape of each array, and its elements in memory order."""
    for argument in arguments:
        if isinstance(argument, memoryview):
            yield from _serialized_leaves(argument)
        elif is_tuple(argument.shape):
            yield from _leaves(argument.tuple_literals)
        elif not _is_token(argument.shape):
            fields = (data for field, data in argument.ListFields() if field.name not in _NOT_DATA)
            yield argument.shape, next(fields, b"")


def _serialized_leaves(data: memoryview) -> Iterator[tuple[Message, memoryview]]:
    """Read what `xla::Literal::Serialize` wrote: the shape's length, the shape, then each array's bits."""
    start = 8 + int.from_bytes(data[:8], "little")
    for _, shape in leaves_of(message_class("ShapeProto").FromString(bytes(data[8:start]))):
        if not _is_token(shape):
            size = -(-math.prod(shape.dimensions) * _bits(shape) // 8)
            yield shape, data[start : start + size]
            start += size


def _array(shape: Message, data: Any, dtype: np.dtype[Any]) -> Array:
    if any(shape.is_dynamic_dimension):
        raise ValueError("one has a dynamic shape")
    count, bits = math.prod(shape.dimensions), _bits(shape)
    if isinstance(data, memoryview) and bits < 8:
        shifts = np.arange(0, 8, bits, dtype=np.uint8)
        data = (np.frombuffer(data, np.uint8)[:, None] >> shifts).ravel()[:count].tobytes()
    if not isinstance(data, bytes | memoryview):
        flat = np.array(data, np.empty(0, dtype).real.dtype).view(dtype)
    elif bits < 8:
        flat = (np.frombuffer(data, np.uint8) & (2**bits - 1)).view(dtype)
    else:
        flat = np.frombuffer(data, dtype)
    order = list(shape.layout.minor_to_major)[::-1] or list(range(len(shape.dimensions)))
    return np.array(
        flat.reshape([shape.dimensions[axis] for axis in order]).transpose(np.argsort(order)), order="C"
    )


def _whole(shards: Sequence[Array], shape: Message, sharding: Message) -> Array:
    """Put an array together from the shards that the devices were given."""
    sizes = tuple(shape.dimensions)
    if shards[0].shape == sizes:
        if any(shard.tobytes() != shards[0].tobytes() for shard in shards[1:]):
            raise ValueError("each device has values of its own, and here all get the same")
        return shards[0]
    devices = np.array(sharding.tile_assignment_devices, int)
    if sharding.iota_reshape_dims:
        iota = np.arange(math.prod(sharding.iota_reshape_dims)).reshape(sharding.iota_reshape_dims)
        devices = iota.transpose(list(sharding.iota_transpose_perm))
    if devices.size != len(shards):
        raise ValueError(f"expected the shape {sizes}, found {len(shards)} of {shards[0].shape}")
    # Any further dimensions of the grid hold copies.
    grid = devices.reshape(*sharding.tile_assignment_dimensions[: len(sizes)], -1)[..., 0]
    tile = shards[0].shape
    whole = np.empty([count * size for count, size in zip(grid.shape, tile, strict=True)], shards[0].dtype)
    for place, device in np.ndenumerate(grid):
        whole[tuple(slice(at * size, (at + 1) * size) for at, size in zip(place, tile, strict=True))] = (
            shards[device]
        )
    return whole[tuple(map(slice, sizes))]


def _shardings(parameter: Message) -> Sequence[Message]:
    return parameter.sharding.tuple_shardings or [parameter.sharding] * len(leaves_of(parameter.shape))


def _is_token(shape: Message) -> bool:
    return bool(shape.element_type == enum_numbers("PrimitiveType")["TOKEN"])


def _bits(shape: Message) -> int:
    """The bits of an element: the first number in its type's name, as in BF16 or F8E5M2, or 1 for PRED."""
    names = {number: name for name, number in enum_numbers("PrimitiveType").items()}
    width = re.search(r"\d+", names.get(shape.element_type, ""))
    return int(width[0]) if width else 1
