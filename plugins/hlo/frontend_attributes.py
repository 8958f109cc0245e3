"""Gets the parts of a call that XLA's converters drop or refuse past them, as frontend attributes."""

import json
from collections.abc import Mapping

from google.protobuf import json_format
from jaxlib.mlir import ir

from stablehlo_translate import TranslateError
from stablehlo_translate.ir import create, entries_of, error_at, replace_op, string_attribute, walk
from stablehlo_translate.schemas.xla import enum_numbers

from .protos import Message, instructions_of, is_tuple

FRONTEND = "mhlo.frontend_attributes"
_CONVOLUTION = "xla.convolution"
"""The window and dimensions of a call such as cuDNN's, as JSON with the field names of XLA's protos."""
_NO_API_VERSION = "stablehlo_translate.no_api_version"
_IS_COMPOSITE = "stablehlo_translate.is_composite"
_MESSAGES = {"window": "window", "dimension_numbers": "convolution_dimension_numbers"}
_COUNTS = ("feature_group_count", "batch_group_count")


def tag_instructions(module: Message) -> bool:
    """Before an import, tag calls with what would be lost. Returns whether `restore_ops` has work to do."""
    versions, is_tagged = enum_numbers("CustomCallApiVersion"), False
    for call in (call for call in instructions_of(module) if call.opcode in ("custom-call", "call")):
        tags = {}
        # The importer expands the tuples of a call and of its callee, but not those of a composite.
        if call.is_composite and _has_tuples(module, call):
            call.is_composite = False
            tags[_IS_COMPOSITE] = "true"
        if (
            call.opcode == "custom-call"
            and call.custom_call_api_version == versions["API_VERSION_UNSPECIFIED"]
        ):
            call.custom_call_api_version = versions["API_VERSION_ORIGINAL"]
            tags[_NO_API_VERSION] = "true"
        if call.window.dimensions or call.HasField("convolution_dimension_numbers"):
            tags[_CONVOLUTION] = _convolution_as_json(call)
        call.frontend_attributes.map.update(tags)
        is_tagged |= bool(tags)
    return is_tagged


def restore_ops(module: ir.Module) -> None:
    """After an import, give the ops back what `tag_instructions` put in their frontend attributes."""
    for op in [op for op in walk(module.operation) if FRONTEND in op.attributes]:
        entries = entries_of(op.attributes[FRONTEND])
        convolution, no_version = entries.pop(_CONVOLUTION, None), entries.pop(_NO_API_VERSION, None)
        if convolution is not None:
            op.attributes[_CONVOLUTION] = convolution
        if no_version is not None and op.name.endswith(".custom_call"):
            op.attributes["api_version"] = ir.IntegerAttr.get(ir.IntegerType.get_signless(32), 0)
        if entries.pop(_IS_COMPOSITE, None) is not None:
            described = {
                key: entries.pop(f"composite.{key}", None) for key in ("name", "attributes", "version")
            }
            op = _as_composite(op, described) if op.name == "func.call" else op
        if entries:
            op.attributes[FRONTEND] = ir.DictAttr.get(entries)
        else:
            del op.attributes[FRONTEND]


def tag_ops(module: ir.Module) -> None:
    """Before an export, copy each call's `xla.convolution` into its frontend attributes."""
    for op in [op for op in walk(module.operation) if string_attribute(op, _CONVOLUTION)]:
        entries = {**entries_of(op.attributes.get(FRONTEND)), _CONVOLUTION: op.attributes[_CONVOLUTION]}
        op.attributes[FRONTEND] = ir.DictAttr.get(entries)


def restore_instructions(module: Message) -> None:
    """After an export, give the custom calls back the window and dimensions that `tag_ops` saved."""
    for instruction in instructions_of(module):
        text = instruction.frontend_attributes.map.pop(_CONVOLUTION, None)
        if text is None or instruction.opcode != "custom-call":
            continue
        try:
            described = json.loads(text)
            for key, field in _MESSAGES.items():
                if described[key]:
                    json_format.ParseDict(described[key], getattr(instruction, field))
            for field in _COUNTS:
                setattr(instruction, field, described[field])
        except (KeyError, TypeError, ValueError, json_format.ParseError) as error:
            message = f"the {_CONVOLUTION} of '{instruction.custom_call_target}' is not valid: {error}"
            raise TranslateError(message) from None


def _has_tuples(module: Message, call: Message) -> bool:
    callee = (
        computation for computation in module.computations if computation.id in call.called_computation_ids
    )
    return is_tuple(call.shape) or any(
        is_tuple(shape) for part in callee for shape in part.program_shape.parameters
    )


def _as_composite(call: ir.Operation, described: Mapping[str, ir.Attribute | None]) -> ir.Operation:
    texts = {key: ir.StringAttr(text).value for key, text in described.items() if text is not None}
    attributes = dict(call.attributes.items())
    attributes["decomposition"] = attributes.pop("callee")
    try:
        attributes["name"] = ir.StringAttr.get(texts["name"])
        attributes["version"] = ir.IntegerAttr.get(
            ir.IntegerType.get_signless(32), int(texts.get("version", 0))
        )
        attributes["composite_attributes"] = ir.DictAttr(ir.Attribute.parse(texts.get("attributes", "{}")))
    except (KeyError, ValueError, ir.MLIRError):
        raise error_at(call, f"expected a composite's name, version and attributes, found {texts}") from None
    composite = create("stablehlo.composite", list(call.operands), call.results.types, attributes, at=call)
    replace_op(call, list(composite.results))
    return composite


def _convolution_as_json(call: Message) -> str:
    messages = {key: _as_dict(getattr(call, field)) for key, field in _MESSAGES.items()}
    if not call.HasField("convolution_dimension_numbers"):
        messages["dimension_numbers"] = {}
    return json.dumps(messages | {field: max(getattr(call, field), 1) for field in _COUNTS})


def _as_dict(message: Message) -> dict[str, object]:
    """A message as plain data. Protobuf's own JSON would write each 64-bit number as a string."""

    def plain(value: Message) -> object:
        if isinstance(value, int):
            return value
        return _as_dict(value) if hasattr(value, "DESCRIPTOR") else list(map(plain, value))

    return {field.name: plain(getattr(message, field.name)) for field in message.DESCRIPTOR.fields}
