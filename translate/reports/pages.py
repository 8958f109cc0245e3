"""Fills in a report's page, which needs no script and no network."""

from typing import Any

from ..core.units import duration, quantity
from .comparison.text import grouped_changes, headline
from .results import as_text, status_of


def render(package: str, template: str, **values: Any) -> str:
    """Fill in a Jinja template that lies in `package`, and return the page. All text is escaped.

    It may extend `base.html`, and include `about.html` and `baseline.html`. Those need the value `report`.
    """
    import jinja2  # Slow to import, and comparing reports does not need it.

    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(name, ".") for name in (package, str(__package__))]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: as_text(value) if type(value) is str else value,
    )
    environment.filters.update(duration=duration, quantity=quantity)
    environment.globals.update(status_of=status_of, grouped_changes=grouped_changes, headline=headline)
    return environment.get_template(template).render(**values)
