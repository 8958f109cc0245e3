"""A backend's error in one line, and whether two errors are the same."""

import re

from stablehlo_translate.schemas import report_pb2

from .results import as_text


def error_line(result: report_pb2.Result) -> str:
    """The error in one line."""
    if result.status == report_pb2.MISMATCH:
        return f"{result.op_name}: {result.message.partition(':')[0]}"
    is_bare = result.cause_in_stderr
    line = telling_line(result.stderr if is_bare else result.message, is_log=is_bare)
    return ": ".join(filter(None, [result.message if is_bare else "", line]))


def telling_line(text: str, *, is_log: bool = False) -> str:
    """The first line that speaks of an error; or else the first of a message, or the last of a log."""
    lines = as_text(text).strip().split("\n")
    errors = (line for line in lines if re.search(r"error\b(?!\()|check failed", line, re.IGNORECASE))
    line = next(errors, lines[-1 if is_log else 0])[:1000]
    # MLIR puts a place before its message, and often the whole op after it. Abseil starts with the time.
    return re.sub(r"^\S*:\d+:\d+: (?:error: )?|^[EF]\d{4} [\d:.]+ +\d+ |: %\S+ = .*", "", line.strip())


def words_of(line: str) -> list[str]:
    """What stays of an error in another run, folder or size: no types, paths, numbers or made-up names."""
    return re.findall(
        r"(?<![\w/\\.%-])[A-Za-z][A-Za-z_.]+[A-Za-z](?![\w/\\-]|\.\w)", re.sub(r"<.*>", "", line)
    )
