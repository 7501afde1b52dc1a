"""Keeps the spans of a chat's text that are trained on, from reading through the steps into the work folder.

A document's spans are a row of byte offsets: start, stop, start, stop. A stop past the text takes in the document's
end token. A document with an empty row has no mask, and all of it is trained on.
"""

import difflib
import itertools
import os
import re
from collections.abc import Callable, Sequence

import numpy as np

from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.runtime.store import Draft, Entry
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.clean.steps import Batch

_BOUNDS, _COUNTS = "loss_bounds", "loss_bound_counts"
_WORD = re.compile(rb"[\w\x80-\xff]+|.", re.DOTALL)
_BLURRED = "a step changed the text where a turn of the assistant begins or ends"

_Split = Callable[[bytes], list[bytes]]


def store_spans(draft: Draft, spans: Ragged) -> None:
    columns: dict[str, np.ndarray] = {_BOUNDS: spans.values.astype(np.int64), _COUNTS: spans.lengths.astype(np.int32)}
    draft.append(**columns)


def has_spans(text: Entry) -> bool:
    """Tell whether any document of a cleaned piece, or of the frozen heldouts, has a mask."""
    return text.has(_BOUNDS) and len(text.mapped(_BOUNDS)) > 0


def stored_spans(text: Entry) -> Ragged | None:
    """Return the spans of each of the entry's documents, or None if none has any."""
    return Ragged(text.mapped(_BOUNDS), offsets_from(text.mapped(_COUNTS))) if has_spans(text) else None


def follow_edits(spans: Ragged, read: Ragged, batch: Batch, edited: np.ndarray, markers: Sequence[str]) -> Ragged:
    """Move the spans of the texts as `read` to the same places in the batch's texts, which steps have `edited`.

    A chat becomes unreadable if one edit runs across the start or the end of a span.
    """
    splits: list[_Split] = [lambda text: text.splitlines(keepends=True), _WORD.findall]
    if markers:
        choices = b"|".join(re.escape(marker.encode()) for marker in sorted(markers, key=len, reverse=True))
        splits.insert(0, re.compile(b"(" + choices + b")").split)
    bounds, texts = spans.values.copy(), Ragged.from_strings(batch.texts)
    for row in np.flatnonzero(edited & (batch.reasons == Reason.KEPT)).tolist():
        try:
            moved = _moved(spans[row].tolist(), read[row].tobytes(), texts[row].tobytes(), splits, bool(markers))
            bounds[spans.offsets[row] : spans.offsets[row + 1]] = moved
        except _Blurred:
            batch.reasons[row], batch.details[row] = Reason.UNREADABLE, _BLURRED
    return Ragged(bounds, spans.offsets)


class _Blurred(Exception):
    """A place lies inside a word that was rewritten."""


def _moved(places: list[int], old: bytes, new: bytes, splits: list[_Split], paired: bool = False) -> list[int]:
    """Map sorted places in `old` to `new`, by aligning ever smaller units in the parts that differ.

    With `paired`, the first split gives units that correspond one to one, as a chat's markers do.
    """
    head = len(os.path.commonprefix([old, new]))
    tail = min(len(os.path.commonprefix([old[::-1], new[::-1]])), len(old) - head, len(new) - head)
    if not paired and not any(head < place < len(old) - tail for place in places):
        return [place if place <= head and place < len(old) else place + len(new) - len(old) for place in places]
    if not new:
        return [max(place - len(old), 0) for place in places]
    if not splits:
        raise _Blurred
    before, after = splits[0](old), splits[0](new)
    starts, new_starts = (offsets_from(list(map(len, units))).tolist() for units in (before, after))
    if paired and len(before) == len(after):
        edges = list(zip(starts, new_starts, strict=True))
    else:
        operations = difflib.SequenceMatcher(None, before, after).get_opcodes()
        edges = [(0, 0), *((starts[stop], new_starts[new_stop]) for _, _, stop, _, new_stop in operations)]
    moved = []
    for (start, new_start), (stop, new_stop) in itertools.pairwise(edges):
        if inside := [place - start for place in places if start <= place < stop]:
            part = _moved(inside, old[start:stop], new[new_start:new_stop], splits[1:])
            moved += [new_start + place for place in part]
    return moved + [place + len(new) - len(old) for place in places if place >= len(old)]
