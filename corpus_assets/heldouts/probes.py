"""Finds the near copies of given documents. A frozen heldout takes part both as it was released and uncut."""

import numpy as np

from corpus_assets.heldouts.frozen_heldouts import FrozenHeldouts
from corpus_assets.kernels.keys import positions_in
from corpus_assets.recipe.sections import Near
from corpus_assets.stages.clean.corpus import Corpus, NumberedBlocks
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.near import NearResult, find_near


def near_copies(
    context: Context, corpus: Corpus, heldouts: FrozenHeldouts, near: Near, roles: np.ndarray
) -> NearResult:
    """Find near copies of the documents whose role is FIXED, among those whose role is PROBE.

    A heldout is searched both as released and as it was before any edit, so it may be listed twice.
    """
    if heldouts.uncut is None:
        return find_near(context, corpus, near, roles, np.zeros(corpus.count, bool))
    owners = positions_in(heldouts.uid, heldouts.uncut_uids)
    searched = NumberedBlocks([*corpus.blocks, heldouts.uncut])
    result = find_near(context, searched, near, np.append(roles, roles[owners]), np.zeros(searched.count, bool))
    for rows in (result.documents, result.twins):
        uncut = rows >= corpus.count
        rows[uncut] = owners[rows[uncut] - corpus.count]
    return result
