"""Loads the previous release's table of heldouts into the work folder."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.release.tables import LOSS_SPANS, to_numpy
from corpus_assets.release.upgrade import read_heldouts
from corpus_assets.runtime.store import Column
from corpus_assets.stages.clean.cleaned_text import GROUP_NAMES, KEY_KINDS, CleanedInfo, CleanedText
from corpus_assets.stages.clean.loss_spans import store_spans
from corpus_assets.stages.clean.reasons import Reason, built_in_reason_names
from corpus_assets.tokenizer.repository_format import RepositoryFormat

DOCUMENTS = "documents"  # the table of each row's text as it was released, if any is a joined repository
_COPIED = ["uid", "family", "split", "length", "small", "similarity", "kept_uid", "group_key", "record_uid"]
_COPIED += ["truncated", "bytes"]
_COPIED += [f"{kind}_{part}" for kind in KEY_KINDS for part in ("digest", "chars")]


class FrozenText(CleanedText):
    """Holds the members of the heldouts' families, each with what it had in the previous release.

    Each file of a joined repository is KEPT here and has its own text, so that its relatives can be found.
    """

    uid, family, split, length, small = Column(), Column(), Column(), Column(), Column()
    source = Column()  # its code in this build
    former_reason, kept_uid, similarity = Column(), Column(), Column()
    truncated, bytes = Column(), Column()
    group_key = Column()  # as in its provenance, which for a scoped or format 1 group is not the shared key
    record_uid = Column()  # the uid that its record gets now, which is its own unless it comes from format 1
    stored_row = Column()  # in the previous release's table
    # Whether it is a file of a joined document, and whether that document is another row: the one of `kept_uid`.
    in_repository, joined = Column(np.zeros((), bool)), Column(np.zeros((), bool))


def load_frozen(
    entry: FrozenText,
    heldouts: Path,
    pretokenized: bool,
    source_names: list[str],
    repositories: dict[str, RepositoryFormat],
) -> None:
    """Write the rows of one kind, text or tokens, to `entry`. Removed members of the families come with keys only.

    `repositories` has the sources whose heldouts were joined.
    """
    reasons = pa.array(built_in_reason_names())
    count = seen = 0
    with entry.create() as draft:
        for batch in read_heldouts(heldouts):
            wanted = to_numpy(pc.is_valid(batch["token_ids"])) == pretokenized
            table = batch.filter(wanted)
            if len(table):
                # Any other name is a corpus step's. The recipe may no longer have that step, but its member stays out.
                codes = pc.index_in(table["reason"].fill_null("kept"), reasons).fill_null(Reason.HELDOUT_RELATIVE)
                former = to_numpy(codes).astype(np.uint8)
                payload = _payload(table, pretokenized)
                if repositories and not pretokenized:
                    of_source = to_numpy(pc.is_in(table["source"], pa.array(repositories)))
                    joined, leads = of_source & (former == Reason.JOINED), of_source & (former == Reason.KEPT)
                    draft.append(in_repository=joined | leads, joined=joined)
                    draft.append_table(DOCUMENTS, pa.table({"text": payload.emptied(joined).strings()}))
                    payload, former[joined] = _file_texts(table, leads, repositories), Reason.KEPT
                draft.append_rows(payload)
                if LOSS_SPANS.name in table.column_names:
                    store_spans(draft, _ragged(table[LOSS_SPANS.name]))
                draft.append(
                    **{name: to_numpy(table[name]) for name in _COPIED},
                    group=to_numpy(table["shared_group_key"]),
                    source=to_numpy(pc.index_in(table["source"], pa.array(source_names))).astype(np.int16),
                    reason=np.where(former == Reason.KEPT, Reason.KEPT, Reason.FORMER_MEMBER).astype(np.uint8),
                    former_reason=former,
                    stored_row=seen + np.flatnonzero(wanted),
                )
                draft.append_table(
                    GROUP_NAMES, pa.table({"key": table["group_key"], "name": table["group"].cast(pa.large_string())})
                )
            count, seen = count + len(table), seen + len(batch)
        draft.info = CleanedInfo(count=count)


def _file_texts(table: pa.Table, leads: np.ndarray, repositories: dict[str, RepositoryFormat]) -> Ragged:
    """Return each row's own file. A row that `leads` marks holds a whole document, of which that is the first."""
    rows = zip(leads, table["source"].to_pylist(), table["text"].to_pylist(), strict=True)
    return Ragged.from_texts([repositories[source].first_file(text) if whole else text for whole, source, text in rows])


def _payload(table: pa.Table, pretokenized: bool) -> Ragged:
    return _ragged(table["token_ids"]) if pretokenized else Ragged.from_strings(table["text"].combine_chunks())


def _ragged(column: pa.ChunkedArray) -> Ragged:
    """Convert a column of lists of numbers. A null becomes an empty row."""
    lists = column.combine_chunks()
    return Ragged(lists.flatten().to_numpy(), offsets_from(lists.value_lengths().fill_null(0).to_numpy()))
