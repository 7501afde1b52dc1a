"""Resolves the entries of `exclude` to today's documents: by group, by uid, and by what earlier releases remember."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import CorpusError
from corpus_assets.heldouts.earlier_releases import EarlierMeanings, earlier_releases, look_up_entries, missing_releases
from corpus_assets.heldouts.joined_uids import files_of, named_by_document, named_by_path
from corpus_assets.heldouts.named_texts import Reading
from corpus_assets.heldouts.remembered import remembered_in
from corpus_assets.heldouts.unchanged_files import UnchangedFiles
from corpus_assets.kernels.keys import positions_in
from corpus_assets.recipe.exclusions import Exclusions
from corpus_assets.release import layout as release
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.group_keys import keys_named
from corpus_assets.release.tables import EXCLUDED, digest_array, to_numpy
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.uids import format_1_uids

NO_ENTRY = -1


@dataclass(frozen=True)
class Takedown:
    """Holds what `exclude` names, the release that the build continues from, and how a piece is read again."""

    named: Exclusions
    previous: ReleaseFolder | None = None
    reading: Reading = lambda _: ([], None)

    def identity(self) -> list[object]:
        """Return what the result depends on besides the corpus. That includes which earlier releases are gone."""
        if not self.named:
            return []
        return [self.named.digest, self.previous and [self.previous.id, missing_releases(self.previous)]]


def named_documents(
    context: Context,
    corpus: Corpus,
    takedown: Takedown,
    uids: np.ndarray,
    unchanged: UnchangedFiles | None,
    reasons: np.ndarray,
) -> tuple[np.ndarray, pa.Table, list[pa.Table]]:
    """Return the entry that names each document, and the digests and signatures that earlier releases provide."""
    named, previous = takedown.named, takedown.previous
    remembered, signatures, is_new = _remembered(takedown)
    is_known = ~is_new | np.asarray(pc.is_in(named.entries, remembered["entry"].combine_chunks()))
    releases, missing = (earlier_releases(previous), missing_releases(previous)) if previous else ([], [])
    meanings = look_up_entries(context, releases, named, is_new, uids[corpus.first_record :])
    remembered = pa.concat_tables([remembered, *meanings.remembered]).combine_chunks()
    if unchanged:
        remembered = pa.concat_tables([remembered, _as_read_now(corpus, named, remembered, uids, unchanged)])

    by_group, entry = _entries_naming(corpus, named, uids)
    if missing:
        _require_known_uids(corpus, named, entry, ~is_known, meanings, missing)
    # A record that `join` merged has no text to make its uid of, so the uid may name another record by now.
    merged = np.flatnonzero((reasons == Reason.JOINED) & (entry >= len(named.groups)))
    is_current = is_new[entry[merged]] & ~np.isin(entry[merged], list(meanings.listed))
    entry[first_of_run(reasons)[merged[is_current]]], entry[merged] = entry[merged[is_current]], NO_ENTRY
    aliases = np.concatenate([np.empty((0, 2), np.int64), *meanings.aliases])
    entry = np.where(entry == NO_ENTRY, np.append(aliases[:, 1], NO_ENTRY)[positions_in(aliases[:, 0], uids)], entry)
    for earlier in releases if len(named.uids) else ():
        for find in (named_by_document, named_by_path) if earlier is previous or is_new.any() else ():
            found = find(corpus, uids, named.uids, earlier.folder)
            entry = np.where((entry == NO_ENTRY) & (found >= 0), found + len(named.groups), entry)
    entry = np.maximum(entry, entries_remembered(corpus, named, remembered.filter(remembered["named"])))
    entry = np.where(by_group == NO_ENTRY, entry, by_group)  # a uid's entry can be told from the uid, and a group's not
    return entry, remembered, [signatures, *meanings.signatures]


def _remembered(takedown: Takedown) -> tuple[pa.Table, pa.Table, np.ndarray]:
    """Return the digests and the signatures that the previous release has of the entries, and which entries are new."""
    named, previous = takedown.named, takedown.previous
    tables = (release.EXCLUDED, release.EXCLUDED_SIGNATURES)
    remembered, signatures = (remembered_in(previous.folder if previous else None, name, named) for name in tables)
    # A release from before signatures remembers too little, so its entries are looked up like new ones.
    is_new = ~np.asarray(pc.is_in(named.entries, signatures.filter(pc.field("chars") == 0)["entry"].combine_chunks()))
    return remembered, signatures, is_new


def keys_sought(context: Context, takedown: Takedown) -> tuple[np.ndarray, np.ndarray]:
    """Return every uid that `named_documents` may look for, and every group key and first half of a digest."""
    named, previous = takedown.named, takedown.previous
    if not named:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    remembered, _, is_new = _remembered(takedown)
    releases = earlier_releases(previous) if previous else []
    meanings = look_up_entries(context, releases, named, is_new, np.empty(0, np.int64))  # as if every record were gone
    remembered = pa.concat_tables([remembered, *meanings.remembered])
    uids = [named.uids, to_numpy(remembered["uid"]), *meanings.copies, *(aliases[:, 0] for aliases in meanings.aliases)]
    keys = [keys_named(named.groups).ravel()]
    keys += [to_numpy(remembered[name])[:, 0].view(np.int64) for name in ("text_digest", "read_digest")]
    for earlier in releases if len(named.uids) else ():
        if earlier is previous or is_new.any():
            files, _, groups = files_of(named.uids, earlier.folder)
            uids.append(files)
            keys.append(groups)
    return np.concatenate(uids), np.concatenate(keys)


def _require_known_uids(
    corpus: Corpus,
    named: Exclusions,
    entry: np.ndarray,
    is_new: np.ndarray,
    meanings: EarlierMeanings,
    missing: list[str],
) -> None:
    """Raise if a new uid may have meant something in one of the `missing` releases that nothing shows any more."""
    is_clear = ~is_new
    is_clear[: len(named.groups)] = True
    is_clear[list(meanings.listed)] = is_clear[entry[entry != NO_ENTRY]] = True
    for block, rows in corpus.input_ranges():
        if block.piece.source.repositories:  # the file may have led a document of many files
            files = entry[rows][entry[rows] >= len(named.groups)]
            is_clear[files] = ~is_new[files] | np.isin(files, list(meanings.released))
    if not is_clear.all():
        raise CorpusError(
            f"exclude: {named.entries[int(is_clear.argmin())]} may come from release {missing[0]}, which is no longer "
            "beside the later ones, so what it named is unknown; restore that release, or name the document's group"
        )


def first_of_run(reasons: np.ndarray) -> np.ndarray:
    """Return for each document the last one up to it that has text of its own, which `join` merged it into."""
    textless = np.isin(reasons, [Reason.JOINED, Reason.EMPTY, Reason.UNREADABLE, Reason.SKIPPED])
    return np.maximum.accumulate(np.where(textless, 0, np.arange(len(reasons), dtype=np.int32)))


def _entries_naming(corpus: Corpus, named: Exclusions, uids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the number of the entry that names each document by its group, and by its uid; or NO_ENTRY."""
    groups = corpus.gather(lambda block: block.text.group, np.int64)
    by_group = positions_in(keys_named(named.groups).ravel(), groups)
    entry = np.full(corpus.count, NO_ENTRY, np.int32)
    for spelling in (uids, format_1_uids(corpus)) if len(named.uids) else ():
        by_uid = positions_in(named.uids, spelling)
        entry = np.where(by_uid < 0, entry, by_uid + len(named.groups))
    return np.where(by_group < 0, NO_ENTRY, by_group // 3), entry


def _as_read_now(
    corpus: Corpus, named: Exclusions, remembered: pa.Table, uids: np.ndarray, unchanged: UnchangedFiles
) -> pa.Table:
    """Return rows of `EXCLUDED` with today's digests, for the excluded records that have another uid and text now."""
    by_uid = pa.table(
        {"uid": named.uids, "entry": named.entries[len(named.groups) :], "named": np.ones(len(named.uids), bool)}
    )
    known = pa.concat_tables([remembered.select(by_uid.column_names), by_uid], promote_options="permissive")
    lost = known.filter(positions_in(uids[corpus.first_record :], to_numpy(known["uid"])) < 0)
    lost_uids, places = np.unique(to_numpy(lost["uid"]), return_inverse=True)
    documents = corpus.documents_at(unchanged.records_of(lost_uids))[places]
    found = np.flatnonzero(documents >= 0)
    found = found[np.argsort(documents[found], kind="stable")]
    return pa.table([*lost.take(found).columns, *digests_of(corpus, documents[found])], EXCLUDED)


def digests_of(corpus: Corpus, documents: np.ndarray) -> tuple[pa.Array, pa.Array]:
    """Return the digests of the sorted documents' texts, as cleaned and as read. A blank text has none."""
    texts, reads = np.zeros((2, len(documents), 2), np.uint64)
    for number, rows, place in corpus.by_block(documents):
        text = corpus.blocks[number].text
        texts[place], reads[place] = text.text_digest[rows] * (text.text_chars[rows, None] > 0), text.read_digest[rows]
    return digest_array(texts), digest_array(reads)


def entries_remembered(corpus: Corpus, named: Exclusions, table: pa.Table) -> np.ndarray:
    """Return for each document the entry of a row of `table` that has its text, as read or as cleaned."""
    entry = np.full(corpus.count, NO_ENTRY, np.int32)
    if len(table):
        numbers = np.tile(to_numpy(pc.index_in(table["entry"], named.entries)), 2)
        known = np.concatenate([to_numpy(table[name])[:, 0] for name in ("text_digest", "read_digest")])
        for digests in (
            corpus.gather(lambda block: block.text.text_digest[:, 0], np.uint64),
            corpus.gather(lambda block: block.text.read_digest[:, 0], np.uint64),
        ):
            found = positions_in(known, digests)
            entry = np.where((found >= 0) & (digests != 0), numbers[found], entry)
    return entry
