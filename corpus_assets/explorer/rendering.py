"""Loads the pages' templates. Every value is escaped, and characters that would not show are spelled out."""

from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from corpus_assets.commands.inspect.removals import shown_similarity
from corpus_assets.commands.inspect.withheld import WITHHELD
from corpus_assets.errors import CorpusError
from corpus_assets.release.layout import MANIFEST, SPLITS, read_manifest
from corpus_assets.runtime.terminal_text import printable_lines
from corpus_assets.stages.provenance.jinja import environment_for


def link(page: str, **parameters: Any) -> str:
    """Build a URL relative to the release, leaving out parameters that are None or empty."""
    query = urlencode({name: value for name, value in parameters.items() if value not in (None, "")}, errors="replace")
    return f"{page or './'}?{query}" if query else page or "./"


@lru_cache(1024)
def is_pilot(folder: Path) -> bool:
    """Tell whether a listed release is a pilot. A damaged one is reported only when it is opened."""
    try:
        return bool(read_manifest(folder / MANIFEST).get("pilot"))
    except CorpusError:
        return False


def _shown(value: Any) -> Any:
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable_lines(value)
    return "" if value is None else value


_ENVIRONMENT = environment_for(__package__, _shown, autoescape=True)
_ENVIRONMENT.globals |= {"link": link, "SPLITS": SPLITS, "is_pilot": is_pilot, "shown_similarity": shown_similarity}
_ENVIRONMENT.globals["WITHHELD"] = WITHHELD
_ENVIRONMENT.filters |= {"n": "{:,}".format, "of": lambda part, whole: f"{part / (whole or 1):.1%}"}


def template(name: str) -> jinja2.Template:
    return _ENVIRONMENT.get_template(f"{name}.html.jinja")
