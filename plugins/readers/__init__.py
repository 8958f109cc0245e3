"""Readers of MLIR in all its forms, of what frameworks save, and of logs."""

from dataclasses import dataclass

from stablehlo_translate import FromSource, Reader, hookimpl, option

__all__: list[str] = []

_DIALECTS = ("stablehlo", "vhlo", "func", "quant")


@dataclass(frozen=True)
class DumpOptions:
    """Which program of a log is read."""

    dump: str | None = option(
        None, "which dump of a log to read: its number (-1 is the last) or its pass", metavar="N|PASS"
    )


@dataclass(frozen=True)
class PlatformOptions:
    """Which platform of an export is read."""

    platform: str | None = option(
        None,
        "which platform of a jax.export file or SavedModel to take (default: cpu, or its first)",
        metavar="NAME",
    )


@dataclass(frozen=True)
class SignatureOptions:
    """Which function of a SavedModel is read."""

    signature: str | None = option(
        None, "which signature of a SavedModel to take (default: serving_default)", metavar="NAME"
    )


@hookimpl
def register_readers() -> list[Reader]:
    formats, mlir = f"{__name__}.formats", f"{__name__}.mlir:read"
    return [
        Reader(
            "MLIR bytecode",
            f"{formats}:is_bytecode",
            mlir,
            _DIALECTS,
            suffixes=(".mlirbc", ".bc"),
            lazy_weights=True,
        ),
        Reader(
            "MLIR text",
            f"{formats}:is_mlir_text",
            mlir,
            _DIALECTS,
            suffixes=(".mlir",),
            priority=-10,
            lazy_weights=True,
        ),
        Reader(
            "jax.export file",
            f"{formats}:is_jax_export",
            f"{__name__}.jax_export:read",
            options=[PlatformOptions],
            suffixes=(".jaxexport",),
            lazy_weights=True,
        ),
        Reader("escaped string", f"{formats}:is_escaped", f"{__name__}.escaped:read", priority=-5),
        Reader(
            "SavedModel",
            f"{formats}:is_saved_model",
            f"{__name__}.saved_model:read",
            options=[SignatureOptions, PlatformOptions],
        ),
        Reader("torch_xla folder", f"{formats}:is_torch_xla", f"{__name__}.torch_xla:read"),
        Reader(
            "log", f"{__name__}.logs:claims", f"{__name__}.logs:read", options=[DumpOptions], priority=-20
        ),
        Reader("other formats", f"{__name__}.foreign:claims", f"{__name__}.foreign:refuse", priority=-90),
        # What nothing else claims is taken for MLIR, so that the parser says where it goes wrong.
        Reader(
            "any other text",
            lambda source: not source.is_folder,
            mlir,
            _DIALECTS,
            priority=-100,
            lazy_weights=True,
        ),
    ]


@hookimpl
def register_translations() -> list[FromSource]:
    summary = "List the programs in a compiler's log"
    return [
        FromSource(
            "list-dumps",
            summary,
            f"{__name__}.logs:list_dumps",
            suffix=".txt",
            is_final=True,
            job="Look inside",
        )
    ]
