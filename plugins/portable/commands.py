"""The two translations."""

from stablehlo_translate import Program, ProgramCall, SourceCall

from ..readers.api import artifact_version
from . import DeserializeOptions
from .serializing import serialize


def run_serialize(call: ProgramCall) -> bytes:
    return serialize(call, call.program)


def run_deserialize(call: SourceCall) -> Program:
    if call.options(DeserializeOptions).print_stablehlo_version:
        if version := artifact_version(call.source):
            call.print(f"// Reading portable artifact with StableHLO version: {version}")
        else:
            call.print("// Failed parsing StableHLO version from portable artifact")
    return call.read()
