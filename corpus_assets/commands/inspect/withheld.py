"""Decides whose text is never shown: what a release excludes, and what the latest release has excluded since."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from corpus_assets.release import layout as release
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.scans import scan
from corpus_assets.release.tables import kept_tables

if TYPE_CHECKING:  # `corpus explain` starts without Numba
    from corpus_assets.recipe.model import Recipe

WITHHELD = "the text of an excluded document is never shown"


class Withheld:
    """Lists the excluded documents of a release. It follows `latest`, which may move while an explorer runs."""

    def __init__(self, recipe: "Recipe | None", opened: ReleaseFolder) -> None:
        self._folder = opened.folder
        self._latest = (recipe.output_folder if recipe else opened.folder.parent.parent) / "latest"
        self._uids = lru_cache(1)(self._excluded)

    def uids(self) -> np.ndarray:
        return self._uids(self._latest.resolve())

    def has_later(self) -> bool:
        """Tell whether `latest` excludes any document that this release does not."""
        return len(self.uids()) > len(self._excluded(self._folder))

    def has_digest(self, digest: bytes) -> bool:
        """Tell whether an excluded document's text has this digest."""
        tables = [folder / release.EXCLUDED for folder in (self._folder, self._latest)]
        return any(len(_column(table, pl.col("text_digest") == digest)) for table in tables if table.exists())

    def _excluded(self, latest: Path) -> np.ndarray:
        removed = self._folder / release.REMOVED
        uids = _column(removed, pl.col("reason") == "excluded")
        if latest != self._folder and (latest / release.EXCLUDED).exists():
            later = scan(latest / release.EXCLUDED).select("uid", "text_digest").collect()
            uids.append(later["uid"])
            for table in kept_tables(self._folder):  # a renamed file gives the same text another uid
                uids.append(_column(table, pl.col("digest").is_in(later["text_digest"].implode())))
            for reason in ("near_duplicate", "exact_duplicate"):  # `latest` lists no copy that has left the inputs
                copies = (pl.col("reason") == reason) & pl.col("kept_uid").is_in(uids.implode())
                uids.append(_column(removed, copies))
            joined = (pl.col("reason") == "joined") & pl.col("uid").is_in(uids.implode())
            uids.append(_column(removed, joined, "kept_uid").drop_nulls())
        return uids.unique().to_numpy()


def _column(table: Path, condition: pl.Expr, name: str = "uid") -> pl.Series:
    return scan(table).filter(condition).select(name).collect(engine="streaming")[name]
