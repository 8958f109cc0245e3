"""An HLO module as XLA's protobuf message, and the parsing of its binary and text formats."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from google.protobuf import text_format
from google.protobuf.message import DecodeError

from stablehlo_translate import Diagnostic, SourceCall, TranslateError
from stablehlo_translate.schemas.xla import enum_numbers, message_class

from .formats import UNOPTIMIZED_SNAPSHOT, binary_message, extent_of_message, text_message

Message: TypeAlias = Any
"""One of XLA's messages. Their classes are made at run time."""
ShapeIndex: TypeAlias = tuple[int, ...]

SIZE_LIMIT = 2**31 - 1
"""The largest size of one protobuf message, in bytes."""
_PARTITIONS = re.compile(rb"[}>]\s*partitions\s*:?\s*[{<]")
_OF_ANY_OPCODE = ("name", "id", "shape", "metadata", "sharding", "frontend_attributes")


@dataclass
class Hlo:
    """A module, with what its text says and its proto cannot. A constant without a literal is missing."""

    module: Message
    form: str
    positions: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The line and column of instructions, by name."""
    header: str = ""
    """The line that starts with `HloModule`."""
    notes: tuple[str, ...] = ()
    arguments: Sequence[Sequence[Message]] = ()
    """A snapshot's arguments for each device: literals, as protos or as views of their serialized bytes."""


def parse_proto(call: SourceCall) -> Hlo:
    source = call.source
    rest = memoryview(b"")
    if name := binary_message(source):
        data = memoryview(source.read())
        start, end = extent_of_message(source)
        try:
            message, rest = message_class(name).FromString(data[start:end]), data[end:]
        except DecodeError:
            problem = "is past protobuf's limit of 2 GiB" if end > SIZE_LIMIT else "is damaged or cut short"
            raise TranslateError(f"this {name} {problem}") from None
        form = name
    else:
        name = text_message(source)
        if name == "HloProto" and _PARTITIONS.search(source.read()):
            name = UNOPTIMIZED_SNAPSHOT
        message, form = _parse_text_format(call, name), f"{name} text"
    if name == "HloSnapshot":
        return Hlo(message.hlo.hlo_module, form, arguments=[message.arguments] if message.arguments else [])
    if name == UNOPTIMIZED_SNAPSHOT:
        return Hlo(message.hlo_module, form, arguments=list(_arguments_by_device(message, rest)))
    return Hlo(message if name == "HloModuleProto" else message.hlo_module, form)


def _arguments_by_device(snapshot: Message, rest: memoryview) -> Iterator[Sequence[Message]]:
    """Yield a snapshot's arguments for each device.

    To get past protobuf's limit, XLA writes only their sizes in the message, and their bytes after it.
    """
    for partition in snapshot.partitions:
        arguments = list(partition.arguments)
        for descriptor in partition.arguments_descriptors:
            arguments.append(rest[: descriptor.argument_size_bytes])
            rest = rest[descriptor.argument_size_bytes :]
        if arguments:
            yield arguments


def entry_of(module: Message) -> Message:
    return next(
        computation for computation in module.computations if computation.id == module.entry_computation_id
    )


def instructions_of(module: Message) -> Iterator[Message]:
    return (member for computation in module.computations for member in computation.instructions)


def change_opcode(instruction: Message, opcode: str) -> None:
    """Give an instruction another opcode, and drop its operands and attributes, which XLA would refuse."""
    for content, _ in instruction.ListFields():
        if content.name not in _OF_ANY_OPCODE:
            instruction.ClearField(content.name)
    instruction.opcode = opcode


def is_tuple(shape: Message) -> bool:
    return bool(shape.element_type == enum_numbers("PrimitiveType")["TUPLE"])


def leaves_of(shape: Message, index: ShapeIndex = ()) -> list[tuple[ShapeIndex, Message]]:
    """The arrays and tokens in a shape, each with its way through the tuples."""
    if not is_tuple(shape):
        return [(index, shape)]
    return [
        leaf for at, element in enumerate(shape.tuple_shapes) for leaf in leaves_of(element, (*index, at))
    ]


def _parse_text_format(call: SourceCall, name: str) -> Message:
    text = call.source.text()
    try:
        try:
            return text_format.Parse(text, message_class(name)())
        except text_format.ParseError as error:
            if "has no field named" not in str(error):
                raise
            # Dumps outlive XLA's schema, and the binary format passes over such fields too.
            message = text_format.Parse(text, message_class(name)(), allow_unknown_field=True)
            hint = "fields that this XLA does not know were passed over; this is the first"
            call.report(_located(call, error, "warning", hint))
            return message
    except text_format.ParseError as error:
        raise TranslateError(_located(call, error, "error", "")) from None


def _located(call: SourceCall, error: Any, severity: Any, hint: str) -> Diagnostic:
    # The message repeats the position, and often the whole line.
    message = re.sub(r"^\d+(:\d+)? : ('.*': )?", "", str(error))
    return Diagnostic(message, severity, call.source.name, error.GetLine() or 0, error.GetColumn() or 0, hint)
