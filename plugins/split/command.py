"""The `--split` translation."""

from collections import Counter
from contextlib import nullcontext

from stablehlo_translate import FolderCall, UsageError, paused_collector
from stablehlo_translate.checking.bundles.bundle_set import BundleSet

from . import SplitOptions

_KINDS_SHOWN = 8
_ONLY_FOR_ARTIFACTS = ("target", "expand_new_ops", "strip_debuginfo", "allow_other_dialects")
_ONLY_FOR_DATA = ("inputs", "seed", "args")


def run(call: FolderCall) -> None:
    options = call.options(SplitOptions)
    as_artifacts = (
        options.bundle_format == "artifact" if options.bundle_format else "target" in call.options.given
    )
    if not options.with_data:
        _refuse(call, _ONLY_FOR_DATA, "--with-data")
    if not as_artifacts:
        _refuse(call, _ONLY_FOR_ARTIFACTS, "--bundle-format=artifact")
    with call.new_folder() as folder, nullcontext() if options.with_data else paused_collector():
        bundles = BundleSet(
            call,
            folder,
            with_data=options.with_data,
            keep_duplicates=options.keep_duplicates,
            as_artifacts=as_artifacts,
        )
        call.each(bundles.add)
        bundles.finish()
    if not bundles.bundles and ("op" in call.options.given or "location" in call.options.given):
        call.report("no op matches the filters", "warning")
    call.print(_table(bundles, str(call.output)))


def _refuse(call: FolderCall, keywords: tuple[str, ...], needed: str) -> None:
    for keyword in keywords:
        if keyword in call.options.given:
            raise UsageError(f"with --split, --{keyword.replace('_', '-')} needs {needed}")


def _table(bundles: BundleSet, folder: str) -> str:
    ops: Counter[str] = Counter()
    distinct: dict[str, set[str]] = {}
    for id_, bundle in bundles.bundles.items():
        ops[bundle["op_name"]] += len(bundle["occurrences"])
        distinct.setdefault(bundle["op_name"], set()).add(id_.split("-")[1])
    rows = [(name, count, len(distinct[name])) for name, count in ops.most_common()]
    total = ("total", ops.total(), sum(row[2] for row in rows))
    if rest := rows[_KINDS_SHOWN + 1 :] and rows[_KINDS_SHOWN:]:
        others = (f"{len(rest)} other kinds", sum(row[1] for row in rest), sum(row[2] for row in rest))
        rows[_KINDS_SHOWN:] = [others]
    width = max(len(row[0]) for row in (*rows, total))
    lines = [f"{'kind':<{width}} {'ops':>8} {'distinct':>9}"]
    lines += (f"{name:<{width}} {count:>8,} {unique:>9,}" for name, count, unique in (*rows, total))
    return "\n".join([*lines, f"wrote {len(bundles.bundles):,} bundle(s) to {folder}"])
