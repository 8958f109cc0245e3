"""Writes api.md and older-names.md. It reads the source, so that they are the same on every Python."""

import ast
import importlib.util
import itertools
import json
import re
from functools import cache
from pathlib import Path

PACKAGE = "stablehlo_translate"
TASKS = {
    "Translate, run and check": {
        "": """translate Result load Program Loadable run_program compare_arrays Agreement check_ops
            check_model CheckResult TranslateError UsageError Diagnostic Registry""",
        ".plugins.split": "split StableHLOOp",
        ".schemas": "read_report read_manifest",
    },
    "Test with pytest": {".testing": "op_tests registry_with"},
    "Write a translation": {
        "": """hookimpl Translation FromProgram Transform ToProgram FromSource FromPrograms ToFolder Call
            ProgramCall SourceCall ProgramsCall FolderCall Source option Options FRONT_END_DIALECTS
            PREPARE_OPTIONS EntryOptions write_file writing_file""",
        ".lowering": "prepare serialize_in_blocks",
    },
    "Add a reader, a dialect or a custom call": {"": "Reader Dialect CustomCall"},
    "Add a backend": {
        "": "Backend Compilation Executable DeviceExecutable",
        ".execution": "find_backend ChosenBackend adapting UnusableBackendError",
    },
    "Write a check or a fuzzer": {
        "": "CHECK_OPTIONS InputOptions BaselineOptions",
        ".checking": "check_programs",
        ".reports": "publish_results",
        ".schemas.report": "report_files",
    },
    "Add rules to `--canonicalize`": {
        ".plugins.canonicalize": "Trait Folder Pattern",
        ".plugins.canonicalize.api": "Match",
    },
    "Read IR": {
        ".ir": """walk ops_in body_of functions_of entry_function signature_of argument_names defining_op
            attributes_of call_attributes string_attribute describe_location Value dtype_of shape_of
            CONSTANTS constant_value to_numpy raw_bytes first_elements has_data is_resource resource_name
            is_lazy load_weights error_at"""
    },
    "Change IR": {".ir": "working_on Builder create constant clone replace_op copy_module Cutter run_passes"},
}
"""The names of the reference, by task and by module."""
RELEASES = Path(__file__).parent.parent / "tests/released"


@cache
def source_of(module):
    spec = importlib.util.find_spec(module)
    return ast.parse(Path(spec.origin).read_text()), spec.parent


def definitions(body):
    """Each name that these statements define, with its statement and its docstring."""
    for node, following in itertools.zip_longest(body, body[1:]):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name, node, ast.get_docstring(node) or ""
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            text = ast.get_docstring(ast.Module([following], [])) if following else None
            for name in target.elts if isinstance(target, ast.Tuple) else [target]:
                yield ast.unparse(name), node, text or ""


def find(module, name):
    """Follows imports to where a name is defined."""
    tree, package = source_of(module)
    for defined, node, text in definitions(tree.body):
        if defined == name:
            return module, node, text
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and name in (alias.name for alias in node.names):
            return find(importlib.util.resolve_name("." * node.level + (node.module or ""), package), name)
    raise LookupError(f"{module} has no {name}")


def unquoted(text):
    """Without the quotes around forward references. Those of literals and default values stay."""
    return re.sub(r"(Literal\[[^]]*\]|='[^']*')|'([^']*)'", lambda found: found[1] or found[2], text)


def heading(name, node):
    if isinstance(node, ast.FunctionDef) and not any(
        "property" in ast.unparse(mark) for mark in node.decorator_list
    ):
        arguments = ast.unparse(node.args).removeprefix("self").removeprefix("cls").removeprefix(", ")
        text = f"{name}({arguments})" + (f" -> {ast.unparse(node.returns)}" if node.returns else "")
        return re.sub(r"(: [^=]*?)=", r"\1 = ", unquoted(text))
    if isinstance(node, ast.ClassDef):
        bases = [ast.unparse(base).partition("[")[0] for base in node.bases]
        ours = [base for base in bases if base not in ("NamedTuple", "Generic", "ABC", "Protocol")]
        return f"class {name}" + (f"({', '.join(ours)})" if ours else "")
    annotation = node.returns if isinstance(node, ast.FunctionDef) else getattr(node, "annotation", None)
    is_typed = annotation is not None and "TypeAlias" not in ast.unparse(annotation)
    return f"{name}: {unquoted(ast.unparse(annotation))}" if is_typed else name


def members(node):
    own = list(definitions(node.body))
    set_up = next((member.body for name, member, _ in own if name == "__init__"), [])
    own += [(name[5:], member, text) for name, member, text in definitions(set_up) if name[:5] == "self."]
    for name, member, text in own:
        value = getattr(member, "value", None)
        if isinstance(value, ast.Call) and ast.unparse(value.func) == "option":
            text = f"The flag `--{name.strip('_').replace('_', '-')}`."
        if name == "__init__" or not name.startswith("_"):
            title = heading(node.name if name == "__init__" else name, member).removesuffix(" -> None")
            if isinstance(value, ast.Constant | ast.Tuple):
                title += f" = {ast.unparse(value)}"
            yield f"- `{title}`" + (f": {' '.join(text.split())}" if text else "")


def entries(task):
    """Each name of a task, with its module, its statement and its docstring."""
    for suffix, names in TASKS[task].items():
        for name in names.split():
            yield name, PACKAGE + suffix, *find(PACKAGE + suffix, name)[1:]


def reference():
    lines = [
        "# Python reference",
        "",
        "Generated by `docs/make_api.py`. [Python](python.md) and [plugins](plugins.md) are the",
        "introductions. [Older names](older-names.md) keep working too.",
        "",
    ]
    lines += [f"- [{task}](#{re.sub('[`,]', '', task).lower().replace(' ', '-')})" for task in TASKS]
    for task in TASKS:
        lines += ["", f"## {task}"]
        for name, module, node, text in entries(task):
            lines += ["", f"### `{name}`", "", f"`{heading(name, node)}`, in `{module}`", "", text]
            listed = list(members(node)) if isinstance(node, ast.ClassDef) else []
            lines += ["", *listed] if listed else []
    return "\n".join(lines) + "\n"


def older_names():
    current = {f"{module}:{name}" for task in TASKS for name, module, _, _ in entries(task)}
    released = {
        name for path in RELEASES.glob("*/interface.json") for name in json.loads(path.read_text())["names"]
    }
    lines = [
        "# Older names",
        "",
        "Generated by `docs/make_api.py`. Earlier releases made these names public, so they keep",
        "working from these modules. New code needs only the [reference](api.md). `help()` explains each.",
        "",
        f"| module in `{PACKAGE}` | names |",
        "|---|---|",
    ]
    pairs = sorted(name.removeprefix(PACKAGE).split(":") for name in released - current)
    for suffix, own in itertools.groupby(pairs, lambda pair: pair[0]):
        lines.append(
            f"| {f'`{suffix}`' if suffix else 'the package itself'} | {', '.join(name for _, name in own)} |"
        )
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(reference())
    Path(__file__).with_name("older-names.md").write_text(older_names())
