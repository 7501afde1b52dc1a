"""Words what a refresh must tell its user about the frozen heldouts."""

from corpus_assets.heldouts.changes import contaminated_heldouts, excluded_heldouts, relatives_trained_on
from corpus_assets.heldouts.continuity import Continuation
from corpus_assets.heldouts.frozen_heldouts import FrozenHeldouts
from corpus_assets.heldouts.uncut_table import lost_uncut_texts
from corpus_assets.release import layout as release
from corpus_assets.stages.tokenize.tokenized_corpus import Tokenized


def heldout_warnings(continuation: Continuation, data: Tokenized, heldouts: FrozenHeldouts) -> list[str]:
    """Return a warning for each way in which the heldouts no longer measure what they did."""
    previous, found = continuation.previous, []
    if not (previous and continuation.heldouts):
        return []
    if count := contaminated_heldouts(data, heldouts):
        found.append(f"a screen matches {count:,} of the frozen heldouts, which stay; `exclude` can remove them")
    if count := excluded_heldouts(data, heldouts):
        found.append(
            f"`exclude` removes {count:,} of the heldouts, so losses differ from those on release {previous.id}"
        )
    if count := relatives_trained_on(data, previous.folder):
        found.append(
            f"release {previous.id} had {count:,} relatives of its heldouts in train, which are now removed; "
            "a model that was trained on it scores too well on them"
        )
    if data.corpus.near and (count := lost_uncut_texts(data, heldouts)):
        found.append(
            f"{count:,} heldouts were cut by line or substring dedup, and neither release {previous.id} nor the inputs "
            f"have their uncut text, so a near copy of it can reach train; list the release's {release.HELDOUTS} "
            "under `screen` to prevent that"
        )
    if continuation.encodes_heldouts_anew and data.tokenizer and previous.manifest.tokenizer:
        found.append("the same heldouts are encoded anew with the new tokenizer, so compare models by bits per byte")
    return found
