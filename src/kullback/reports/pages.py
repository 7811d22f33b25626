"""Self-contained HTML pages. Each extends templates/page.html, which holds the shared style."""

from typing import Any

from kullback.reports.text import visible


def render(template: str, **values: Any) -> str:
    import jinja2  # an extra, which terminal reports do without

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kullback.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(values)


def _shown(value: Any) -> Any:
    return visible(value, keep="\n\t") if type(value) is str else value
