"""What every reader of a report needs to know about it and its results."""

import re
from fnmatch import fnmatchcase
from typing import Literal

from stablehlo_translate.schemas import bundle_pb2, report_pb2

_NOT_TEXT = re.compile(r"\x1b\[[0-9;]*m|[^\t\n\x20-\x7e\xa0-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_FAR_OFF = 0.01


def kind_of(report: report_pb2.Report) -> str:
    """The name of the translation that wrote a report, such as "check-ops"."""
    return report.kind or layout_of(report)


def layout_of(report: report_pb2.Report) -> Literal["check-ops", "check-model", "benchmark"]:
    """The built-in translation whose fields a report has. That is the kind of an older report."""
    return "benchmark" if report.HasField("benchmark") else "check-model" if report.steps else "check-ops"


def all_steps(report: report_pb2.Report) -> list[report_pb2.Step]:
    """The steps of a model's check, then the whole model, and then `--expected`."""
    return [
        *report.steps,
        *(getattr(report, name) for name in ("whole", "expected") if report.HasField(name)),
    ]


def status_of(result: report_pb2.Result | report_pb2.Occurrence | report_pb2.Step | report_pb2.Run) -> str:
    """The name of a result's status, such as `MISMATCH`."""
    return report_pb2.Status.Name(result.status) if result.status in report_pb2.Status.values() else "UNKNOWN"


def has_failed(result: report_pb2.Result | report_pb2.Run | report_pb2.Step | report_pb2.Occurrence) -> bool:
    """Whether a result's op, run or step was tried and went wrong. One that was skipped has not failed."""
    return result.status not in (report_pb2.PASSED, report_pb2.SKIPPED, report_pb2.NOT_RUN)


def telling_rank(run: report_pb2.Run) -> tuple[bool, int, float]:
    """Sorts failures: the model's own values first; then errors, large and special values, and small ones."""
    if run.status != report_pb2.MISMATCH:
        kind = 0
    elif run.HasField("max_abs_error"):
        # Only a zero's sign can differ with no error at all.
        kind = 1 if min(run.max_rel_error, run.max_abs_error) >= _FAR_OFF else 3 if run.max_abs_error else 4
    else:
        kind = 2
    return (True, kind, -run.max_rel_error) if run.edge_case else (False, 0, 0)


def failed_runs(result: report_pb2.Result) -> list[report_pb2.Run]:
    """The most telling failure on each class of inputs, in that order. The first decides the result."""
    firsts: dict[str, report_pb2.Run] = {}
    for run in sorted(filter(has_failed, result.runs), key=telling_rank):
        firsts.setdefault(run.edge_case, run)
    return list(firsts.values())


def inputs_in_words(result: report_pb2.Result | report_pb2.Step, run: report_pb2.Run) -> str:
    if run.edge_case:
        return f"on the edge case '{run.edge_case}'"
    if (
        isinstance(result, report_pb2.Result)
        and run.HasField("occurrence")
        and result.occurrences[run.occurrence :]
    ):
        return f"at {result.occurrences[run.occurrence].location}"
    return "on generated inputs"


def add_occurrence(result: report_pb2.Result, place: bundle_pb2.Occurrence) -> report_pb2.Occurrence:
    """Copy an occurrence from a manifest into a report's result, and return the copy."""
    return result.occurrences.add(
        model=place.model,
        function=place.function,
        op_id=place.op_id,
        location=place.location,
        calls=place.calls,
        call_path=[report_pb2.Call(callee=call.callee, number=call.number) for call in place.call_path],
        ops=[report_pb2.Op.FromString(op.SerializeToString()) for op in place.ops],
    )


def as_text(text: str) -> str:
    """The text without the characters that XML forbids, or that a terminal would obey."""
    return _NOT_TEXT.sub("", text)


def targets_of(op: report_pb2.Result | bundle_pb2.Bundle) -> list[str]:
    """The target of an op that is a custom call, in a list. A loop or a layer that holds one gives none."""
    return list(op.custom_call_targets[:1]) if op.op_name.endswith(".custom_call") else []


def is_named(op: report_pb2.Result | bundle_pb2.Bundle, pattern: str) -> bool:
    """Whether a pattern such as `scatter*` matches the op's id, its name or its custom call's target."""
    names = (op.id, op.op_name, op.op_name.partition(".")[2], *targets_of(op))
    return any(fnmatchcase(name, pattern) for name in names)
