"""Writes the text that heldouts had before corpus steps edited them. A later build finds near copies by it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from corpus_assets.heldouts.frozen_heldouts import FrozenHeldouts
from corpus_assets.heldouts.heldout_table import GROUP_ROWS, heldout_members, taken_down
from corpus_assets.kernels.batches import chunks
from corpus_assets.kernels.lexer import squeeze
from corpus_assets.release import layout as release
from corpus_assets.release.tables import write_table
from corpus_assets.stages.clean.blocks import Block
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.provenance.document_facts import Columns, DocumentFacts
from corpus_assets.stages.tokenize.tokenized_corpus import Tokenized

_BATCH_BYTES = 4_000_000

Share = tuple[Block, np.ndarray, np.ndarray]  # the rows of a block that hold uncut texts, and their heldouts' uids


def write_uncut_heldouts(folder: Path, facts: DocumentFacts, heldouts: FrozenHeldouts) -> None:
    """Write the table, unless no heldout was edited."""
    shares = [share for share in (_carried(facts.data, heldouts) if heldouts.count else _new(facts)) if len(share[1])]
    if shares:
        write_table(folder, release.UNCUT_HELDOUTS, _parts(shares), GROUP_ROWS)


def lost_uncut_texts(data: Tokenized, heldouts: FrozenHeldouts) -> int:
    """Count the heldouts that are known only as a cut left them, so that a near copy of their whole text may pass."""
    frozen, records = _without_uncut_text(data, heldouts)
    return int(np.count_nonzero(_were_cut(data.corpus, frozen[records < 0])))


def _parts(shares: list[Share]) -> Iterator[Columns]:
    for block, rows, uids in shares:
        block.text.read_ahead(rows)
        for batch in chunks(block.text.lengths(rows), _BATCH_BYTES):
            yield {"uid": uids[batch], "text": block.text.take(rows[batch]).strings()}


def _new(facts: DocumentFacts) -> Iterator[Share]:
    for number, documents in heldout_members(facts):
        block, rows = facts.corpus.blocks[number], facts.rows(number, documents)
        wanted = np.isin(facts.selection.reason[documents], [Reason.KEPT, Reason.JOINED])
        wanted &= facts.data.survivors.were_edited(number, rows)
        yield block, rows[wanted], facts.data.duplicates.uid[documents[wanted]]


def _carried(data: Tokenized, heldouts: FrozenHeldouts) -> Iterator[Share]:
    """Yield the unedited texts of the frozen heldouts that stay.

    They come from the previous release's table or, where that lacks one, from the heldout's input record.
    """
    corpus, uids = data.corpus, data.duplicates.uid
    if heldouts.uncut:
        rows = np.flatnonzero(np.isin(heldouts.uncut_uids, uids[_staying(data, heldouts)]))
        yield heldouts.uncut, rows, heldouts.uncut_uids[rows]
    frozen, records = _without_uncut_text(data, heldouts)
    found = records >= 0
    records = np.sort(records[found][_were_cut(corpus, frozen[found])])
    yield from ((corpus.blocks[number], rows, uids[records[place]]) for number, rows, place in corpus.by_block(records))


def _staying(data: Tokenized, heldouts: FrozenHeldouts) -> np.ndarray:
    """Return the frozen rows that keep their content: heldouts, and the files that are joined to them."""
    had_content = heldouts.former_reason == Reason.KEPT
    return np.flatnonzero(had_content & ~taken_down(data.duplicates.reason[: heldouts.count]))


def _without_uncut_text(data: Tokenized, heldouts: FrozenHeldouts) -> tuple[np.ndarray, np.ndarray]:
    """Return the frozen rows with no uncut text stored, and each one's record if that still has the text, or -1."""
    corpus, frozen = data.corpus, _staying(data, heldouts)
    frozen = frozen[~np.isin(data.duplicates.uid[frozen], heldouts.uncut_uids)]
    records = data.duplicates.record[frozen]
    digests = np.empty(len(frozen), np.uint64)
    for number, rows, place in corpus.by_block(frozen):
        digests[place] = corpus.blocks[number].text.text_digest[rows, 0]
    order = np.argsort(records)[np.count_nonzero(records < 0) :]
    for number, rows, place in corpus.by_block(records[order]):
        text = corpus.blocks[number].text
        # Other steps may clean the record otherwise now, or remove it and its text.
        differs = (text.text_digest[rows, 0] != digests[order[place]]) | (text.lengths(rows) == 0)
        records[order[place][differs]] = -1
    return frozen, records


def _were_cut(corpus: Corpus, frozen: np.ndarray) -> np.ndarray:
    """Tell which of the sorted frozen rows have less text than when their keys were taken. This reads the text."""
    shorter = np.zeros(len(frozen), bool)
    for number, rows, place in corpus.by_block(frozen):
        text = corpus.blocks[number].text
        for batch in () if corpus.blocks[number].pretokenized else chunks(text.lengths(rows), _BATCH_BYTES):
            shorter[place][batch] = squeeze(text.take(rows[batch]))[1] < text.text_chars[rows[batch]]
    return shorter
