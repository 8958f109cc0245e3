"""The `translate` command."""

import gc
import os
import signal
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NoReturn

from ..core.diagnostics import Diagnostic, TranslateError, UsageError
from ..core.driver_options import DRIVER_GROUPS
from ..core.registry import Registry
from ..run.driver import Driver
from ..run.inputs import STDIN, source_at
from ..run.modes import run_plan
from ..run.plan import Plan
from ..workers.server import flush_streams
from .arguments import parse_arguments
from .console import Console

_SUCCESS, _FAILURE, _USAGE = 0, 1, 2
_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


def main() -> NoReturn:
    # Imports and IR walks make many objects and few cycles. The forked worker inherits this.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    for stopping in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stopping) == signal.SIG_DFL:
            signal.signal(stopping, lambda number, _: sys.exit(128 + number))
    try:
        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    except BrokenPipeError:
        status = 128 + signal.SIGPIPE
        # Or Python would try to flush into the closed pipe again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    flush_streams()
    sys.exit(status)


def run(argv: Sequence[str]) -> int:
    with Console() as console:
        try:
            return _run(argv, console)
        except TranslateError as error:
            for diagnostic in error.diagnostics:
                console.show(diagnostic)
            return _USAGE if isinstance(error, UsageError) else _FAILURE
        except BrokenPipeError:
            raise
        except OSError as error:
            name = f"'{error.filename}': " if error.filename else "cannot write the output: "
            with suppress(OSError):
                console.show(Diagnostic(f"{name}{error.strerror or error}"))
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            return _FAILURE


def _takers(keywords: Collection[str], registry: Registry) -> list[str]:
    """The translations that take the options that were given, the likeliest first."""
    groups = {flag.group for flag in registry.flags.values() if flag.keyword in keywords} - {*DRIVER_GROUPS}
    names = [name for name, own in registry.translations.items() if groups and groups <= {*own.options}]
    return sorted(names, key=lambda name: name != "legalize") or ["serialize"]


def _run(argv: Sequence[str], console: Console) -> int:
    registry = Registry()
    try:
        arguments = parse_arguments(argv, registry)
    finally:
        for warning in registry.warnings:
            console.show(warning)
    if arguments.query:
        from .help import answer

        known = len(registry.warnings)
        console.print(answer(arguments.query, arguments.translations, registry))
        for warning in registry.warnings[known:]:
            console.show(warning)
        return _SUCCESS
    if not arguments.translations:
        takers = _takers(arguments.values, registry)
        raise UsageError(f"name a translation, such as --{takers[0]}", hint="translate --help lists them")
    output = None if arguments.output == "-" else arguments.output
    plan = Plan(registry, arguments.translations, arguments.values, output)
    names = arguments.inputs or (["-"] if plan.needs_input else [])
    sources = [STDIN if name == "-" else source_at(name) for name in names]
    driver = Driver(plan, "fork", console.show, console.stream)
    # Or each collection in the forked worker would touch, and so copy, all that is loaded so far.
    gc.freeze()
    run_plan(driver, sources)
    return _USAGE if driver.misused else _FAILURE if driver.failed or driver.differs else _SUCCESS
