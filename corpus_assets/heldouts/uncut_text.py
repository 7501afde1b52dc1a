"""Loads the text that frozen heldouts had before line or substring dedup, which is what their near copies resemble."""

from pathlib import Path

from corpus_assets.kernels.ragged import Ragged
from corpus_assets.release.tables import read_batches, to_numpy
from corpus_assets.runtime.store import Column
from corpus_assets.stages.clean.cleaned_text import CleanedInfo, CleanedText


class UncutText(CleanedText):
    """Its rows are no documents: they have a text and the uid of a frozen row, and no keys."""

    uid = Column()


def load_uncut(entry: UncutText, table: Path) -> None:
    count = 0
    with entry.create() as draft:
        for batch in read_batches(table):
            draft.append_rows(Ragged.from_strings(batch["text"].combine_chunks()))
            draft.append(uid=to_numpy(batch["uid"]))
            count += len(batch)
        draft.info = CleanedInfo(count=count)
