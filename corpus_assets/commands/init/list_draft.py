"""Drafts the source for a list of files, such as Common Crawl's `warc.paths.gz`."""

import math
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from corpus_assets.commands.init.source_draft import SourceDraft, draft_one_source
from corpus_assets.commands.init.step_draft import english_crawl_steps
from corpus_assets.errors import CorpusError
from corpus_assets.readers.detection import stated_by
from corpus_assets.readers.file_list import FileList
from corpus_assets.readers.settings import Files
from corpus_assets.stages.ingest.list_entries import joined_to_base, read_entries
from corpus_assets.stages.ingest.list_lookup import look_up
from corpus_assets.stages.ingest.pieces import Piece, spans_of
from corpus_assets.stages.ingest.probe import undamaged_sample
from corpus_assets.stages.ingest.source_files import ListedSource

COMMON_CRAWL = "https://data.commoncrawl.org/"
_LIST_NAME = re.compile(r"(?i)\.paths(\.(gz|zst|bz2|xz))?$")
_SAMPLED_FILES, _SAMPLED_REMOTE_FILES = 200, 8
_DAMAGE_REMARK = "each is named in the manifest, and gives no record"


def is_list(paths: list[str], base: str | None) -> bool:
    """Tell whether `corpus init` was given a list of files: one that is named like one, or that has a `base`."""
    if base and len(paths) > 1:
        raise CorpusError("--base: it goes with one list of files; give only that list")
    return len(paths) == 1 and bool(base or _LIST_NAME.search(paths[0]))


class ListDraft:
    """A list of files, with the base that its paths start at. Without a `base`, one is guessed."""

    def __init__(self, path: str, base: str | None) -> None:
        try:
            FileList(list=path, base=base)
        except ValidationError as error:
            raise CorpusError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        entries = read_entries(Path.cwd(), path, Files(), path)
        base = base or _guessed_base(path, entries)
        # Nothing is fetched from a server that the user has not named.
        self.is_untried = not base and entries[0].startswith("crawl-data/")
        self._files = FileList(list=path, base=COMMON_CRAWL if self.is_untried else base)
        self._names = list(joined_to_base(entries, self._files, False))
        most = _SAMPLED_REMOTE_FILES if "://" in self._names[0] else _SAMPLED_FILES
        self._sampled = self._names[:: len(self._names) // most + 1]

    def sample(self, encoding: str, format: str | None) -> SourceDraft:
        """Draft a source that reads some evenly spaced files of the list."""
        names = self._sampled
        if not (found := look_up(Path.cwd(), names, {}, None).found):
            raise CorpusError(f"{self._files.list}: its files were not found, such as {names[0]}; give --base")
        source = draft_one_source(found, encoding, format)
        source.settings |= {"name": self._name(), "max_damaged_files": "100%"}
        return source

    def completed(self, source: SourceDraft, sound_files: int | None = None) -> SourceDraft:
        """Turn the source for a sample, of which `sound_files` could be read, into the one for the whole list."""
        failed = 0 if sound_files is None else 1 - sound_files / len(self._sampled)
        limit = {"max_damaged_files": f"{min(math.ceil(150 * failed), 100) or 0.1}%"}
        files = {"files": self._files.model_dump(exclude_none=True)}
        remark = f"{failed:.0%} of a sample could not be read; find out why" if failed else _DAMAGE_REMARK
        return SourceDraft(source.settings | files | limit, source.remarks | {"max_damaged_files": remark})

    def untried_crawl(self) -> SourceDraft:
        """Draft the source for a list of Common Crawl's files from their names alone."""
        if stated_by(name := self._names[0]).format != "warc":
            raise CorpusError(f"{self._files.list}: it lists files such as {name}; give warc.paths.gz or wet.paths.gz")
        steps = english_crawl_steps(has_html=".wet" not in name)
        settings: dict[str, Any] = {"name": self._name(), "files": None, "group": {"host": "url"}, "steps": steps}
        remarks = {"files": "within AWS, use base: s3://commoncrawl/", "steps": "FineWeb's, for English"}
        return self.completed(SourceDraft(settings, remarks))

    @property
    def count(self) -> int:
        return len(self._names)

    def _name(self) -> str:
        stem = os.path.basename(self._files.list).split(".")[0].lower()
        return "crawl" if stem in ("warc", "wet") else re.sub(r"[^a-z0-9_-]+", "_", stem).strip("_-")[:50] or "source"


def without_damaged(source: ListedSource) -> ListedSource:
    """Leave out the sampled files that cannot be read. The build holds the whole list to its limit."""
    pieces = (Piece(source.code, source.settings, (span,)) for span in spans_of(source) if not span.number)
    return replace(source, files=[piece.spans[0].file for piece in pieces if undamaged_sample(piece)[0].spans])


def _guessed_base(path: str, entries: list[str]) -> str | None:
    """Return the folder, at or above the list, in which its relative paths lie, or None if there is none."""
    if "://" in entries[0] or os.path.isabs(entries[0]):
        return None
    if "://" in path:  # Common Crawl's lists lie below the top folder of their paths
        above, found, _ = path.partition(f"/{entries[0].partition('/')[0]}/")
        return f"{above}/" if found else path.rpartition("/")[0] + "/"
    folders = [*Path(path).parents, Path()]
    return next((str(folder) for folder in folders if any((folder / entry).exists() for entry in entries[:20])), None)
