"""Translations of StableHLO programs, behind one command and one function.

The public API is the names in `__all__`, in the modules that docs/python.md lists. All else may change.
"""

import os

from .api import Loadable, Result, load, translate
from .call import Call, FolderCall, ProgramCall, ProgramsCall, SourceCall
from .contributions import Backend, Compilation, Dialect, Executable, Reader
from .diagnostics import Diagnostic, TranslateError, UsageError
from .driver_options import Workers
from .hooks import hookimpl
from .limits import check_size
from .options import Options, option
from .outputs import write_file
from .registry import Registry
from .source import Program, Source
from .translation import (
    FromProgram,
    FromPrograms,
    FromSource,
    ToFolder,
    ToProgram,
    Transform,
    Translation,
    resolve,
)
from .workers import Outcome, run_tasks

# XLA logs each device that it finds unless this is set before jaxlib loads. JAX sets it the same way.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

__all__ = [
    "Backend",
    "Call",
    "Compilation",
    "Diagnostic",
    "Dialect",
    "Executable",
    "FolderCall",
    "FromProgram",
    "FromPrograms",
    "FromSource",
    "Loadable",
    "Options",
    "Outcome",
    "Program",
    "ProgramCall",
    "ProgramsCall",
    "Reader",
    "Registry",
    "Result",
    "Source",
    "SourceCall",
    "ToFolder",
    "ToProgram",
    "Transform",
    "TranslateError",
    "Translation",
    "UsageError",
    "Workers",
    "check_size",
    "hookimpl",
    "load",
    "option",
    "resolve",
    "run_tasks",
    "translate",
    "write_file",
]
