"""`--custom-call`: the user says what a custom call means."""

from collections import Counter
from pathlib import Path
from weakref import WeakKeyDictionary

from jaxlib.mlir import ir

from ...core.call import Call
from ...core.diagnostics import UsageError, did_you_mean
from ...core.options import Options
from ...core.shared_options import ForeignOptions
from ...core.source import Source
from ...ir import add_arguments, entry_function, error_at, flatten_type, verify, walk
from ...ir.editing.building import leaves_of
from ...tensors.names import listed
from ..inliner import inline_calls
from ..weights.resources import is_within_reach
from .meanings import give_results, spliced, target_of

_MET: "WeakKeyDictionary[Options, set[str]]" = WeakKeyDictionary()
"""The targets that a run has dealt with, so that a later stage does not miss them."""


def replace_with_values(call: Call, module: ir.Module, entry: str | None) -> int:
    """Carry out `identity` and `argument`, which need no shapes. Returns how many arguments are new."""
    if not (meanings := call.options(ForeignOptions).meanings):
        return 0
    _check_names(call, module, meanings)
    for op in _calls(module, meanings, "identity"):
        operands = [leaf for operand in op.operands for leaf in leaves_of(operand, at=op)]
        give_results(op, operands[: sum(len(flatten_type(type_)) for type_ in op.results.types)])
    if not _calls(module, meanings, "argument"):
        return 0
    main = entry_function(module, entry)
    if not all(is_within_reach(op, main) for op in _calls(module, meanings, "argument")):
        inline_calls(module, entry=main)
    names = _make_arguments(main, _calls(module, meanings, "argument"))
    call.report(f"the results of custom calls became {len(names)} trailing argument(s): {listed(names)}")
    return len(names)


def replace_with_functions(call: Call, module: ir.Module) -> None:
    """Carry out each `--custom-call=NAME=FILE`, replacing the calls with the file's function."""
    meanings = call.options(ForeignOptions).meanings
    for path in dict.fromkeys(meanings.values()):
        if path not in ("identity", "argument"):
            for op in _calls(module, meanings, path):
                give_results(op, spliced(op, Source(path, Path(path))))
            verify(module, f"the function in {path} cannot take the call's place")


def _check_names(call: Call, module: ir.Module, meanings: dict[str, str]) -> None:
    present = list(dict.fromkeys(filter(None, map(target_of, walk(module.operation)))))
    met = _MET.setdefault(call.options, set())
    for target, meaning in meanings.items():
        if meaning not in ("identity", "argument") and not Path(meaning).is_file():
            near = did_you_mean(meaning, ["identity", "argument"])
            raise UsageError(f"--custom-call={target}={meaning}: there is no such file{near}")
        if target not in present and target not in met:
            call.report(f"there is no custom call '{target}'{did_you_mean(target, present)}", "warning")
        met.add(target)


def _calls(module: ir.Module, meanings: dict[str, str], meaning: str) -> list[ir.Operation]:
    return [op for op in walk(module.operation) if meanings.get(target_of(op)) == meaning]


def _make_arguments(main: ir.Operation, calls: list[ir.Operation]) -> list[str]:
    """Turn the calls' results into arguments. Returns their names: the target, numbered after its first."""
    counts: Counter[str] = Counter()
    names = []
    for op in calls:
        target = target_of(op)
        if not is_within_reach(op, main) or _repeats(op):
            raise error_at(op, f"no argument can stand for '{target}' here, where it may run many times")
        wanted = []
        for type_ in (leaf for result in op.results.types for leaf in flatten_type(result)):
            names.append(f"{target}_{counts[target]}" if counts[target] else target)
            counts[target] += 1
            wanted.append((type_, ir.Location.name(names[-1])))
        give_results(op, add_arguments(main, wanted))
    return names


def _repeats(op: ir.Operation) -> bool:
    parent = op.parent
    while parent is not None and parent.name in ("stablehlo.if", "stablehlo.case"):
        parent = parent.parent
    return parent is not None and parent.name != "func.func"
