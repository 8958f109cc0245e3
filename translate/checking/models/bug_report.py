"""The text to paste into an issue for the backend's maintainers."""

import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablehlo_translate.schemas.bundle_set import INPUTS, MODULE_TEXT, OUTPUTS
from stablehlo_translate.schemas.reduction import SCRIPT

from ...core.contributions import Compilation
from ...core.translation import resolve
from ...ir import devices_needed, shorten
from ...reports import as_text
from ...tensors import widened
from ...tensors.dtypes import Arrays
from .passes import Passes
from .pieces import Finding, PieceChecker

_MOST_ELEMENTS = 64
_LONGEST_MODULE = 20_000
_WHAT_HAPPENS = {
    "MISMATCH": "Wrong results from",
    "COMPILE_ERROR": "Cannot compile",
    "RUN_ERROR": "Cannot run",
    "CRASHED": "Crash on",
    "TIMEOUT": "Hang on",
}


def own_way_to_reproduce(checker: PieceChecker, finding: Finding) -> str:
    """A Python script that needs only the backend's own packages; empty if the backend offers none."""
    backend, variant, options, _ = checker.backend.chosen
    module = checker.module_of(finding.piece)
    if backend.reproducer is None or devices_needed(module) > 1:
        return ""
    return str(resolve(backend.reproducer)(Compilation(module, variant, None, not checker.has_data, options)))


def bug_report(
    checker: PieceChecker,
    finding: Finding,
    versions: Mapping[str, str],
    passes: Passes,
    confirmed_by: str,
    script: str,
) -> str:
    piece, verdict = finding.piece, finding.verdict
    names = ", ".join(dict.fromkeys(node.label.removeprefix("stablehlo.") for node in piece.nodes[:6]))
    parts = [
        f"# {_WHAT_HAPPENS[verdict.status]} {names}",
        _block("\n".join(filter(None, [verdict.message, verdict.stderr if verdict.cause_in_stderr else ""]))),
        *(f"{line[0].upper()}{line[1:]}." for line in [str(passes)] if line),
        "## Versions",
        _block(
            "\n".join(
                [f"backend {checker.backend.name}", *(f"{name} {own}" for name, own in versions.items())]
            )
        ),
        f"## `{MODULE_TEXT}`",
        _block(shorten(str(checker.module_of(piece)), _LONGEST_MODULE), "mlir"),
    ]
    if checker.has_data:
        arrays, source = checker.inputs_of(piece), checker.reference.backend.backend.name
        parts += [f"## Inputs, in `{INPUTS}`", _values("arg", arrays), f"## Expected, in `{OUTPUTS}`"]
        parts.append(_values("result", checker.oracle_for(piece)[0].results(arrays)))
        source = "StableHLO's spec, computed in numpy" if checker.reference.is_evaluator else f"`{source}`"
        parts.append(
            f"These are from {source}" + (f", and {confirmed_by} gives them too." if confirmed_by else ".")
        )
        parts += [] if finding.found is None else ["## Found", _values("result", finding.found)]
    return as_text("\n\n".join([*parts, "## To reproduce", *_steps(checker, script)])) + "\n"


def _steps(checker: PieceChecker, script: str) -> Iterator[str]:
    backend, variant, *_ = checker.backend.chosen
    if script:
        yield from (f"Run `{SCRIPT}` beside those files:", _block(script, "python"))
    elif backend.name == "command":
        files = {"{module}": MODULE_TEXT, "{inputs}": INPUTS, "{outputs}": "found.npz"}
        words = (
            re.sub(r"\{(\w+)(:[^{}]*)?\}", lambda match: files.get(f"{{{match[1]}}}", match[0]), word)
            for word in shlex.split(variant)
        )
        settings = [f"{key}={value}" for key, value in checker.backend.chosen.options.items()]
        yield _block(
            shlex.join(own for word in words for own in (settings if word == "{options}" else [word])), "sh"
        )
    else:
        yield f"Compile `{MODULE_TEXT}`" + (
            f", and run `@main` on the arrays of `{INPUTS}`." if checker.has_data else "."
        )


def _values(prefix: str, arrays: Arrays) -> str:
    def text(array: NDArray[Any]) -> str:
        shown = array if array.dtype.isbuiltin == 1 else widened(array)
        return np.array2string(shown, 110, separator=", ", threshold=_MOST_ELEMENTS, floatmode="unique")

    return _block(
        "\n".join(
            f"{prefix}{index}: {array.dtype}{list(array.shape)} =\n{text(array)}"
            for index, array in enumerate(arrays)
        )
        or "none"
    )


def _block(text: str, language: str = "") -> str:
    """A fence that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.strip()}\n{fence}"
