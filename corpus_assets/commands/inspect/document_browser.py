"""Finds a release's documents, kept or removed, by uid or by reason, source and split.

The provenance is scanned with the filter inside the scan, and text is read for the chosen documents alone.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from corpus_assets.commands.inspect.document_texts import DocumentContent, DocumentTexts, Origin
from corpus_assets.commands.inspect.removals import exact_cause
from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.release.output_folder import last_built
from corpus_assets.recipe.model import Recipe
from corpus_assets.release import layout as release
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import Json
from corpus_assets.release.scans import scan
from corpus_assets.release.tables import kept_tables
from corpus_assets.stages.clean.reasons import built_in_reason_names, reason_names

KEPT, REMOVED = "kept", "removed"  # may be asked for as reasons


@dataclass(frozen=True)
class Query:
    """Selects documents by removal reason, source and split. A field that is None matches any document."""

    reason: str | None = None
    source: str | None = None
    split: str | None = None


@dataclass(frozen=True)
class Document:
    uid: int
    source: str
    file: str
    row: int | None  # None where a pilot entered the file midway
    content: DocumentContent
    # Only for a kept document:
    split: str | None = None
    tokens: int | None = None
    unit: str = "tokens"  # what `tokens` counts
    truncated: bool = False
    # Only for a removed document:
    reason: str | None = None
    detail: str | None = None  # the rule that it broke, with the measured value
    kept_uid: int | None = None
    similarity: float | None = None
    twin: "Document | None" = None  # the document with `kept_uid`, if the release lists it


class DocumentBrowser:
    """Browses one release of a recipe, by default its last build or pilot. It writes nothing and takes no lock."""

    def __init__(self, recipe: Recipe, opened: ReleaseFolder | None = None) -> None:
        self.release = opened or last_built(recipe)
        self._recipe, self._texts = recipe, DocumentTexts(recipe, self.release)

    def count(self, query: Query) -> int:
        """Count the matching documents. Raise CorpusError if the query names an unknown reason, source or split."""
        return sum(self._collect(scan.select(pl.len())).item() for scan in self._matching(query))

    def sample(self, query: Query, count: int, seed: int = 0, skip: int = 0) -> list[int]:
        """Return the uids of `count` matches after the first `skip`, shuffled by the uids and `seed` alone."""
        rank = pl.col("uid").hash(seed)
        parts = [self._collect(scan.select("uid").bottom_k(skip + count, by=rank)) for scan in self._matching(query)]
        return pl.concat(parts).sort(rank)["uid"].slice(skip, count).to_list() if parts else []

    def documents(self, uids: Sequence[int], as_read: bool = False) -> list[Document]:
        """Load the documents with these uids, in order, omitting any that the release does not list.

        An input file is opened for a text that the work folder lacks; with `as_read`, also for one that was edited.
        """
        rows = self._rows(uids)
        rows |= self._rows({row["kept_uid"] for row in rows.values() if row.get("kept_uid") is not None} - rows.keys())
        origins = [Origin(uid, row["source"], row["file"], row["row"], "split" in row) for uid, row in rows.items()]
        contents = self._texts.read(origins, as_read)
        for uid, row in rows.items():
            twin = contents.get(row["kept_uid"]) if row.get("reason") == "exact_duplicate" else None
            if twin and (cause := exact_cause(contents[uid].digests, twin.digests)):
                row |= {"detail": cause, "similarity": None}
        found = {uid: self._document(row, contents[uid]) for uid, row in rows.items()}
        return [replace(found[uid], twin=found.get(rows[uid].get("kept_uid", -1))) for uid in uids if uid in found]

    def _document(self, row: Json, content: DocumentContent) -> Document:
        number = row["row"] if row["row"] >= 0 else None
        known = Document(row["uid"], self.release.source_names[row["source"]], row["file"], number, content)
        if "split" in row:
            known = replace(known, unit=self.release.manifest.unit)
            return replace(known, split=release.SPLITS[row["split"]], tokens=row["length"], truncated=row["truncated"])
        return replace(known, **{name: row[name] for name in ("reason", "detail", "kept_uid", "similarity")})

    def _rows(self, uids: Iterable[int]) -> dict[int, Json]:
        rows: dict[int, Json] = {}
        wanted = {uid for uid in uids if 0 <= uid < 2**63}
        for table in self._matching(Query()):
            if missing := list(wanted - rows.keys()):
                rows |= {
                    row["uid"]: row for row in self._collect(table.filter(pl.col("uid").is_in(missing))).to_dicts()
                }
        return rows

    def _matching(self, query: Query) -> list[pl.LazyFrame]:
        self._require_known(query)
        folder, conditions = self.release.folder, [pl.lit(True)]
        if query.source:
            conditions.append(pl.col("source") == self.release.source_names.index(query.source))
        if query.split:
            conditions.append(pl.col("split") == release.SPLITS.index(query.split))
        if query.reason not in (None, KEPT, REMOVED):
            conditions.append(pl.col("reason") == query.reason)
        files = kept_tables(folder) if query.reason in (None, KEPT) else []
        files += [folder / release.REMOVED] if query.reason != KEPT and not query.split else []
        return [scan(file).filter(conditions) for file in files]

    def _require_known(self, query: Query) -> None:
        occurring = [KEPT, REMOVED, *self.release.manifest.counts.removed]
        possible = reason_names(self._recipe) if self._recipe else built_in_reason_names()
        if query.reason is not None and query.reason not in [*occurring, *filter(None, possible)]:
            raise CorpusError(f"--reason: there is no reason {query.reason!r}; this build has {', '.join(occurring)}")
        for key, name, known in [
            ("source", query.source, self.release.source_names),
            ("split", query.split, release.SPLITS),
        ]:
            if name is not None and name not in known:
                raise CorpusError(f"--{key}: there is no {key} {name!r}; this build has {', '.join(known)}")
        if query.split and query.reason not in (None, KEPT):
            raise CorpusError("--split: a removed document is in no split; give --split or --reason, not both")

    def _collect(self, scan: pl.LazyFrame) -> pl.DataFrame:
        try:
            return scan.collect(engine="streaming")
        except (OSError, pl.exceptions.PolarsError):
            raise CorpusError(
                f"{self.release.folder}: its provenance is damaged; `corpus verify` names the file"
            ) from None
