"""Self-contained HTML pages. Each extends templates/page.html, which holds the shared style."""

from functools import cache
from typing import Any

from kullback.reports.parts import Opening
from kullback.reports.text import visible


def render(template: str, opening: Opening, **values: Any) -> str:
    return _environment().get_template(template).render(values, **opening._asdict())


@cache
def _environment() -> Any:
    import jinja2  # an extra, which terminal reports do without

    return jinja2.Environment(
        loader=jinja2.PackageLoader("kullback.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _shown(value: Any) -> Any:
    return visible(value, keep="\n\t") if type(value) is str else value
