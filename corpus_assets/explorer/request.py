"""Parses the parameters of a request for a page."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from corpus_assets.errors import CorpusError
from corpus_assets.explorer.catalog import Catalog
from corpus_assets.explorer.view import ReleaseView


@dataclass(frozen=True)
class PageRequest:
    catalog: Catalog
    view: ReleaseView
    given: Mapping[str, str]  # the address's parameters

    def text(self, name: str) -> str:
        return self.given.get(name, "")

    @property
    def skip(self) -> int:
        """Return how many entries of a list come before this page."""
        return max(self.whole("skip") or 0, 0)

    def whole(self, name: str) -> int | None:
        """Return a parameter as an integer, or None if it is empty. Raise CorpusError for any other text."""
        if (number := as_whole(self.text(name))) is None and self.text(name):
            raise CorpusError(f"{name}: {self.text(name)[:60]!r} is not a whole number of 64 bits")
        return number


def as_whole(text: str) -> int | None:
    """Parse a 64-bit integer, also from `1,234` and `1_234`. Return None for any other text."""
    if not re.fullmatch(r"\s*-?[0-9][0-9,_]{0,30}\s*", text):
        return None
    number = int(re.sub("[,_]", "", text))
    return number if -(2**63) <= number < 2**63 else None


class Redirect(Exception):
    """A page raises this to send the browser to another page of the release."""
