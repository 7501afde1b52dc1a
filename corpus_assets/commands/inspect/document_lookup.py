"""Finds a document's record in a release: by its uid, its input row, or a token's offset."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from corpus_assets.commands.inspect.column_values import plain_rows
from corpus_assets.errors import CorpusError
from corpus_assets.outputs.registry import token_outputs_of
from corpus_assets.release import layout as release
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import Json
from corpus_assets.release.scans import scan
from corpus_assets.runtime.places import is_within, place


class Finder:
    """Looks up documents and other rows in a release's provenance tables."""

    def __init__(self, opened: ReleaseFolder) -> None:
        self.release, self.folder = opened, opened.folder

    def table(self, table: str, condition: pl.Expr, most: int | None = None) -> pl.DataFrame:
        """Return up to `most` rows of a provenance table that meet `condition`, or none if the table is missing.

        The filter runs inside the scan, which reads only the columns that it needs, a row group at a time.
        """
        if not (self.folder / table).exists():
            return pl.DataFrame()
        matching = scan(self.folder / table).filter(condition)
        return (matching.head(most) if most else matching).collect(engine="streaming")

    def rows(self, table: str, condition: pl.Expr, most: int | None = None) -> list[Json]:
        return self.table(table, condition, most).to_dicts()

    def columns(self, uid: int) -> Json:
        """Return a kept document's columns. Arrow reads them, since polars lacks some types that a source may keep."""
        if (self.folder / release.COLUMNS).exists():
            with pq.ParquetFile(self.folder / release.COLUMNS) as file:
                for group in range(file.num_row_groups):
                    if (row := file.read_row_group(group, ["uid"])["uid"].index(uid).as_py()) >= 0:
                        return plain_rows(file.read_row_group(group).drop_columns("uid").slice(row, 1))[0]
        return {}

    def _records(self, condition: pl.Expr, most: int | None = 1) -> Iterator[Json]:
        for table in (release.DOCUMENTS, release.REMOVED, release.CARRIED):
            yield from (row | {"table": table} for row in self.rows(table, condition, most))

    def find(self, uid: int) -> Json | None:
        """Return the provenance record with this uid, or None."""
        return next(self._records(pl.col("uid") == uid), None) if 0 <= uid < 2**63 else None

    def by_uid(self, uid: int) -> Json:
        """Return the provenance record with this uid. Raise CorpusError if there is none."""
        if not (record := self.find(uid)):
            raise CorpusError(f"no document of this release has the uid {uid}; give a uid, FILE:ROW or --token")
        return record

    def by_row(self, file: str, row: int) -> list[Json]:
        """Return the provenance records for a row of an input file.

        The file may be given by the end of its name, or by a longer path, where that is unambiguous.
        """
        damage = {entry.file: entry.cause for entry in self.release.manifest.damaged_files}
        names = {entry.file for entry in self.release.manifest.inputs} | {*self._carried_files(), *damage}
        found = (
            [file] if file in names else [n for n in sorted(names) if n.endswith(f"/{file}") or file.endswith(f"/{n}")]
        )
        found = found or self._members_named(file, names)
        if len(found) != 1:
            shown = ", ".join((found or sorted(names))[:5])
            raise CorpusError(
                f"{file}: {'several inputs match' if found else 'no input matches'} it; use a name such as {shown}"
            )
        records = list(self._records((pl.col("file") == found[0]) & (pl.col("row") == min(row, 2**62)), None))
        if not records and found[0] in damage:
            raise CorpusError(f"{found[0]}: it was damaged or missing, and gave no record ({damage[found[0]]})")
        if not records and self.release.manifest.pilot:
            raise CorpusError(f"{found[0]}: this pilot lists no row {row} of it; `corpus sample` shows what it drew")
        if not records:
            if member := next(self._records(pl.col("file").str.starts_with(f"{found[0]}/")), None):
                raise CorpusError(f"{found[0]}: it is an archive; name a member of it, such as {member['file']}:0")
            count = sum(
                len(self.table(table, pl.col("file") == found[0])) for table in (release.DOCUMENTS, release.REMOVED)
            )
            raise CorpusError(f"{found[0]}: it has {count:,} records, numbered from 0, so there is no row {row}")
        return records

    def _members_named(self, file: str, inputs: set[str]) -> list[str]:
        """Return a few names of archive members that `file` may refer to."""
        file = next((name + file.partition(f"/{name}")[2] for name in sorted(inputs) if f"/{name}/" in file), file)
        for condition in (pl.col("file") == file, pl.col("file").str.ends_with(f"/{file}")):
            if first := next(self._records(condition), None):
                others = self._records(condition & (pl.col("file") != first["file"]))
                return sorted({first["file"], *(record["file"] for record in others)})
        return []

    def _carried_files(self) -> list[str]:
        if not (carried := self.folder / release.CARRIED).exists():
            return []
        return scan(carried).select("file").collect()["file"].unique().to_list()

    def by_token(self, prefix: str, offset: int) -> tuple[Json, int]:
        """Return the record of the document at an offset in a token file, and the offset within that document."""
        path = place(prefix).resolve()
        stem = str(path.relative_to(self.folder) if is_within(path, self.folder) else prefix).partition(".")[0]
        parts = [
            (part.file.partition(".")[0], format, output, part)
            for format, output in token_outputs_of(self.release.manifest)
            for part in output.parts
        ]
        found = [candidate for candidate in parts if candidate[0] == stem] or [
            candidate for candidate in parts if candidate[0].endswith(f"/{stem}")
        ]
        if not parts:
            raise CorpusError("--token: this release has no token files; give a uid or FILE:ROW")
        if len(found) != 1:
            example = parts[0][3].file
            raise CorpusError(f"--token: {prefix} is not one token file here; use a name such as {example}")
        _, format, output, part = found[0]
        if offset >= part.tokens:
            raise CorpusError(
                f"--token: {part.file} has {part.tokens:,} tokens, numbered from 0, so none is at {offset:,}"
            )
        layout = format.read_layout(self.folder, output, format.stream_of(output, part))
        position = max(format.stream_start(part) + offset, 0)
        if output.pack and layout.rows is not None:
            row, column = divmod(position, output.pack.length)
            position = int(layout.rows[row]) * output.pack.length + column
        if fragments := layout.fragments:
            fragment = int(np.searchsorted(fragments.place, position, "right")) - 1
            if (within := position - int(fragments.place[fragment])) >= fragments.length[fragment]:
                raise CorpusError(f"--token: token {offset:,} of {part.file} is padding, and belongs to no document")
            position = int(fragments.start[fragment]) + within
        document = int(np.searchsorted(layout.offsets, position, "right")) - 1
        return self.by_uid(int(layout.uids[document])), position - int(layout.offsets[document])
