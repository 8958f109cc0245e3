"""Finds a backend by `NAME[:VARIANT]`, and calls it."""

from typing import NamedTuple

from jaxlib.mlir import ir

from stablehlo_translate import Backend, Compilation, Executable, Registry, UsageError, resolve
from stablehlo_translate.ir import working_on

from .boundary import flatten_signature


class ChosenBackend(NamedTuple):
    backend: Backend
    variant: str

    def devices(self) -> int:
        return resolve(self.backend.devices)(self.variant) if self.backend.devices else 1

    def compile(self, module: ir.Module) -> Executable:
        """The module is used up."""
        with working_on(module):
            flatten_signature(module)
            return resolve(self.backend.compile)(Compilation(module, self.variant))


def find_backend(registry: Registry, wanted: str) -> ChosenBackend:
    name, _, variant = wanted.partition(":")
    if name not in registry.backends:
        raise UsageError(f"unknown backend '{name}'; there are {', '.join(registry.backends)}")
    return ChosenBackend(registry.backends[name], variant)
