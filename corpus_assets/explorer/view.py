"""Gives the pages access to one release: its tables, and the text of chosen documents."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar
from urllib.parse import quote

import numpy as np
import polars as pl

from corpus_assets.commands.inspect.document_lookup import Finder
from corpus_assets.commands.inspect.document_texts import DocumentContent, DocumentTexts, Origin
from corpus_assets.errors import CorpusError
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.outputs.released_text import ReleasedText
from corpus_assets.recipe.model import Recipe
from corpus_assets.release import layout as release
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import Json
from corpus_assets.release.scans import scan
from corpus_assets.release.upgrade import with_copies

Result = TypeVar("Result")
_REMEMBERED = 256
_PREVIEW_TOKENS, _MOST_TOKENS = 200, 50_000


class NotFound(CorpusError):
    pass


class _RememberingFinder(Finder):
    """Caches lookups by uid, since a page and the explanation on it look for the same documents."""

    def __init__(self, opened: ReleaseFolder) -> None:
        super().__init__(opened)
        self.find = lru_cache(_REMEMBERED)(super().find)  # type: ignore[method-assign]


class ReleaseView:
    """Reads one release for the pages.

    A `record` is a document's row of the provenance. It has `split` if the document was kept, and `reason` if not.
    """

    def __init__(self, opened: ReleaseFolder, recipe: Recipe | None) -> None:
        self.release, self.manifest, self.recipe = opened, opened.manifest, recipe
        self.base = f"/{quote(opened.manifest.name, '')}/{quote(opened.id, '')}/"
        self.finder, self.released = _RememberingFinder(opened), ReleasedText(opened)
        self.texts = DocumentTexts(recipe, opened)
        self._remembered = lru_cache(_REMEMBERED)(lambda work, *arguments: work(self, *arguments))

    def prepare(self) -> None:
        """Preload the tokenizer and Numba, which the first page of documents would otherwise wait for."""
        self.released.decode([])
        Ragged.from_texts(["a"]).take(np.zeros(1, np.int64))

    def remembered(self, work: Callable[..., Result], *arguments: Hashable) -> Result:
        """Return `work(self, *arguments)`, cached. That is safe because a release never changes."""
        return self._remembered(work, *arguments)

    def has(self, table: str) -> bool:
        return (self.release.folder / table).exists()

    def scan(self, table: str) -> pl.LazyFrame:
        return scan(self.release.folder / table)

    def kept(self) -> pl.LazyFrame:
        """Scan the kept documents, adding a column `tokens` that counts all copies of each."""
        kept = pl.concat([self.scan(table) for table in (release.CARRIED, release.DOCUMENTS) if self.has(table)])
        return with_copies(kept).with_columns(tokens=pl.col("length").cast(pl.Int64) * pl.col("copies"))

    def source_code(self, name: str) -> int:
        if name not in self.release.source_names:
            raise NotFound(f"there is no source {name!r}; this release has {', '.join(self.release.source_names)}")
        return self.release.source_names.index(name)

    def records(self, uids: Sequence[int]) -> list[Json]:
        """Return the provenance records for these uids, in order, omitting any that the release does not list."""
        found: dict[int, Json] = {}
        for table in (release.DOCUMENTS, release.REMOVED, release.CARRIED):
            if missing := list(set(uids) - found.keys()):
                found |= {row["uid"]: row for row in self.finder.rows(table, pl.col("uid").is_in(missing))}
        return [found[uid] for uid in uids if uid in found]

    def contents(self, records: Sequence[Json], whole: bool = False) -> list[DocumentContent]:
        """Return the text and columns of each record. With `whole`, include the text as read and after each step."""
        origins = [
            Origin(record["uid"], record["source"], record["file"], record["row"], "split" in record)
            for record in records
        ]
        contents = self.texts.read(origins, as_read=whole)
        for record in records:
            if "split" in record and (content := contents[record["uid"]]).cleaned is None and not content.withheld:
                most = _MOST_TOKENS if whole else _PREVIEW_TOKENS
                content.cleaned = self.released.text(record, most)
                content.is_cut = self.released.has_tokens and record["length"] - len(self.manifest.framing.after) > most
                content.columns = self.finder.columns(record["uid"]) if whole else {}
                content.note = "the work folder lacks this build, so the text comes from the release's own files"
        return [contents[record["uid"]] for record in records]

    def with_contents(self, records: Sequence[Json]) -> list["Shown"]:
        return [Shown(self, *pair) for pair in zip(records, self.contents(records), strict=True)]


class Shown(NamedTuple):
    """Holds a document for a list, with the release that it is taken from."""

    view: ReleaseView
    record: Json
    content: DocumentContent


def collect(query: pl.LazyFrame) -> pl.DataFrame:
    """Run a lazy query with the streaming engine, which holds one row group at a time."""
    return query.collect(engine="streaming")
