"""Writes modules as text."""

import io
from pathlib import Path

from jaxlib.mlir import ir

from ...core.driver_options import Printing
from ...core.options import Options
from ..lazy.weights import has_stand_ins


def as_printed(module: ir.Module, options: Options) -> str:
    """The module's text, as the run's `--mlir-print-...` flags ask for it."""
    return print_module(module, options(Printing), None).decode()


def print_module(module: ir.Module, flags: Printing, destination: Path | None) -> bytes:
    """Print to `destination`, without the text passing through Python; or else return it."""
    if not has_stand_ins(module.context):
        return _print(module, flags, destination)
    from ..lazy.printer import printed_with_weights

    blocks = printed_with_weights(module, flags, lambda hollow: _print(hollow, flags, None))
    if destination is None:
        return b"".join(blocks)
    with destination.open("wb") as stream:
        stream.writelines(blocks)
    return b""


def _print(module: ir.Module, flags: Printing, destination: Path | None) -> bytes:
    buffer = io.BytesIO()
    is_direct = destination is not None and str(destination).isprintable()
    module.operation.print(
        large_elements_limit=flags.mlir_elide_elementsattrs_if_larger,
        large_resource_limit=flags.mlir_elide_resource_strings_if_larger,
        enable_debug_info=flags.mlir_print_debuginfo,
        pretty_debug_info=flags.mlir_pretty_debuginfo,
        print_generic_op_form=flags.mlir_print_op_generic,
        use_local_scope=flags.mlir_print_local_scope,
        use_name_loc_as_prefix=flags.mlir_use_nameloc_as_prefix,
        assume_verified=flags.mlir_print_assume_verified,
        skip_regions=flags.mlir_print_skip_regions,
        file=str(destination) if is_direct else buffer,
        binary=True,
    )
    if flags.mlir_print_local_scope:
        buffer.write(b"\n")
    if destination is None:
        return buffer.getvalue()
    with destination.open("ab") as stream:
        stream.write(buffer.getbuffer())
    return b""
