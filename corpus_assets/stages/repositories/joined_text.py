"""What the store holds of a block once its files are joined by repository."""

import numpy as np

from corpus_assets.runtime.store import Column
from corpus_assets.stages.dedup.cut_text import CutText, FinalText

NO_LEADER = -1


class JoinedText(CutText):
    """A joined document's text is in the row of its first file, which leads it. The other files' rows are empty."""

    leader = Column(np.array(NO_LEADER, np.int32))  # per file that is JOINED here, the document that holds it
    repeats_path = Column(np.zeros((), bool))  # per file: whether an earlier one of its repository has its path
    source = Column()  # of frozen heldouts only


def repeated_paths(texts: list[FinalText]) -> int:
    return sum(int(text.repeats_path.sum()) for text in texts if isinstance(text, JoinedText))
