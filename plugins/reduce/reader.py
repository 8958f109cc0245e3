"""Reads a folder that `--reduce` wrote."""

from dataclasses import replace

from stablehlo_translate import Program, Source, SourceCall
from stablehlo_translate.execution.devices import devices_with_own_values, stored_types
from stablehlo_translate.ir import working_on
from stablehlo_translate.schemas.bundle_set import INPUTS, MODULE_TEXT
from stablehlo_translate.tensors import load_tensors


def read(call: SourceCall) -> list[Program]:
    """The values on which the program fails become its default inputs."""
    assert call.source.path is not None
    module, inputs = call.source.path / MODULE_TEXT, call.source.path / INPUTS
    program = call.read(Source(str(module), module))
    if not inputs.exists():
        return [program]
    with working_on(program.module):
        arrays = load_tensors(
            inputs, stored_types(program.module, devices_with_own_values(program.module))[0], "argument"
        )
    return [replace(program, stored_inputs=lambda: arrays)]
