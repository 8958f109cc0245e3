"""`--diff` of two programs."""

from stablehlo_translate import (
    Diagnostic,
    EntryOptions,
    JsonOptions,
    Program,
    ProgramsCall,
    TranslateError,
    paused_collector,
)
from stablehlo_translate.lowering import prepare

from .alike import counted
from .findings import Findings
from .forms import lower_like_artifact, through_hlo
from .program_json import as_json
from .program_text import as_text
from .versions import Version


def compare_programs(call: ProgramsCall) -> str:
    with paused_collector():
        findings = _compare(call, *_programs(call))
        if unknown := findings.not_compared:
            message = f"{counted(len(unknown), 'weight')} could not be compared: neither program has the data"
            call.report(Diagnostic(message, "warning", hint="compare files that hold their weights"))
        if not findings.is_same:
            call.mark_different()
        return as_json(findings) if call.options(JsonOptions).json else as_text(findings)


def _programs(call: ProgramsCall) -> list[Program]:
    def prepared(program: Program) -> Program:
        prepare(call, program, lazily=True)
        return program

    programs = call.each(prepared)
    if call.failures:
        raise TranslateError
    if len(programs) != 2:
        message = f"--diff compares two programs, but these inputs hold {len(programs)}"
        raise TranslateError(message, hint="--dump takes one program from a log; save each to its own file")
    return programs


def _compare(call: ProgramsCall, old: Program, new: Program) -> Findings:
    entry = call.options(EntryOptions).entry
    notes = [note for pair in ((old, new), (new, old)) if (note := lower_like_artifact(*pair))]
    # HLO names a constant that it elides after its instruction, whose number means nothing.
    has_hlo = old.is_from_hlo or new.is_from_hlo
    versions = [Version(old, entry, has_hlo), Version(new, entry, has_hlo)]
    findings = Findings(versions[0], versions[1], notes)
    if findings.is_same or old.is_from_hlo == new.is_from_hlo:
        return findings
    # The other program may itself have come from HLO once, and a second trip need not leave it as it is.
    index, program, other = (1, new, old) if old.is_from_hlo else (0, old, new)
    if (converted := through_hlo(program, other, call.registry)) is None:
        return findings
    versions[index] = Version(converted, entry, has_hlo)
    second = Findings(
        versions[0], versions[1], [*notes, f"{program.label} is compared as it comes back from HLO"]
    )
    return min(findings, second, key=lambda found: (not found.is_same, found.count))
