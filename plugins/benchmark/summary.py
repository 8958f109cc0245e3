"""The summary for the terminal."""

from pathlib import Path

from stablehlo_translate.core.units import duration, quantity, table
from stablehlo_translate.reports import status_of
from stablehlo_translate.schemas import report_pb2
from stablehlo_translate.schemas.report import PAGE

from .names import Names
from .wording import (
    backend_names,
    gain_of,
    ratio_of,
    ratios,
    remarks,
    sides_of,
    spread_of,
    sum_of,
    time_of,
    title_of,
    untimed,
    why_untimed,
)

MOST_SHOWN = 10
_MOST_UNTIMED_SHOWN = 5
_LONGEST_TITLE = 90


def summary(report: report_pb2.Report, folder: Path) -> str:
    names, by, titles = backend_names(report), report.benchmark.by, Names(report)
    timed = [result for result in report.results if result.HasField("run_seconds")]
    ranked = f"by the time to be won against {names[1]}" if names[1:] else "by their share of the time"
    lines = [f"timed {len(timed):,} of {len(report.results):,} distinct {by}(s) on {names[0]}; {ranked}:"]
    heads = [
        *(["to win"] if names[1:] else []),
        "share",
        "runs",
        *(cell for name in names for cell in (name, "")),
        *(["ratio"] if names[1:] else []),
    ]
    rows = [
        [*heads, "flop/s", "bytes/s", "compile", by],
        *(_row(result, titles) for result in timed[:MOST_SHOWN]),
    ]
    lines += (f"  {line}" for line in table(rows, [len(rows[0]) - 1]) if timed)
    for model in report.benchmark.models if by != "model" else ():
        lines.append(f"{title_of(model)}:")
        lines += (
            f"  on {name}, the whole: {time_of(side)} {spread_of(side)}".rstrip()
            + f"; the sum of its {by}s: {sum_of(report, model, index)}"
            for index, (name, side) in enumerate(zip(names, sides_of(model), strict=True))
        )
    missing = untimed(report)
    for result, name, side in missing[:_MOST_UNTIMED_SHOWN]:
        lines.append(f"not timed on {name}: {result.id}, {status_of(side)}: {why_untimed(side)}")
    if len(missing) > _MOST_UNTIMED_SHOWN:
        lines.append(f"and {len(missing) - _MOST_UNTIMED_SHOWN} more were not timed")
    return "\n".join([*lines, *ratios(report), *remarks(report), f"report: {folder / PAGE}"])


def _row(result: report_pb2.Result, titles: Names) -> list[str]:
    title, is_compared = titles.of_result(result), result.HasField("against")
    if result.op_name in ("layer", "model"):
        title = title if len(title) <= _LONGEST_TITLE else "..." + title[3 - _LONGEST_TITLE :]
    else:
        title = f"{title}: {result.signature}"
        title = title if len(title) <= _LONGEST_TITLE else title[: _LONGEST_TITLE - 3] + "..."
    return [
        *([gain_of(result)] if is_compared else []),
        f"{result.share:.1%}",
        f"{result.count:,.0f}",
        *(cell for side in sides_of(result) for cell in (time_of(side), spread_of(side))),
        *([ratio_of(result.run_seconds, result.against.run_seconds) or "-"] if is_compared else []),
        quantity(result.flops_per_second, "") if result.flops_per_second else "-",
        quantity(result.bytes_per_second, "") if result.bytes_per_second else "-",
        duration(result.compile_seconds) if result.HasField("compile_seconds") else "-",
        title,
    ]
