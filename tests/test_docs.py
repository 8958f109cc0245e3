import json
import re
import runpy

import pytest

from interface import public_modules
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_flag_reference_is_current():
    reference = runpy.run_path(str(ROOT / "docs/make_flags.py"))["reference"]
    assert (ROOT / "docs/flags.md").read_text() == reference(), "run docs/make_flags.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings], name


def test_the_python_reference_is_current_short_and_explains_every_name():
    script = runpy.run_path(str(ROOT / "docs/make_api.py"))
    entries = [entry for task in script["TASKS"] for entry in script["entries"](task)]
    assert [name for name, _, _, text in entries if not text] == []
    assert len(entries) <= 140
    for page, function in (("api.md", "reference"), ("older-names.md", "older_names")):
        assert (ROOT / "docs" / page).read_text() == script[function](), "run docs/make_api.py"


def test_a_name_is_public_only_if_it_is_in_the_reference_or_was_released():
    script = runpy.run_path(str(ROOT / "docs/make_api.py"))
    known = {f"{module}:{name}" for task in script["TASKS"] for name, module, _, _ in script["entries"](task)}
    for path in (ROOT / "tests/released").glob("*/interface.json"):
        known.update(json.loads(path.read_text())["names"])
    assert {f"{module.__name__}:{name}" for module in public_modules() for name in module.__all__} == known
