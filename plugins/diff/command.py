"""The translation: checks that the inputs are two of a kind, and hands them on."""

from pathlib import Path
from typing import cast

from stablehlo_translate import JsonOptions, ProgramsCall, Source, TranslateError, UsageError
from stablehlo_translate.core.translation import resolve

from .inputs import is_report

_MOST_LISTED = 4
_PICTURES = {".html": "html", ".htm": "html", ".svg": "svg", ".dot": "dot", ".gv": "dot"}


def run(call: ProgramsCall) -> str | bytes:
    if len(call.sources) != 2:
        names = [source.name for source in call.sources]
        listed = ", ".join(names[:_MOST_LISTED]) + (", ..." if len(names) > _MOST_LISTED else "")
        message = f"--diff compares two inputs, found {len(names)}: {listed}"
        raise UsageError(message, hint="name two programs, or two reports: translate --diff OLD NEW")
    picture = (
        _PICTURES.get(call.output.suffix.lower())
        if call.output and not call.options(JsonOptions).json
        else None
    )
    reports = [source for source in call.sources if is_report(source)]
    if len(reports) == 2:
        from .reports import compare_reports

        old, new = (_path(source, call.scratch / name) for source, name in zip(reports, "ab", strict=True))
        if picture and picture != "html":
            raise UsageError(
                f"two reports cannot be drawn as {picture}", hint="give -o a name that ends in .html"
            )
        return compare_reports(call, old, new, as_page=bool(picture))
    if reports:
        (other,) = (source for source in call.sources if source is not reports[0])
        if not call.each(lambda program: program.name, [other]):
            raise TranslateError
        message = f"'{reports[0].name}' is a report and '{other.name}' is a program"
        raise UsageError(message, hint="--diff compares two programs, or two reports")
    from .programs import compare_programs

    text = compare_programs(call)
    if not picture:
        return text
    if "graph" not in call.registry.translations:
        raise TranslateError(f"writing {picture} needs the translation --graph, which is not installed")
    call.print(text.rstrip("\n"))
    return cast(str | bytes, resolve(call.registry.translations["graph"].function)(call))


def _path(report: Source, spare: Path) -> Path:
    if report.path and report.content is None:
        return report.path
    spare.write_bytes(report.read())
    return spare
