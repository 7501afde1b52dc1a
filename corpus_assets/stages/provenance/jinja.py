"""Sets up Jinja for the card, the report and the explorer, and renders the templates of the first two."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jinja2


def render(template: str, finalize: Callable[[Any], Any], **values: Any) -> str:
    """Render a template file, escaping values if it is HTML. `finalize` formats every value that it prints."""
    return environment_for(__package__, finalize, ".html" in template).get_template(template).render(values)


def render_text(source: str, finalize: Callable[[Any], Any], **values: Any) -> str:
    """Render a template that is given as text, without escaping. `finalize` formats every value that it prints."""
    return environment_for(__package__, finalize, autoescape=False).from_string(source).render(values)


def counted(count: int, plural: str) -> str:
    """Format a count with its noun in the singular or plural, as in `1 family` and `1,200 families`."""
    singular = plural.removesuffix("ies") + "y" if plural.endswith("ies") else plural.removesuffix("s")
    return f"{count:,} {singular if count == 1 else plural}"


@lru_cache(8)  # it holds the compiled templates
def environment_for(package: str, finalize: Callable[[Any], Any], autoescape: bool) -> jinja2.Environment:
    """Return the Jinja environment for a package's `templates` folder. An undefined name is an error in it."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=autoescape,
        finalize=finalize,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters["share_of"] = lambda part, whole: f"{part / (whole or 1):.2%}"
    environment.filters["counted"] = counted
    return environment
