"""Explains a document's origin, fate, family, position and text from a release's files, for `corpus explain`."""

from collections import deque
from collections.abc import Iterator

import polars as pl

from corpus_assets.commands.inspect.column_values import column_lines
from corpus_assets.commands.inspect.document_lookup import Finder
from corpus_assets.commands.inspect.removals import removal, shown_similarity, twin_label
from corpus_assets.commands.inspect.withheld import WITHHELD, Withheld
from corpus_assets.outputs.released_text import ReleasedText
from corpus_assets.release import layout as release
from corpus_assets.release.layout import Json

Line = tuple[str, str]
_SHOWN_TOKENS, _CHARACTERS_PER_TOKEN = 400, 4
_LONGEST_CHAIN = 20
_SHOWN_PATHS = _SHOWN_MATCHES = 10
_MORE = " ... (--full shows all)"


class Explainer:
    """Describes the documents of one release as labelled lines."""

    def __init__(
        self, finder: Finder, whole_text: bool, texts: ReleasedText | None = None, withheld: Withheld | None = None
    ) -> None:
        self._finder, self.release = finder, finder.release
        self._limit = 2**31 if whole_text else _SHOWN_TOKENS
        self._texts = texts or ReleasedText(finder.release)
        self._withheld = withheld or Withheld(None, finder.release)

    def story(self, record: Json, around: int | None = None) -> Iterator[Line]:
        """Yield a label and a line for each fact about a document. `around` is a token offset to mark in its text."""
        yield "uid", str(record["uid"])
        yield "origin", self._origin(record)
        yield "fate", _fate(record, self.release.manifest.unit)
        yield from self._phases(record)
        yield from self._matches(record)
        hidden = self._withheld.uids()
        if record["uid"] not in hidden:
            yield from (("column", line) for line in column_lines(self._finder.columns(record["uid"])))
        yield from self._files(record)
        shown, whose = record, ""
        while shown.get("kept_uid") is not None:
            label = twin_label(shown["reason"])
            whose = f"{label}'s "
            similarity = shown_similarity(shown["reason"], shown["similarity"])
            similarity = similarity and f", {similarity}"
            if not (twin := self._finder.find(shown["kept_uid"])):
                yield label, f"{shown['kept_uid']}, which is no longer among the inputs{similarity}"
                break
            shown = twin
            fate = (
                f"itself {'joined' if twin['reason'] == 'joined' else 'removed as ' + twin['reason']}"
                if "reason" in twin
                else f"kept in {release.SPLITS[twin['split']]}"
            )
            yield label, f"{twin['uid']} ({self._origin(twin)}){similarity}, {fate}"
        if record["family"] is not None:
            yield "family", str(record["family"])
            yield from self._chain(record)
        if record["uid"] in hidden or shown["uid"] in hidden:
            yield "text", WITHHELD
        elif shown["table"] == release.REMOVED:
            yield "text", f"not in the release; `corpus sample RECIPE --uid {shown['uid']}` shows it, with its columns"
        elif self._texts.has_tokens:
            yield from self._place_and_text(shown, around, whose)
        else:
            yield from self._row_and_text(shown, whose)

    def _phases(self, record: Json) -> Iterator[Line]:
        """Yield a line for each phase: how many copies of the document it has, or why it has none."""
        rows = self._finder.rows(release.STRATA, pl.col("uid") == record["uid"], 1)
        if rows or (record.get("reason") == "over_budget" and (self.release.folder / release.STRATA).exists()):
            for phase in self.release.manifest.mix:
                if not rows or (stratum := rows[0][f"stratum.{phase.name}"]) < 0:
                    yield "phase", f"{phase.name}: not admitted"
                    continue
                copies = rows[0][f"copies.{phase.name}"]
                drawn = f"{copies:,} {'copy' if copies == 1 else 'copies'}" if copies else "not drawn"
                yield "phase", f"{phase.name}: {drawn}, in the stratum {' / '.join(phase.strata[stratum].name)}"

    def _matches(self, record: Json) -> Iterator[Line]:
        """Yield a line for each benchmark item that the document holds, even if it was kept."""
        matches = self._finder.rows(release.CONTAMINATION, pl.col("uid") == record["uid"])
        for match in matches[:_SHOWN_MATCHES]:
            place = f"{match['item_file']}:{match['item_row']}"
            yield "benchmark", f"{match['benchmark']} item {match['item']} ({place}), {match['coverage']:.0%} covered"
        if len(matches) > _SHOWN_MATCHES:
            yield "benchmark", f"and {len(matches) - _SHOWN_MATCHES:,} more in {release.CONTAMINATION}"

    def _files(self, record: Json) -> Iterator[Line]:
        """Yield a line that lists the repository's files that were joined into this document."""
        if record["table"] != release.REMOVED and self.release.joins_repositories(record["source"]):
            files = self._finder.table(
                release.REMOVED, (pl.col("kept_uid") == record["uid"]) & (pl.col("reason") == "joined")
            )
            paths, most = (
                files["detail"].drop_nulls().sort(),
                _SHOWN_PATHS if self._limit == _SHOWN_TOKENS else self._limit,
            )
            if len(files):
                shown = ", ".join(paths[:most])
                more = _MORE if len(paths) > most else ""
                yield "joined", f"{len(files):,} more of its repository's files: {shown}{more}"

    def _origin(self, record: Json) -> str:
        row = f":{record['row']}" if record["row"] >= 0 else ""  # a pilot does not always know it
        return f"{record['file']}{row}, source {self.release.source_names[record['source']]}"

    def _chain(self, record: Json) -> Iterator[Line]:
        """Yield the document's group, and the links that lead from it to the group of the family's first document."""
        family = pl.col("family") == record["family"]
        links = self._finder.rows(release.LINKS, family)
        first = self._finder.find(record["family"]) if links else None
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
            row["group_key"]: row["group"]
            for row in self._finder.rows(release.FAMILIES, pl.col("group_key").is_in(keys))
        }
        yield "group", names.get(record["group_key"], "none: the document is its own")
        for other, link in path[:_LONGEST_CHAIN]:
            target = f"group {names[other]}" if other in names else f"document {other}"
            yield "link", f"to {target}: {link['kind']}, between {link['uid']} and {link['other_uid']}"
        if len(path) > _LONGEST_CHAIN:
            yield "link", f"and {len(path) - _LONGEST_CHAIN:,} more"

    def _place_and_text(self, record: Json, around: int | None, whose: str) -> Iterator[Line]:
        low = max((around or 0) - self._limit // 2, 0)
        place, ids = self._texts.tokens(record, low, low + self._limit)
        if place:
            yield f"{whose}place", place
        if around is not None:
            yield "offset", f"token {around:,} of the document, marked >>> below"
        cut, decode = len(ids) if around is None else around - low, self._texts.decode
        text = decode(ids[:cut]) + (">>>" + decode(ids[cut:]) if around is not None else "")
        before = "... " if low > 0 else ""
        after = _MORE if low + self._limit < record["length"] else ""
        yield f"{whose}text", before + text + after

    def _row_and_text(self, record: Json, whose: str) -> Iterator[Line]:
        (place, text), limit = self._texts.row(record), self._limit * _CHARACTERS_PER_TOKEN
        yield f"{whose}place", place
        yield f"{whose}text", text[:limit] + (_MORE if len(text) > limit else "")


def _fate(record: Json, unit: str) -> str:
    if record["table"] == release.REMOVED:
        return removal(record["reason"], record["detail"])
    notes = [f"kept in {release.SPLITS[record['split']]}", f"{record['length']:,} {unit}"]
    if record.get("loss_tokens", record["length"]) < record["length"]:
        notes.append(f"{record['loss_tokens']:,} of them with a loss")
    if record.get("copies", 1) > 1:
        notes.append(f"{record['copies']:,} copies")
    if record["truncated"]:
        notes.append("cut short by the budget")
    if record["table"] == release.CARRIED:
        notes.append("carried from an earlier release, since its record changed or vanished")
    return ", ".join(notes)
