"""Imports point one way, and each private module of jaxlib is imported in one file."""

import ast
import re

import pytest

from support import ROOT


def imports(path):
    """Dotted names, with relative imports resolved against the repository's folders."""
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = [
                *(package[: len(package) - node.level + 1] if node.level else ()),
                *filter(None, [node.module]),
            ]
            yield from (".".join([*base, alias.name]) for alias in node.names)


def sources(*folders):
    return [path for folder in folders for path in sorted((ROOT / folder).rglob("*.py"))]


def test_the_framework_imports_no_plugin():
    for path in sources("translate"):
        assert not [
            name for name in imports(path) if re.match("plugins|schemas|stablehlo_translate", name)
        ], path


def test_plugins_use_only_public_names():
    for path in sources("plugins"):
        own = path.relative_to(ROOT).parts[1]
        for name in imports(path):
            parts = name.split(".")
            assert parts[0] != "translate", path
            if parts[0] == "stablehlo_translate" and len(parts) > 2:
                assert parts[1] in ("ir", "schemas"), (path, name)
            if parts[0] == "plugins" and parts[1] not in (own, "collector", "xla_bridge"):
                assert len(parts) == 3 or parts[2] == "api", (path, name)


@pytest.mark.parametrize("private", ["_jax", "_hlo", "_jax_mlir_ext"])
def test_a_private_module_has_one_importer(private):
    importers = [
        path
        for path in sources("translate", "plugins", "schemas")
        if any(name.startswith("jaxlib") and private in name.split(".") for name in imports(path))
    ]
    assert len(importers) == 1
