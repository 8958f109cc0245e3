"""Imports point down the layers, and each idea has one home."""

import ast
import graphlib
from collections import Counter

import pytest

from stablehlo_translate.compat import older_names
from support import ROOT

PACKAGE = "stablehlo_translate"
LAYERS = [
    ["core"],
    ["schemas"],
    ["ir", "workers", "reports"],
    ["tensors"],
    ["lowering"],
    ["program"],
    ["matching"],
    ["evaluator"],
    ["execution", "generating"],
    ["checking"],
    ["run"],
    ["", "__main__", "api", "cli", "testing"],
    ["plugins", "compat", "analysis"],
]
HEIGHTS = {folder: height for height, row in enumerate(LAYERS) for folder in row}


def module_name(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join([PACKAGE, *parts[parts[0] == "translate" :]]).removesuffix(".__init__")


SOURCES = {
    module_name(path): path
    for top in ("translate", "plugins", "schemas")
    for path in (ROOT / top).rglob("*.py")
}


def imports(module):
    """Each module that it imports, with the name that it takes from there; None for the whole module."""
    package = module.split(".")[: None if SOURCES[module].name == "__init__.py" else -1]
    for node in ast.walk(ast.parse(SOURCES[module].read_text())):
        if isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            origin = ".".join([*base, *filter(None, [node.module])])
            for alias in node.names:
                is_ours = f"{origin}.{alias.name}" in SOURCES and not alias.name.endswith("_pb2")
                yield (f"{origin}.{alias.name}", None) if is_ours else (origin, alias.name)


IMPORTS = {module: list(imports(module)) for module in SOURCES}
OURS = [(module, origin, name) for module in SOURCES for origin, name in IMPORTS[module] if origin in SOURCES]


def folder_of(module):
    return [*module.split("."), ""][1]


def plugin_of(module):
    return module.split(".")[2:3] if folder_of(module) == "plugins" else None


def test_a_folder_imports_only_those_below_it():
    for module, origin, name in OURS:
        own, other = folder_of(module), folder_of(origin)
        are_doors = own in LAYERS[-2] and other in LAYERS[-2]
        if other == "compat" and own != other:
            # A released module only hands its older names over.
            assert (origin, name, module.count(".")) == (f"{PACKAGE}.compat", "older_names", 1)
            continue
        assert own == other or are_doors or HEIGHTS[other] < HEIGHTS[own], (module, origin)


def test_the_source_folders_are_never_imported_by_their_own_names():
    tops = {origin.partition(".")[0] for found in IMPORTS.values() for origin, _ in found}
    assert tops.isdisjoint({"translate", "plugins", "schemas"})


def test_no_plugin_imports_another():
    assert [(a, b) for a, b, _ in OURS if plugin_of(b) is not None and plugin_of(a) != plugin_of(b)] == []


def test_none_of_our_code_uses_an_older_name():
    older = {
        (f"{PACKAGE}.{module}", name)
        for module in ("analysis", "execution", "lowering", "tensors")
        for name in older_names(f"{PACKAGE}.{module}")[0]
    }
    assert len(older) > 70
    assert [use for use in OURS if use[1:] in older] == []


def test_only_the_judge_compares_results():
    users = {module for module, _, name in OURS if name in ("compare", "why_beyond_noise")}
    assert users == {f"{PACKAGE}.{name}" for name in ("checking.judge", "tensors", "compat.checks")}


def test_no_class_name_is_defined_twice():
    trees = (ast.parse(path.read_text()) for path in SOURCES.values())
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_library_has_no_circles():
    """Not even for annotations, except among the declarations of core, which mention each other."""
    order = graphlib.TopologicalSorter()
    for module, origin, _ in OURS:
        if folder_of(module) not in ("core", "schemas", "plugins"):
            order.add(module, origin)
    assert f"{PACKAGE}.run.pipeline" in order.static_order()


@pytest.mark.parametrize("private", ["_jax", "_hlo", "_jax_mlir_ext"])
def test_a_private_module_of_jaxlib_has_one_importer(private):
    importers = [
        module
        for module, found in IMPORTS.items()
        if any(
            origin.startswith("jaxlib") and private in (*origin.split("."), name) for origin, name in found
        )
    ]
    assert len(importers) == 1
