"""What the tests of lazy weights share: programs, the bare engine, and runs with and without the bypass."""

import math
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _chlo, _jax_mlir_ext, _stablehlo

from stablehlo_translate import FRONT_END_DIALECTS, FromProgram, TranslateError, hookimpl, translate
from stablehlo_translate.core import limits
from stablehlo_translate.ir import is_lazy, walk
from stablehlo_translate.testing import registry_with

CURRENT = _stablehlo.get_current_version()
T = "tensor<128xf32>"


@contextmanager
def lazy_from(size):
    with mock.patch.multiple(limits, SMALLEST_LAZY_SOURCE=size, SMALLEST_LAZY_WEIGHT=size):
        yield


def engine_context():
    registry = ir.DialectRegistry()
    _jax_mlir_ext.register_dialects(registry)
    context = ir.Context()
    context.append_dialect_registry(registry)
    _stablehlo.register_dialect(context)
    _chlo.register_dialect(context)
    return context


def engine_parse(path):
    return ir.Module.parseFile(str(path), engine_context())


def engine_artifact(module, target=CURRENT):
    """None if the target lacks one of the types."""
    with module.context.attach_diagnostic_handler(lambda _: True):
        try:
            return _stablehlo.serialize_portable_artifact(module, target)
        except ValueError:
            return None


def engine_read(artifact):
    return _stablehlo.deserialize_portable_artifact(engine_context(), artifact)


def random_bytes(seed, size=512):
    return np.random.default_rng(seed).bytes(size)


def dense(data):
    return f'dense<"0x{data.hex()}">'


def blobs_section(blobs, alignment=4):
    prefix = alignment.to_bytes(4, "little").hex()
    entries = ",\n".join(f'  {name}: "0x{prefix}{data.hex()}"' for name, data in blobs.items())
    return f"{{-# dialect_resources: {{ builtin: {{\n{entries}\n}} }} #-}}\n"


def returning(constants, separator="\n"):
    """A program that returns each (value, type)."""
    types = ", ".join(type_ for _, type_ in constants)
    lines = [f"  %{n} = stablehlo.constant {value} : {type_}" for n, (value, type_) in enumerate(constants)]
    results = ", ".join(f"%{n}" for n in range(len(constants)))
    return separator.join(
        [f"func.func @main() -> ({types}) {{", *lines, f"  return {results} : {types}", "}\n"]
    )


def values_in(module):
    return [op.attributes["value"] for op in walk(module.operation) if "constant" in op.name]


def with_plugin(*translations, readers=()):
    class Plugin:
        @hookimpl
        def register_translations(self):
            return list(translations)

        @hookimpl
        def register_readers(self):
            return list(readers)

    return registry_with(Plugin())


def seen_by(function, source, *before, lazy_weights=True, as_stored=False, readers=()):
    """What `function` gives for the module of a translation that follows `before`."""
    seen = []

    def run(call):
        seen.append(function(call.program.module))
        return ""

    look = FromProgram("look", "", run, FRONT_END_DIALECTS, as_stored=as_stored, lazy_weights=lazy_weights)
    translate(source, *before, "look", registry=with_plugin(look, readers=readers))
    return seen[0]


def laziness(source, *before, **keywords):
    return seen_by(lambda module: list(map(is_lazy, values_in(module))), source, *before, **keywords)


def outcome(source, *translations, **options):
    """The data, the files or the error that a run gives."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "output")
        try:
            translate(source, *translations, output=output, **options)
        except TranslateError as error:
            return error.diagnostics
        if output.is_file():
            return output.read_bytes()
        return {path.relative_to(output): path.read_bytes() for path in output.rglob("*") if path.is_file()}


def as_if_eager(source, *translations, **options):
    found = outcome(source, *translations, **options)
    with lazy_from(math.inf):
        assert found == outcome(source, *translations, **options)
    return found
