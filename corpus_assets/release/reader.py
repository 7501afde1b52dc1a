"""Gives the public API's view of a release. Opening one needs only Python, while its tables need polars."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from corpus_assets.release import layout
from corpus_assets.release.scans import scan

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Release:
    """A finished release. `path` is its own folder, never a link that may move, and `manifest` its manifest.json."""

    path: Path
    manifest: dict[str, Any] = field(repr=False)

    def documents(self) -> "pl.LazyFrame":
        """Return a lazy table with a row for each kept input record, holding its provenance and its columns.

        A column with the same name as a provenance column, such as `source`, gets the suffix `_column`.
        """
        kept = scan(self.path / layout.DOCUMENTS, lasting=True)
        if not (self.path / layout.COLUMNS).exists():
            return kept
        return kept.join(
            scan(self.path / layout.COLUMNS, lasting=True), "uid", "left", suffix="_column", maintain_order="left"
        )

    def removed(self) -> "pl.LazyFrame":
        """Return a lazy table with a row for each removed input record, and the reason for its removal."""
        return scan(self.path / layout.REMOVED, lasting=True)


def open_release(path: str | os.PathLike[str]) -> Release:
    """Open a release's folder, a link to one, or an output folder's latest release. Raise `CorpusError` otherwise."""
    folder = layout.release_folder(path)
    return Release(folder, layout.read_manifest(folder / layout.MANIFEST))
