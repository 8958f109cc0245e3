"""The formats that we promise. Each JSON file is the JSON form of a message in a .proto here."""

from pathlib import Path
from typing import TypeVar

from google.protobuf import json_format

from stablehlo_translate import Diagnostic, Source, TranslateError

from . import bundle_pb2, report_pb2

__all__ = ["bundle_pb2", "read_manifest", "read_report", "report_pb2"]

_NEWEST_VERSION = 1

_MessageT = TypeVar("_MessageT", bundle_pb2.Manifest, report_pb2.Report)


def read_manifest(path: Path) -> bundle_pb2.Manifest:
    """Open a bundle set's folder, or its manifest.json."""
    return _read(path / "manifest.json" if path.is_dir() else path, bundle_pb2.Manifest())


def read_report(path: Path) -> report_pb2.Report:
    """Open a report's folder, or its report.json."""
    return _read(path / "report.json" if path.is_dir() else path, report_pb2.Report())


def _read(path: Path, message: _MessageT) -> _MessageT:
    kind = message.DESCRIPTOR.name.lower()
    try:
        json_format.Parse(Source(str(path), path).text(), message, ignore_unknown_fields=True)
    except OSError as error:
        problem = f"cannot open this {kind}: {error.strerror}"
    except json_format.ParseError as error:
        problem = f"this is not a {kind} of ours: {error}"
    else:
        if 1 <= message.format_version <= _NEWEST_VERSION:
            return message
        problem = f"this {kind} has format_version {message.format_version}; we read 1 to {_NEWEST_VERSION}"
    raise TranslateError(Diagnostic(problem, file=str(path)))
