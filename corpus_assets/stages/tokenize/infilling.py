"""Cuts documents into prefix, middle and suffix, and orders those for fill-in-the-middle training."""

import numpy as np
import pyarrow.compute as pc

from corpus_assets.kernels.hashes import digests, scramble
from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.runtime.fingerprint import stable_number
from corpus_assets.steps.encoding.fim import Fim
from corpus_assets.tokenizer.marked_encoder import AFTER_NOTHING, AFTER_SPACE, AFTER_TEXT, NO_MARKER, Stretches

_PREFIX, _MIDDLE, _SUFFIX, _NOTHING = range(4)
# For a plain document, PSM and SPM: the part that each stretch holds, and the part whose marker comes before it.
# SPM is the form of Bavarian et al. (2022), which PSM gives too when the prefix is empty.
_PARTS = np.array(
    [[_PREFIX, *[_NOTHING] * 3], [_PREFIX, _SUFFIX, _MIDDLE, _NOTHING], [_NOTHING, _SUFFIX, _PREFIX, _MIDDLE]]
)
_MARKERS = np.array([[_NOTHING] * 4, [_PREFIX, _SUFFIX, _MIDDLE, _NOTHING], [_PREFIX, _SUFFIX, _MIDDLE, _NOTHING]])
_STRETCHES = np.array([1, 3, 4])


def rearranged(texts: Ragged, settings: Fim, ids: list[int], seed: int) -> Stretches:
    """Cut a share of the texts at two random places, and reorder their parts for fill-in-the-middle training.

    `ids` are the markers of the prefix, middle and suffix. Each choice depends on the text and the seed alone.
    """
    keys, lengths, starts = digests(texts)[:, 0], texts.lengths, texts.offsets[:-1]

    def draw(purpose: str) -> np.ndarray:
        return (scramble(keys, stable_number(seed, "fim", purpose)) >> np.uint64(11)) / 2**53

    form = np.where((draw("rate") < settings.rate) & (lengths > 0), 1 + (draw("spm") < settings.spm_rate), 0)
    cuts = np.stack([starts + (draw(cut) * (lengths + 1)).astype(np.int64) for cut in ("one", "other")], axis=1)
    cuts = np.where(form[:, None] > 0, np.sort(cuts, axis=1), texts.offsets[1:, None])
    inner = cuts < len(texts.values)
    cuts[inner] = _character_starts(texts.values, cuts[inner])
    bounds = np.column_stack([starts, cuts, texts.offsets[1:], texts.offsets[1:]])
    rows, places = np.nonzero(np.arange(4) < _STRETCHES[form, None])
    parts = _PARTS[form[rows], places]
    stretches = Ragged.from_ranges(texts.values, bounds[rows, parts], bounds[rows, parts + 1] - bounds[rows, parts])
    markers = np.array([*ids, NO_MARKER])[_MARKERS[form[rows], places]]
    seams = _seams(texts.values, bounds[rows, parts], starts[rows])
    return Stretches(stretches, markers, offsets_from(_STRETCHES[form]), seams)


def _character_starts(text: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Move each place in the UTF-8 bytes back to the first byte of its character."""
    for _ in range(3):
        places = places - (text[places] & 0xC0 == 0x80)
    return places


def _seams(text: np.ndarray, starts: np.ndarray, document_starts: np.ndarray) -> np.ndarray:
    """Classify what precedes each of `starts` in its document: nothing, whitespace or other text."""
    seams, inner = np.full(len(starts), AFTER_NOTHING), starts > document_starts
    before = _character_starts(text, starts[inner] - 1)
    is_space = pc.utf8_is_space(Ragged.from_ranges(text, before, starts[inner] - before).strings())
    seams[inner] = np.where(is_space.to_numpy(zero_copy_only=False), AFTER_SPACE, AFTER_TEXT)
    return seams
