"""Loads the text that frozen heldouts had before corpus steps edited it, which is what their near copies resemble."""

from pathlib import Path

from corpus_assets.kernels.ragged import Ragged
from corpus_assets.release.tables import read_batches, to_numpy
from corpus_assets.runtime.store import Column
from corpus_assets.stages.clean.cleaned_text import CleanedInfo, CleanedText


class UncutText(CleanedText):
    """Holds the unedited text of each edited heldout, with its uid and none of the other columns."""

    uid = Column()


def load_uncut(entry: UncutText, table: Path) -> None:
    """Write a release's table of uncut heldouts to `entry`."""
    count = 0
    with entry.create() as draft:
        for batch in read_batches(table):
            draft.append_rows(Ragged.from_strings(batch["text"].combine_chunks()))
            draft.append(uid=to_numpy(batch["uid"]))
            count += len(batch)
        draft.info = CleanedInfo(count=count)
