"""Defines the step `url_blocklist`, which removes documents by their URL."""

from functools import lru_cache
from typing import Any, Self
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import model_validator

from corpus_assets.errors import CorpusError
from corpus_assets.runtime.files import remembered_sha256
from corpus_assets.settings import Text
from corpus_assets.steps.protocol import COUNT, REMOVAL, Operator, with_columns
from corpus_assets.steps.support.url_lists import ascii_domains, hashes_in_file, is_listed, listed_hashes
from corpus_assets.steps.text_masks import edit_each, not_ascii

_HOST = r"^\s*(?:(?:[a-z][a-z0-9+.-]*:)?//)?(?:[^/?#]*@)?(?P<host>[^/?#:\s]*)"
_LONGEST_HOST = 253


class UrlBlocklist(Operator):
    """Removes documents whose URL is in a listed domain or one below it, or holds a listed word."""

    domains: tuple[Text, ...] | Text = ()
    """The blocked domains, or a file of them, which may be compressed, a hosts file or an Adblock list."""
    words: tuple[Text, ...] | Text = ()
    """The blocked words, or a file of them; a word must equal a whole run of letters and digits in the URL."""
    column: Text = "url"
    """The column with the URL, which the source must `keep`."""
    annotate: bool = False
    """Adds the column `url_blocked_by`, and removes nothing."""

    @model_validator(mode="after")
    def _has_a_list(self) -> Self:
        if not (self.domains or self.words):
            raise ValueError("give domains or words, each as a list or as the path of a file of lines")
        return self

    def ingredients(self) -> Any:
        lists = {"domains": self.domains, "words": self.words}
        return {kind: self._checksum(kind, path) for kind, path in lists.items() if isinstance(path, str)}

    def _checksum(self, kind: str, path: str) -> str:
        if not self.resolve(path).is_file():
            raise CorpusError(
                f"steps: url_blocklist.{kind}: there is no file {path}; paths start at the recipe's folder, "
                f"and a list is written [{path}]"
            )
        return remembered_sha256(self.resolve(path))

    def _listed(self, kind: str) -> np.ndarray:
        if isinstance(given := getattr(self, kind), str):
            return hashes_in_file(kind, self.resolve(given), self._checksum(kind, given))
        return _hashes_in_recipe(kind, given)

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        if self.column not in batch.schema.names:
            raise CorpusError(
                f"steps: url_blocklist finds no column {self.column}; add `keep: [{self.column}]` to the source, "
                "or name another in `column`"
            )
        urls = pc.utf8_lower(batch[self.column].cast(pa.large_string()).fill_null(""))
        found = np.full(len(batch), None, object)
        if self.words:
            self._find_words(urls, found)
        if self.domains:
            self._find_domains(urls, found)
        name = "url_blocked_by" if self.annotate else REMOVAL
        return with_columns(batch, {name: pa.array(found, pa.string()), f"{COUNT}without_url": pc.equal(urls, "")})

    def _find_domains(self, urls: pa.Array, found: np.ndarray) -> None:
        hosts = pc.utf8_rtrim(pc.extract_regex(urls, _HOST).field("host"), ".")
        hosts, rows = ascii_domains(pc.utf8_slice_codeunits(hosts, -_LONGEST_HOST)), np.arange(len(urls))
        listed = self._listed("domains")
        while len(rows):
            hit = is_listed(hosts, listed)
            found[rows[hit]] = [f"domain {host}" for host in hosts.filter(hit).to_pylist()]
            higher = ~hit & pc.match_substring(hosts, ".").to_numpy(zero_copy_only=False)
            hosts, rows = pc.list_element(pc.split_pattern(hosts.filter(higher), ".", max_splits=1), 1), rows[higher]

    def _find_words(self, urls: pa.Array, found: np.ndarray) -> None:
        escaped = pc.match_substring(urls, "%").to_numpy(zero_copy_only=False)
        urls = edit_each(urls, escaped, lambda url: unquote(url).lower())
        # Compiling Unicode's classes takes longer than splitting the few URLs of a batch of pages.
        split = pc.split_pattern_regex(urls, r"[^\pL\pM\pN]+" if not_ascii(urls).any() else "[^a-z0-9]+")
        hit = is_listed(split.flatten(), self._listed("words"))
        rows, firsts = np.unique(pc.list_parent_indices(split).filter(hit), return_index=True)
        found[rows] = [f"word {word}" for word in split.flatten().filter(hit).take(firsts).to_pylist()]


@lru_cache(maxsize=8)
def _hashes_in_recipe(kind: str, entries: tuple[str, ...]) -> np.ndarray:
    return listed_hashes(kind, pa.array(entries, pa.large_string()), f"steps: url_blocklist.{kind}")
