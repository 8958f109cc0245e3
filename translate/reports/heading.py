"""What a report says of its run as a whole."""

import dataclasses
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

from stablehlo_translate.schemas import report_pb2
from stablehlo_translate.schemas.report import RERUN

from ..core.call import Call, ProgramsCall, translation_name
from ..core.shared_options import BackendOptions, BackendSettings
from ..core.versions import package_versions


def new_report(call: ProgramsCall, flags: Iterable[str], *other_backends: str) -> report_pb2.Report:
    """Start a report, with no results yet, for the backend that `BackendOptions` name.

    Call it once the inputs are read, since it lists those that failed.
    """
    options = call.options(BackendOptions)
    backends = [call.registry.backends[name.partition(":")[0]] for name in (options.chosen, *other_backends)]
    # A backend in another Python says itself which packages it has there.
    given = call.options.given
    here = [
        own
        for own, flag in zip(backends, ("backend_python", "against_python"), strict=False)
        if not given.get(flag)
    ]
    return report_pb2.Report(
        kind=translation_name(call),
        backend=options.backend_command or options.chosen,
        backend_is_given=call.registry.is_given(backends[0]),
        flags=flags,
        failures=(report_pb2.Failure(model=name, error=error) for name, error in call.failures),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        versions=package_versions(
            *map(call.registry.owner, backends), *(name for backend in here for name in backend.packages)
        ),
    )


def backend_flags(call: Call, others: Mapping[str, object]) -> list[str]:
    """The flags of the backend under test, and those of `others` that are set, as they would be typed."""
    options = call.options(BackendOptions)
    values = dataclasses.asdict(options) | dict(others)
    if options.backend_command is None:
        values["backend"] = options.backend or "xla"
    values |= dataclasses.asdict(call.options(BackendSettings))
    return [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, given in values.items()
        for value in (given if isinstance(given, tuple) else [given])
        if value is not None and value is not False
    ]


def rerun_command(
    report: report_pb2.Report, program: str, *flags: str, check: str = "", output: str = RERUN
) -> str:
    """A command that checks a failure again, from any folder. Failures have their data, so no flag picks any.

    It is Python if the backend was handed over from there. `check` is by default that of a whole program.
    """
    check = check or ("check-model" if report.last_phase == "compare" else "check-ops")
    kept = (flag for flag in report.flags if not flag.startswith(("--edge-cases=", "--occurrences=")))
    every = [*flags, *map(_for_any_folder, kept)]
    if not report.backend_is_given:
        return shlex.join(["translate", f"--{check}", program, *every, "-o", output])
    values: dict[str, list[str | bool]] = defaultdict(list)
    for name, has_value, value in (flag[2:].partition("=") for flag in every):
        values[name.replace("-", "_")].append(value if has_value else True)
    del values["backend"]
    function = check.replace("-", "_")
    keywords = "".join(f"{name}={own if own[1:] else own[0]!r}, " for name, own in values.items())
    return (
        f"from stablehlo_translate import {function}\n"
        f"print({function}({program!r}, backend=backend, {keywords}output={output!r}).summary)"
        "  # backend is the function or Backend that you checked"
    )


def _for_any_folder(flag: str) -> str:
    """Make the paths that name a backend absolute, so that it runs from the report's folder too."""
    path = re.fullmatch(
        r"(--(?:backend|against)(?:=pjrt:|-python=(?=.*/)|-option=target_config=))(.+)", flag, re.DOTALL
    )
    if path:
        return path[1] + os.path.abspath(path[2])
    match = re.fullmatch(r"(--backend-command=|--(?:backend|reference)=command:)(.*)", flag, re.DOTALL)
    if match is None:
        return flag
    words = shlex.split(match[2])
    # The program itself is looked for on the PATH, unless it has a slash.
    paths = [
        os.path.abspath(word) if os.path.exists(word) and (index or "/" in word) else word
        for index, word in enumerate(words)
    ]
    return match[1] + " ".join(
        word if re.fullmatch(r"[\w{}=:.-]+", word) else shlex.quote(word) for word in paths
    )


def is_own_reference(report: report_pb2.Report) -> bool:
    names = (report.backend, report.reference.removeprefix("command:"))
    return len({name.removesuffix(":cpu").removesuffix(":llvm-cpu") for name in names}) == 1
