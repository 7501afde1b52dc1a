"""What the store holds of a block once repeated lines or substrings are cut from its documents."""

import numpy as np

from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Entry
from corpus_assets.stages.clean.cleaned_text import CleanedText
from corpus_assets.stages.clean.reasons import Reason


class CutInfo(Info):
    line_bytes: int = 0
    substring_bytes: int = 0


class CutText(Entry[CutInfo]):
    kind = "cut"
    version = 2
    compressed = True
    reason = Column()  # per document: KEPT, unless it survived dedup and a cut then removed it


FinalText = CleanedText | CutText


def cut_reasons(text: FinalText) -> np.ndarray:
    """For each document of a block, the cut that removed each, or KEPT."""
    return text.reason if isinstance(text, CutText) else np.full(text.info.count, Reason.KEPT, np.uint8)


def bytes_cut(texts: list[FinalText]) -> CutInfo:
    infos = [text.info for text in texts if isinstance(text, CutText)]
    return CutInfo(
        line_bytes=sum(info.line_bytes for info in infos), substring_bytes=sum(info.substring_bytes for info in infos)
    )
