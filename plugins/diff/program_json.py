"""A diff of two programs as JSON, which docs/diff.md defines."""

from stablehlo_translate.schemas.summaries import program_diff

from .alike import fold_changed, fold_whole
from .details import Detail
from .findings import Difference, Findings


def as_json(findings: Findings) -> str:
    changed = list(map(_finding, findings.changed))
    if findings.module:
        unplaced = dict.fromkeys(("op_id", "function", "location", "old_op_id"), "")
        changes = list(map(_detail, findings.module))
        changed.insert(0, {"op": "builtin.module", **unplaced, "types": [], "layers": [], "changes": changes})
    folds = {
        "changed": fold_changed(findings.changed),
        "removed": fold_whole(findings.removed),
        "added": fold_whole(findings.added),
    }
    return program_diff(
        {
            "equal": findings.is_same,
            "old": findings.old.program.label,
            "new": findings.new.program.label,
            "notes": findings.notes,
            "summary": {status: [fold.text for fold in own] for status, own in folds.items()},
            "signature": [change._asdict() for change in findings.signature],
            "added": list(map(_finding, findings.added)),
            "removed": list(map(_finding, findings.removed)),
            "changed": changed,
            "not_compared": findings.not_compared,
        }
    )


def _finding(finding: Difference) -> dict[str, object]:
    version, node = finding.version, finding.node
    fields: dict[str, object] = {
        "op": finding.op,
        "op_id": node.op_id,
        "function": version.function(node),
        "location": version.location(node),
        "types": node.outputs,
        "layers": version.layers(node),
    }
    if finding.before:
        fields |= {"old_op_id": finding.before.op_id, "changes": list(map(_detail, finding.details))}
    return fields


def _detail(detail: Detail) -> dict[str, object]:
    return {
        **detail.change._asdict(),
        "text": detail.text,
        **(detail.amount._asdict() if detail.amount else {}),
    }
