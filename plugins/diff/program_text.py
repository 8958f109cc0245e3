"""A diff of two programs as text for a person."""

from collections.abc import Iterator, Sequence

from stablehlo_translate.ir import shorten

from .alike import Fold, counted, fold_changed, fold_whole
from .details import phrase
from .findings import Difference, Findings, SignatureChange

_MOST_FOLDS = 20
_MOST_OF_THE_SIGNATURE = 8
_MOST_EXAMPLES = 3
_LONGEST_LOCATION = 160


def as_text(findings: Findings) -> str:
    lines = [_headline(findings), *(f"({note})" for note in findings.notes)]
    sections = {
        "signature": list(_signature(findings.signature)),
        "changed": [
            *(f"the module: {detail.text}" for detail in findings.module),
            *_folded(fold_changed(_beside_signature(findings.changed))),
        ],
        "removed": list(_folded(fold_whole(_beside_signature(findings.removed)))),
        "added": list(_folded(fold_whole(_beside_signature(findings.added)))),
    }
    for title, section in sections.items():
        if section:
            lines += ["", title, *(f"  {line}" for line in section)]
    # Names and strings come from the programs, and must not steer the terminal.
    return "".join("".join(c if c.isprintable() else "?" for c in line) + "\n" for line in lines)


def _headline(findings: Findings) -> str:
    both = f"{findings.old.program.label} and {findings.new.program.label}"
    total = counted(findings.old.op_count, "op")
    if findings.is_same:
        unknown = len(findings.not_compared)
        but = f", apart from {counted(unknown, 'weight')} with no data to compare" if unknown else ""
        return f"{both} are the same ({total}){but}"
    changed, removed, added = (
        sum(finding.op != "argument" for finding in group)
        for group in (findings.changed, findings.removed, findings.added)
    )
    return f"{both} differ: of {total}, {changed:,} changed and {removed:,} removed; {added:,} added"


def _beside_signature(findings: Sequence[Difference]) -> list[Difference]:
    """The findings without what the section on the signature has told already."""
    kept = []
    for finding in findings:
        if finding.node not in finding.version.arguments:
            kept.append(finding)
        elif details := [detail for detail in finding.details if detail.change.what not in ("type", "order")]:
            kept.append(Difference(finding.version, finding.node, finding.before, details))
    return kept


def _signature(changes: Sequence[SignatureChange]) -> Iterator[str]:
    for what in ("argument", "result"):
        own = [change for change in changes if change.what == what]
        yield from map(_signature_line, own[:_MOST_OF_THE_SIGNATURE])
        if rest := own[_MOST_OF_THE_SIGNATURE:]:
            yield f"and {counted(len(rest), f'more {what}')}"


def _signature_line(change: SignatureChange) -> str:
    index = change.old_index if change.new_index is None else change.new_index
    subject = f"{change.what} {index}" + (f" ({shorten(change.name, 80)})" if change.name else "")
    if not (change.old and change.new):
        return phrase(subject, change.old or "", change.new or "")
    if change.old_index != change.new_index:
        subject += f", which was {change.what} {change.old_index}"
    return subject if change.old == change.new else phrase(f"{subject}:", change.old, change.new)


def _folded(folds: Sequence[Fold]) -> Iterator[str]:
    for text, members, is_ranked in folds[:_MOST_FOLDS]:
        yield text
        shown = members[: _MOST_EXAMPLES if is_ranked or len(members) <= _MOST_EXAMPLES else 1]
        for finding, more in shown:
            start = "such as " if len(shown) == 1 < len(members) else ""
            yield f"    {start}{_place(finding, is_alone=len(members) == 1)}" + (f": {more}" if more else "")
        if 1 < len(shown) < len(members):
            yield f"    and {len(members) - len(shown):,} more"
    if rest := folds[_MOST_FOLDS:]:
        yield f"and {len(rest):,} more, which --json lists"


def _place(finding: Difference, *, is_alone: bool) -> str:
    version, node = finding.version, finding.node
    function = version.function(node)
    if node.symbol:
        return f"@{function}"
    entry = version.outline.entry
    text = (
        node.op_id if not function or (entry and function == entry.symbol) else f"{node.op_id} of @{function}"
    )
    if (location := version.location(node)) != "unknown":
        text += f" at {shorten(location, _LONGEST_LOCATION)}"
    layers = version.layers(node) if is_alone else []
    return text + (f", used in {len(layers):,} layers" if layers[1:] else "")
