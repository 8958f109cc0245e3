"""LiteRT: its converter is the compiler, and its interpreter runs the result on the CPU."""

from collections.abc import Mapping
from typing import Any

from stablehlo_translate import Compilation, Executable, TranslateError, install_command
from stablehlo_translate.execution.boundary import argument_types, result_types
from stablehlo_translate.lowering.artifacts.serializer import artifact_for

from .runners import on_litert
from .running import executable_of, in_the_backend, make_plain


def open(variant: str, options: Mapping[str, str]) -> dict[str, str]:
    try:
        with in_the_backend():
            return on_litert.start(variant)
    except ImportError:
        raise TranslateError(
            "the litert backend needs the 'litert' extra", hint=install_command("litert")
        ) from None


def compile(compilation: Compilation) -> Executable:
    settings, version = settings_for_runner(compilation), open(compilation.variant, {})["StableHLO"]
    with in_the_backend():
        compiled = on_litert.compiled(artifact_for(compilation.module, version), settings)
    return executable_of(compiled, [], "LiteRT", stays_on_device=False)


def settings_for_runner(compilation: Compilation) -> dict[str, Any]:
    """Also makes the module fit for LiteRT."""
    make_plain(module := compilation.module, "LiteRT")
    counts = {"arguments": len(argument_types(module)), "results": len(result_types(module))}
    return {**counts, "variant": compilation.variant, "options": dict(compilation.options)}
