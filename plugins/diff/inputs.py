"""Tells reports from programs."""

import re

from stablehlo_translate import Source
from stablehlo_translate.schemas.report import is_report_folder

_JSON_OBJECT = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"')


def is_report(source: Source) -> bool:
    """Whether a source is a report. No program is JSON, so any JSON is left to the reader of reports."""
    if source.is_folder and source.path:
        return is_report_folder(source.path)
    try:
        return _JSON_OBJECT.match(source.head) is not None
    except OSError:
        # Reading it as a program says what is wrong.
        return False
