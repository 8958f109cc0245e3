"""Translations of StableHLO programs, behind one command and one function.

This module has the functions to call, and all that a plugin declares and receives.
"""

import os

from .api import (
    Agreement,
    CheckResult,
    Loadable,
    Result,
    check_model,
    check_ops,
    compare_arrays,
    load,
    run_program,
    translate,
)
from .core.call import Call, FolderCall, ProgramCall, ProgramsCall, SourceCall
from .core.collector import paused_collector
from .core.contributions import (
    FRONT_END_DIALECTS,
    TEST_DIALECTS,
    Backend,
    Compilation,
    CustomCall,
    DeviceExecutable,
    Dialect,
    Executable,
    Phase,
    Reader,
)
from .core.diagnostics import (
    Diagnostic,
    ForeignDialectError,
    TranslateError,
    UsageError,
    did_you_mean,
    without_stack,
)
from .core.driver_options import Workers
from .core.hooks import hookimpl
from .core.json_options import JsonOptions
from .core.limits import check_size, usable_memory
from .core.options import Options, option
from .core.registry import Registry
from .core.report_options import CHECK_OPTIONS, BaselineOptions, IdOptions, MarginOptions
from .core.shared_options import (
    EDGE_CASES,
    PREPARE_OPTIONS,
    SELECTING_OPTIONS,
    BackendOptions,
    BackendSettings,
    BundleOptions,
    DotPrecision,
    EntryOptions,
    ExpectedOptions,
    ForeignOptions,
    InputOptions,
    LayerOptions,
    OpFilters,
    RangeOptions,
    ScopeOptions,
    SerializeOptions,
    ShapeOptions,
    ShardingOptions,
    ToleranceOptions,
    WeightOptions,
)
from .core.source import Program, Source
from .core.translation import (
    FromProgram,
    FromPrograms,
    FromSource,
    ToFolder,
    ToProgram,
    Transform,
    Translation,
    resolve,
)
from .core.versions import install_command, package_versions
from .run.side_files import write_file, writing_file
from .workers import Outcome, cores, run_tasks

# XLA logs each device that it finds unless this is set before jaxlib loads. JAX sets it the same way.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

__all__ = [
    "CHECK_OPTIONS",
    "EDGE_CASES",
    "FRONT_END_DIALECTS",
    "PREPARE_OPTIONS",
    "SELECTING_OPTIONS",
    "TEST_DIALECTS",
    "Agreement",
    "Backend",
    "BackendOptions",
    "BackendSettings",
    "BaselineOptions",
    "BundleOptions",
    "Call",
    "CheckResult",
    "Compilation",
    "CustomCall",
    "DeviceExecutable",
    "Diagnostic",
    "Dialect",
    "DotPrecision",
    "EntryOptions",
    "Executable",
    "ExpectedOptions",
    "FolderCall",
    "ForeignDialectError",
    "ForeignOptions",
    "FromProgram",
    "FromPrograms",
    "FromSource",
    "IdOptions",
    "InputOptions",
    "JsonOptions",
    "LayerOptions",
    "Loadable",
    "MarginOptions",
    "OpFilters",
    "Options",
    "Outcome",
    "Phase",
    "Program",
    "ProgramCall",
    "ProgramsCall",
    "RangeOptions",
    "Reader",
    "Registry",
    "Result",
    "ScopeOptions",
    "SerializeOptions",
    "ShapeOptions",
    "ShardingOptions",
    "Source",
    "SourceCall",
    "ToFolder",
    "ToProgram",
    "ToleranceOptions",
    "Transform",
    "TranslateError",
    "Translation",
    "UsageError",
    "WeightOptions",
    "Workers",
    "check_model",
    "check_ops",
    "check_size",
    "compare_arrays",
    "cores",
    "did_you_mean",
    "hookimpl",
    "install_command",
    "load",
    "option",
    "package_versions",
    "paused_collector",
    "resolve",
    "run_program",
    "run_tasks",
    "translate",
    "usable_memory",
    "without_stack",
    "write_file",
    "writing_file",
]
