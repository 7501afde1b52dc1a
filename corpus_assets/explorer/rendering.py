"""Loads the pages' templates. Every value is escaped, and characters that would not show are spelled out."""

from typing import Any
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from corpus_assets.release.layout import SPLITS
from corpus_assets.runtime.terminal_text import printable_lines
from corpus_assets.stages.provenance.jinja import environment_for


def link(page: str, **parameters: Any) -> str:
    """Build a URL relative to the release, leaving out parameters that are None or empty."""
    query = urlencode({name: value for name, value in parameters.items() if value not in (None, "")}, errors="replace")
    return f"{page or './'}?{query}" if query else page or "./"


def _shown(value: Any) -> Any:
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable_lines(value)
    return "" if value is None else value


_ENVIRONMENT = environment_for(__package__, _shown, autoescape=True)
_ENVIRONMENT.globals |= {"link": link, "SPLITS": SPLITS}
_ENVIRONMENT.filters |= {"n": "{:,}".format, "of": lambda part, whole: f"{part / (whole or 1):.1%}"}


def template(name: str) -> jinja2.Template:
    return _ENVIRONMENT.get_template(f"{name}.html.jinja")
