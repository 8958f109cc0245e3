"""XLA's own protobuf messages, such as `HloModuleProto`.

jaxlib has no generated code for them, but its native library embeds their descriptors. Taking
those gives a schema that always matches the engine. Field names are XLA's, and may change with it.
"""

import mmap
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from stablehlo_translate.core.diagnostics import TranslateError

__all__ = ["enum_numbers", "message_class"]

_ROOT_FILE = "xla/service/hlo.proto"
_LIBRARIES = ("*jax_common*", "_jax.*", "_hlo.*")
_VARINT, _LENGTH_DELIMITED = 0, 2
_LAST_FIELD = 15
"""The highest field number in a `FileDescriptorProto`, whose tags therefore take one byte each."""


@cache
def message_class(name: str) -> Any:
    """The class of a message in XLA's hlo.proto or its imports, by a name such as `"HloProto"`."""
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(f"xla.{name}"))


@cache
def enum_numbers(name: str) -> dict[str, int]:
    """The values of an enum such as `"PrimitiveType"`, by name."""
    return {value.name: value.number for value in _pool().FindEnumTypeByName(f"xla.{name}").values}


@cache
def _pool() -> Any:
    spec = find_spec("jaxlib")
    folder = Path(spec.origin or "").parent if spec else Path()
    for library in (path for pattern in _LIBRARIES for path in folder.glob(pattern) if path.is_file()):
        # A pool of our own, since TensorFlow puts another version of these files in the default one.
        pool = descriptor_pool.DescriptorPool()
        with library.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as image:
            if _add(_ROOT_FILE, image, pool, set()):
                return pool
    raise TranslateError(
        f"cannot find XLA's schema ({_ROOT_FILE}) in the native libraries under {folder}",
        hint="install a jaxlib wheel from PyPI, in the range of versions that this package asks for",
    )


def _add(name: str, image: mmap.mmap, pool: Any, added: set[str]) -> bool:
    """Add a file to the pool, after its imports. False if one of them is not in the image."""
    if name in added:
        return True
    file = next(_files_named(name, image), None)
    if file is None or not all(_add(dependency, image, pool, added) for dependency in file.dependency):
        return False
    pool.Add(file)
    added.add(name)
    return True


def _files_named(name: str, image: mmap.mmap) -> Iterator[descriptor_pb2.FileDescriptorProto]:
    # A serialized descriptor starts with its name (field 1), and then its package (field 2).
    opening = b"\n" + bytes([len(name)]) + name.encode() + b"\x12"
    start = -1
    while (start := image.find(opening, start + 1)) >= 0:
        try:
            yield descriptor_pb2.FileDescriptorProto.FromString(image[start : _end_of(image, start)])
        except DecodeError:
            continue


def _end_of(image: mmap.mmap, offset: int) -> int:
    """Where a descriptor ends. No length is stored, but its fields come in order and a NUL follows them."""
    previous = 1
    while previous <= (field := image[offset] >> 3) <= _LAST_FIELD:
        wire_type = image[offset] & 7
        if wire_type not in (_VARINT, _LENGTH_DELIMITED):
            break
        number = shift = 0
        while True:
            offset += 1
            number |= (image[offset] & 0x7F) << shift
            shift += 7
            if image[offset] < 0x80:
                break
        offset += 1 + (number if wire_type == _LENGTH_DELIMITED else 0)
        previous = field
    return offset
