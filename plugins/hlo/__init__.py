"""HLO in and out: XLA's text and protos, and the buffer form."""

from collections.abc import Callable
from dataclasses import dataclass

from stablehlo_translate import (
    FRONT_END_DIALECTS,
    PREPARE_OPTIONS,
    EntryOptions,
    FromProgram,
    Options,
    Reader,
    ToProgram,
    Transform,
    UsageError,
    hookimpl,
    option,
)

__all__: list[str] = []


@dataclass(frozen=True)
class ExportOptions:
    """The options for the signature, layouts and names of an exported module."""

    emit_use_tuple_args: bool = option(False, "give the entry computation one tuple parameter")
    emit_return_tuple: bool = option(False, "wrap a single result in a tuple")
    with_layouts: bool = option(False, "give each instruction the layout in its op's xla_shape")
    legalize_node_names: bool = option(False, "in op_name metadata, turn unusual characters into '.'")
    via_builder: bool = option(False, "make the entry as a caller's XlaBuilder would: no tuples, no aliases")


@dataclass(frozen=True)
class TextOptions:
    """How HLO text is printed."""

    print_layouts: bool = option(False, "show the layouts of instructions")
    print_large_constants: bool = option(False, "print constants of over 10 elements, not {...}")
    print_sugar: bool = option(True, "print asynchronous ops as OP-start and OP-done")


@dataclass(frozen=True)
class ProtoOptions:
    """Which form of proto is written."""

    emit_proto: bool = option(False, "write an HloProto in protobuf's text format")
    emit_binary_proto: bool = option(False, "write a binary HloProto")

    def __post_init__(self) -> None:
        if self.emit_proto and self.emit_binary_proto:
            raise UsageError("--emit-proto writes text and --emit-binary-proto bytes: choose one")


@dataclass(frozen=True)
class ComputationOptions:
    """Which computations become functions."""

    hlo_import_all_computations: bool | None = option(
        None, "make a function of every HLO computation, not only of those that are called"
    )


@dataclass(frozen=True)
class FlatteningOptions:
    """What becomes of tuples in signatures."""

    hlo_flatten_computation_args_result: bool = option(True, "expand the tuples in signatures; always on")


@dataclass(frozen=True)
class EmitMhloOptions:
    """The option that asks for MHLO from the imports that give StableHLO by default."""

    emit_mhlo: bool = option(False, "give MHLO, not StableHLO")


@dataclass(frozen=True)
class EmitStablehloOptions:
    """The option that asks for StableHLO from the imports that give MHLO by default."""

    emit_stablehlo: bool = option(False, "give StableHLO, not MHLO")


@dataclass(frozen=True)
class BufferOptions:
    """How the buffer form is compiled."""

    optimize_xla_hlo: bool = option(True, "run XLA:CPU's optimizations before assigning buffers")


@hookimpl
def register_readers() -> list[Reader]:
    formats, read, groups = f"{__name__}.formats", f"{__name__}.importer:read", [ComputationOptions]
    # After MLIR text, which is quicker to recognise, and before logs.
    return [
        Reader("HLO text", f"{formats}:is_text", read, FRONT_END_DIALECTS, groups, (".hlo",), priority=-15),
        Reader(
            "HLO proto", f"{formats}:is_proto", read, FRONT_END_DIALECTS, groups, (".hlo.pb",), priority=-15
        ),
    ]


_JOB = "Store and convert"


@hookimpl
def register_translations() -> list[FromProgram | ToProgram | Transform]:
    as_text, as_proto = "As --mlir-to-hlo", "As --mlir-to-hlo --emit-proto"
    as_stablehlo, as_mhlo = "As --hlo-to-mlir", "As --hlo-to-mlir --emit-mhlo"
    return [
        _export(
            "mlir-to-hlo",
            "Write a program as HLO text or a proto",
            "mlir_to_hlo",
            _suffix,
            TextOptions,
            ProtoOptions,
        ),
        _export("stablehlo-to-hlo-text", as_text, "to_text", ".hlo", TextOptions),
        _export("mlir-hlo-to-hlo-text", as_text, "to_text", ".hlo", TextOptions),
        _export("stablehlo-to-hlo", as_proto, "to_proto", ".pbtxt"),
        _export("mlir-hlo-to-hlo", as_proto, "to_proto", ".pbtxt"),
        _import("hlo-to-mlir", "Read HLO text or an HLO proto as StableHLO", "hlo_to_mlir", EmitMhloOptions),
        _import("hlo-text-to-stablehlo", as_stablehlo, "hlo_to_stablehlo"),
        _import("hlo-to-stablehlo", as_stablehlo, "hlo_to_stablehlo"),
        _import("hlo-text-to-mlir-hlo", as_mhlo, "hlo_to_mhlo", EmitStablehloOptions),
        _import("hlo-to-mlir-hlo", as_mhlo, "hlo_to_mhlo", EmitStablehloOptions),
        Transform(
            "hlo-text-to-lhlo",
            "Show where each value lives in memory when XLA:CPU runs a program",
            f"{__name__}.lmhlo:run",
            (*FRONT_END_DIALECTS, "memref"),
            [BufferOptions, EntryOptions, *PREPARE_OPTIONS],
            job="Look inside",
        ),
    ]


def _export(
    name: str, summary: str, function: str, suffix: str | Callable[[Options], str], *groups: type
) -> FromProgram:
    options = [*groups, ExportOptions, EntryOptions, *PREPARE_OPTIONS]
    return FromProgram(
        name,
        summary,
        f"{__name__}.exporter:{function}",
        FRONT_END_DIALECTS,
        options,
        suffix=suffix,
        job=_JOB,
        is_alias=name != "mlir-to-hlo",
    )


def _import(name: str, summary: str, function: str, *groups: type) -> ToProgram:
    options = [*groups, ComputationOptions, FlatteningOptions, *PREPARE_OPTIONS]
    return ToProgram(
        name,
        summary,
        f"{__name__}.importer:{function}",
        FRONT_END_DIALECTS,
        options,
        job=_JOB,
        is_alias=name != "hlo-to-mlir",
    )


def _suffix(options: Options) -> str:
    chosen = options(ProtoOptions)
    return ".pb" if chosen.emit_binary_proto else ".pbtxt" if chosen.emit_proto else ".hlo"
