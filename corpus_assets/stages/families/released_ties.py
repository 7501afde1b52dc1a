"""Ties the documents that only a cut, join or edit has made copies or near copies, so that they share a family."""

import numpy as np

from corpus_assets.kernels.keys import first_equal
from corpus_assets.kernels.similarity import FREE
from corpus_assets.stages.clean.signatures import Signer
from corpus_assets.stages.context import Context
from corpus_assets.stages.corpus_steps.released_forms import ReleasedForms
from corpus_assets.stages.corpus_steps.survivors import Survivors
from corpus_assets.stages.dedup.duplicates import LINK_KINDS
from corpus_assets.stages.dedup.joined_clusters import JoinedClusters
from corpus_assets.stages.dedup.near import ABSENT, find_near


def released_ties(context: Context, survivors: Survivors, signer: Signer) -> tuple[np.ndarray, np.ndarray]:
    """Return pairs of records whose released texts are equal or, under `dedup.near`, similar; and each pair's kind."""
    forms, near = ReleasedForms(context, survivors), context.recipe.dedup.near
    same = similar = np.empty((0, 2), np.int32)
    if forms.any_changed:
        (keys, characters), documents = forms.keys(), forms.documents()
        linkable = forms.are_released() & (characters >= context.recipe.families.link_min_chars)
        linkable &= documents >= survivors.corpus.first_record
        rows = np.flatnonzero(linkable)
        first = rows[first_equal(keys[rows])]
        del keys, characters
        same = documents[np.stack([first, rows], axis=1)[first != rows]]
        if near:
            roles = np.where(linkable, np.uint8(FREE), np.uint8(ABSENT))
            roles[rows[first != rows]] = ABSENT
            earlier = JoinedClusters.of(context.store, "released ties")
            similar = documents[find_near(context, forms.signed(signer), near, roles, linkable, earlier=earlier).links]
    kinds = np.array([LINK_KINDS.index("same text"), LINK_KINDS.index("near duplicate")], np.uint8)
    return np.concatenate([same, similar]), np.repeat(kinds, [len(same), len(similar)])
