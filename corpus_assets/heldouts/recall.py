"""Finds the dropped records that need a document number after all: those that a takedown or a heldout may concern.

Recalling a record needlessly changes no result. So the workers compare every uid, group and digest with one set of
keys, and the exact rules are left to `records` and `takedowns`.
"""

from typing import NamedTuple

import numpy as np

from corpus_assets.heldouts.frozen_heldouts import FrozenHeldouts
from corpus_assets.heldouts.named_documents import Takedown, keys_sought
from corpus_assets.heldouts.unchanged_files import UnchangedFiles
from corpus_assets.kernels.batches import batched_by_weight
from corpus_assets.kernels.keys import look_up
from corpus_assets.release.upgrade import UNKNOWN_RECORD
from corpus_assets.runtime.key_ranges import Shared, rows_in_memory, shared
from corpus_assets.stages.clean.blocks import InputBlock
from corpus_assets.stages.clean.cleaned_text import CleanedText
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.uids import BlockUids, Repeats

_COPIED_KINDS = ("text", "read", "solution")
_HOPS = 2  # from a record that only its row tells to those with its text, and from those to their copies


class _Searched(NamedTuple):
    block: InputBlock  # with all its records
    uids: BlockUids
    first_record: int
    first_rows: np.ndarray  # of each span, in its file


class _Found(NamedTuple):
    dropped: np.ndarray  # the dropped records that have a wanted key
    uids: np.ndarray  # the wanted uids that some record has
    digests: np.ndarray  # of all records that have a wanted key


def records_to_recall(
    context: Context,
    corpus: Corpus,
    repeats: Repeats,
    heldouts: FrozenHeldouts,
    takedown: Takedown,
    unchanged: UnchangedFiles | None,
) -> np.ndarray:
    """Return the sorted numbers of the records, among which are all dropped ones that dedup must see."""
    records, searched = corpus.records, []
    for number, block in records.inputs.items():
        first = int(records.offsets[number])
        starts = np.minimum(np.cumsum([0, *block.text.info.records[:-1]]), block.count - 1)
        uids = BlockUids.of(records, number, repeats)
        searched.append(_Searched(block, uids, first, records.locate(first + starts)[1]))
    named_uids, other_keys = keys_sought(context, takedown)
    own_uids = np.where(heldouts.record_uid == UNKNOWN_RECORD, heldouts.uid, heldouts.record_uid)
    found = _search(context, searched, np.concatenate([named_uids, other_keys, own_uids]))
    by_row = np.empty(0, np.int64)
    if unchanged:
        lost = np.union1d(np.setdiff1d(named_uids, found.uids), heldouts.uid[~np.isin(heldouts.record_uid, found.uids)])
        by_row = np.setdiff1d(unchanged._replace(edited=set()).records_of(lost), [-1])
    recalled = [found.dropped, by_row]
    if takedown.named:
        digests = [found.digests, *(_digests(block.text, slice(None)) for block in heldouts.blocks if block.count)]
        digests += [_digests(records.blocks[number].text, rows) for number, rows, _ in records.by_block(by_row)]
        wanted, seen = np.concatenate(digests), np.empty(0, np.int64)
        for _ in range(_HOPS):
            if len(wanted := np.setdiff1d(wanted, seen)):
                found, seen = _search(context, searched, wanted), np.append(seen, wanted)
                recalled.append(found.dropped)
                wanted = found.digests
    return np.unique(np.concatenate(recalled))


def _search(context: Context, searched: list[_Searched], keys: np.ndarray) -> _Found:
    batches = batched_by_weight([part.block.count for part in searched], rows_in_memory(context))
    with shared(context.store, np.setdiff1d(keys, [0])) as wanted:  # 0 stands for no group and no digest
        tasks = [(searched[batch], wanted) for batch in batches]
        found = [part for parts in context.run("Searching dropped records", _search_blocks, tasks) for part in parts]
    return _Found(*map(np.concatenate, zip(*found, strict=True)))


def _search_blocks(searched: list[_Searched], wanted: Shared) -> list[_Found]:
    return [_search_block(part, wanted.array) for part in searched]


def _search_block(searched: _Searched, wanted: np.ndarray) -> _Found:
    block, text, uids = searched.block, searched.block.text, searched.uids.values()
    file_rows = [
        span.draw.file_rows(count) if span.draw else first + np.arange(count)
        for span, first, count in zip(block.piece.spans, searched.first_rows, text.info.records, strict=True)
    ]
    columns = [searched.uids.in_format_1(np.concatenate(file_rows)), text.group, block.groups()]
    columns += [getattr(text, f"{kind}_digest")[:, 0] for kind in _COPIED_KINDS]
    by_uid = look_up(wanted, uids)[0]
    rows = np.flatnonzero(np.any([by_uid, *(look_up(wanted, keys.astype(np.int64))[0] for keys in columns)], axis=0))
    return _Found(searched.first_record + rows[text.reason[rows] != Reason.KEPT], uids[by_uid], _digests(text, rows))


def _digests(text: CleanedText, rows: np.ndarray | slice) -> np.ndarray:
    """Return the first halves of the digests by which these rows can have copies. A blank text has none."""
    digests = [text.text_digest[rows, 0][text.text_chars[rows] > 0], text.read_digest[rows, 0]]
    digests.append(text.solution_digest[rows, 0][text.solution_chars[rows] > 0])
    return np.setdiff1d(np.concatenate(digests).view(np.int64), [0])
