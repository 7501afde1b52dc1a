"""`corpus explain`: one document's story, from a release's files alone."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from corpus_assets.errors import CorpusError
from corpus_assets.formats import release
from corpus_assets.formats.release import Json, Release
from corpus_assets.formats.tokens.layout import Layout, read_layout, read_range, stream_start
from corpus_assets.tokenizing.vocabulary import Vocabulary

Line = tuple[str, str]
_SHOWN_TOKENS = 400
_LONGEST_CHAIN = 20


class Explainer:
    def __init__(self, opened: Release, whole_text: bool) -> None:
        self.release, self.folder, self._limit = opened, opened.folder, 2**31 if whole_text else _SHOWN_TOKENS
        has_tokenizer = opened.manifest["tokenizer"]
        self._tokenizer = Vocabulary.read(self.folder / "tokenizer").tokenizer if has_tokenizer else None

    def _rows(self, table: str, condition: pl.Expr, most: int | None = None) -> list[Json]:
        """The filter runs inside the scan, which reads its columns alone, a row group at a time."""
        if not (self.folder / table).exists():
            return []
        matching = pl.scan_parquet(self.folder / table, glob=False).filter(condition)
        return (matching.head(most) if most else matching).collect(engine="streaming").to_dicts()

    def _records(self, condition: pl.Expr, most: int | None = 1) -> Iterator[Json]:
        for table in (release.DOCUMENTS, release.REMOVED, release.CARRIED):
            yield from (row | {"table": table} for row in self._rows(table, condition, most))

    def by_uid(self, uid: int) -> Json:
        if not 0 <= uid < 2**63 or not (record := next(self._records(pl.col("uid") == uid), None)):
            raise CorpusError(f"no document of this release has the uid {uid}; give a uid, FILE:ROW or --token")
        return record

    def by_row(self, file: str, row: int) -> list[Json]:
        """The file may be given by the end of its name, or by a longer path, where that is unambiguous."""
        names = {one["file"] for one in self.release.manifest["inputs"]} | set(self._carried_files())
        found = (
            [file] if file in names else [n for n in sorted(names) if n.endswith(f"/{file}") or file.endswith(f"/{n}")]
        )
        if len(found) != 1:
            shown = ", ".join((found or sorted(names))[:5])
            raise CorpusError(
                f"{file}: {'several inputs match' if found else 'no input matches'} it; use a name such as {shown}"
            )
        records = list(self._records((pl.col("file") == found[0]) & (pl.col("row") == min(row, 2**62)), None))
        if not records:
            count = sum(one["records"] for one in self.release.manifest["inputs"] if one["file"] == found[0])
            raise CorpusError(f"{found[0]}: it has {count:,} records, numbered from 0, so there is no row {row}")
        return records

    def _carried_files(self) -> list[str]:
        carried = self.folder / release.CARRIED
        return (
            pl.read_parquet(carried, columns=["file"], glob=False)["file"].unique().to_list()
            if carried.exists()
            else []
        )

    def by_token(self, prefix: str, offset: int) -> tuple[Json, int]:
        """The document at a token offset in a file, and the offset's place in it."""
        path = Path(prefix).resolve()
        stem = str(path.relative_to(self.folder) if path.is_relative_to(self.folder) else prefix).partition(".")[0]
        parts = [(output, part) for output in self.release.manifest["outputs"] for part in output["parts"]]
        found = [pair for pair in parts if pair[1]["file"].partition(".")[0] == stem]
        found = found or [pair for pair in parts if pair[1]["file"].partition(".")[0].endswith(f"/{stem}")]
        if len(found) != 1:
            raise CorpusError(f"--token: {prefix} is not one token file here; use a name such as {parts[0][1]['file']}")
        output, part = found[0]
        if offset >= part["tokens"]:
            raise CorpusError(
                f"--token: {part['file']} has {part['tokens']:,} tokens, numbered from 0, so none is at {offset:,}"
            )
        layout, position = read_layout(self.folder, output, part), max(stream_start(output, part) + offset, 0)
        if layout.rows is not None:
            row, column = divmod(position, output["pack"]["length"])
            position = int(layout.rows[row]) * output["pack"]["length"] + column
        document = int(np.searchsorted(layout.offsets, position, "right")) - 1
        return self.by_uid(int(layout.uids[document])), position - int(layout.offsets[document])

    def story(self, record: Json, around: int | None = None) -> Iterator[Line]:
        yield "uid", str(record["uid"])
        yield "origin", self._origin(record)
        if record["table"] == release.REMOVED:
            yield "fate", f"removed as {record['reason']}" + (f": {record['detail']}" if record["detail"] else "")
        else:
            notes = ["cut short by the budget"] * record["truncated"]
            notes += ["carried from an earlier release, since its record changed or vanished"] * (
                record["table"] == release.CARRIED
            )
            yield (
                "fate",
                ", ".join([f"kept in {release.SPLITS[record['split']]}", f"{record['length']:,} tokens", *notes]),
            )
        shown = record
        while shown.get("kept_uid") is not None:
            label = "heldout" if shown["reason"] == "heldout_relative" else "twin"
            similarity = "" if shown["similarity"] is None else f", similarity {shown['similarity']:.3f}"
            if not (twin := next(self._records(pl.col("uid") == shown["kept_uid"]), None)):
                yield label, f"{shown['kept_uid']}, which is no longer among the inputs{similarity}"
                break
            shown = twin
            fate = (
                f"itself removed as {twin['reason']}"
                if "reason" in twin
                else f"kept in {release.SPLITS[twin['split']]}"
            )
            yield label, f"{twin['uid']} ({self._origin(twin)}){similarity}, {fate}"
        if record["family"] is not None:
            yield "family", str(record["family"])
            yield from self._chain(record)
        if shown["table"] == release.REMOVED:
            yield "text", "not in the release; see the input"
        else:
            yield from self._place_and_text(shown, around, "" if shown is record else "twin's ")

    def _origin(self, record: Json) -> str:
        return f"{record['file']}:{record['row']}, source {self.release.source_names[record['source']]}"

    def _chain(self, record: Json) -> Iterator[Line]:
        """The path from the document's group to that of the family's first document."""
        family = pl.col("family") == record["family"]
        links = self._rows(release.LINKS, family)
        first = next(self._records(pl.col("uid") == record["family"]), None) if links else None
        neighbours: dict[int, list[tuple[int, Json]]] = {}
        for link in links:
            ends = link["group_key"] or link["uid"], link["other_group_key"] or link["other_uid"]
            neighbours.setdefault(ends[0], []).append((ends[1], link))
            neighbours.setdefault(ends[1], []).append((ends[0], link))
        node = record["group_key"] or record["uid"]
        goal = (first["group_key"] or first["uid"]) if first else node
        towards: dict[int, tuple[int, Json] | None] = {goal: None}
        waiting = deque([goal])
        while waiting:
            for other, link in neighbours.get(current := waiting.popleft(), []):
                if other not in towards:
                    towards[other] = current, link
                    waiting.append(other)
        path = []
        while step := towards.get(node):
            path.append(step)
            node = step[0]
        path = path or neighbours.get(node, [])[:5]  # the family starts here, so show what hangs on it
        keys = [record["group_key"], *(other for other, _ in path[:_LONGEST_CHAIN])]
        names = {
            row["group_key"]: row["group"] for row in self._rows(release.FAMILIES, pl.col("group_key").is_in(keys))
        }
        yield "group", names.get(record["group_key"], "none: the document is its own")
        for other, link in path[:_LONGEST_CHAIN]:
            target = f"group {names[other]}" if other in names else f"document {other}"
            yield "link", f"to {target}: {link['kind']}, between {link['uid']} and {link['other_uid']}"
        if len(path) > _LONGEST_CHAIN:
            yield "link", f"and {len(path) - _LONGEST_CHAIN:,} more"

    def _place_and_text(self, record: Json, around: int | None, whose: str) -> Iterator[Line]:
        output = min(self.release.manifest["outputs"], key=lambda output: "pack" in output)
        parts = [part for part in output["parts"] if part["split"] == release.SPLITS[record["split"]]]
        for stream in [[part] for part in parts] if output["format"] == "megatron" else [parts] * bool(parts):
            if output["format"] == "megatron" and not _holds(self.folder, stream[0], record["uid"]):
                continue
            layout = read_layout(self.folder, output, stream[0])
            start = int(layout.offsets[np.argmax(layout.uids == record["uid"])])
            low = max((around or 0) - self._limit // 2, 0)
            high = min(low + self._limit, record["length"])
            pieces = list(_stretches(output, layout, start + low, start + high))
            ids = [
                id for at, count in pieces for id in read_range(self.folder, output, stream, at, at + count).tolist()
            ]
            for at, _ in list(_stretches(output, layout, start, start + 1))[:1]:
                part = [part for part in stream if stream_start(output, part) <= at][-1]
                yield f"{whose}place", f"{part['file']}, from token {at - stream_start(output, part):,}"
            if around is not None:
                yield "offset", f"token {around:,} of the document, marked >>> below"
            cut = len(ids) if around is None else around - low
            text = self._decode(ids[:cut]) + (">>>" + self._decode(ids[cut:]) if around is not None else "")
            yield f"{whose}text", "... " * (low > 0) + text + " ... (--full shows all)" * (high < record["length"])
            return

    def _decode(self, ids: list[int]) -> str:
        return self._tokenizer.decode(ids, skip_special_tokens=False) if self._tokenizer else " ".join(map(str, ids))


def _holds(folder: Path, part: Json, uid: int) -> bool:
    return bool((np.load((folder / part["file"]).with_suffix(".ids.npy"), mmap_mode="r") == uid).any())


def _stretches(output: Json, layout: Layout, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Where a range of the stream was written, as (position, count). Packed rows are scattered, and some are cut."""
    if layout.rows is None:
        yield start, stop - start
        return
    length = output["pack"]["length"]
    places = np.flatnonzero((layout.rows >= start // length) & (layout.rows <= (stop - 1) // length))
    for place in sorted(places.tolist(), key=layout.rows.__getitem__):
        first = int(layout.rows[place]) * length
        yield place * length + max(start - first, 0), min(stop, first + length) - max(start, first)
