"""Renders the card's and the report's templates."""

from collections.abc import Callable
from typing import Any

import jinja2


def render(template: str, finalize: Callable[[Any], Any], **values: Any) -> str:
    """`finalize` sees every value that the template prints. HTML templates are escaped as well."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=".html" in template,
        finalize=finalize,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["share_of"] = lambda part, whole: f"{part / (whole or 1):.2%}"
    return environment.get_template(template).render(values)
