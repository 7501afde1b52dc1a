"""Tells the user what `append` does with an output's train files, and which keys make it write old ones again."""

import numpy as np

from corpus_assets.heldouts.released_uids import released_uids
from corpus_assets.kernels.keys import positions_in
from corpus_assets.outputs.parts import Part
from corpus_assets.outputs.protocol import Output
from corpus_assets.pipeline.build import Build
from corpus_assets.recipe.model import Recipe
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.stages.clean.reasons import Reason


def announce_appending(build: Build, output: Output, parts: list[Part], obstacle: str | None) -> None:
    """Count the output's train files by their fate. `obstacle` says why none can be kept, if that is so."""
    previous, observer = build.continuation.previous, build.context.observer
    if not (previous and (train := [part for part in parts if part.split == "train"])):
        return
    heading = f"append, for {output.format} in {train[0].file.rpartition('/')[0]}/"
    if obstacle:
        observer.inform(f"{heading}: all files are written anew, since {obstacle}")
        return
    entry = next(entry for entry in previous.manifest.outputs if entry.path == output.folder)
    before, kept = {part.file for part in entry.parts_in("train")}, sum(part.unchanged for part in train)
    if kept:
        continued = sum(part.file in before for part in train)
        fates = f"{kept:,} unchanged, {continued - kept:,} rewritten, {len(before) - continued:,} dropped"
        observer.inform(f"{heading}: {fates} and {len(train) - continued:,} new, against release {previous.id}")
    else:
        observer.inform(f"{heading}: all files are written anew, since each of release {previous.id} loses documents")
    if kept < len(before):
        _name_causes(build, previous)


def _name_causes(build: Build, previous: ReleaseFolder) -> None:
    recipe, observer, before = build.recipe, build.context.observer, previous.manifest.settings
    now = recipe.settings()
    edited = [key for key in before | now if key != "outputs" and before.get(key) != now.get(key)]
    if edited:
        observer.inform(f"Old documents may have changed or gone by the edit of {', '.join(edited)}")
    if keys := _unsettling_keys(recipe):
        observer.warn(f"append keeps fewer shards under {', '.join(keys)}, by which new inputs change old documents")
    if not (recipe.dedup.keep_released or "dedup" in edited) and (displaced := _displaced(build, previous)):
        observer.warn(
            f"new duplicates take the place of old documents ({displaced:,}), so append writes their shards again; "
            "set dedup.keep_released to keep the old ones"
        )


def _unsettling_keys(recipe: Recipe) -> list[str]:
    """List the keys in use under which a document's text or copies depend on the other documents."""
    is_used = {
        "budget": recipe.budget,
        "phases": not all(phase.takes_all for phase in recipe.phases),
        "a fractional repeat": any(
            not isinstance(source.repeat, str) and source.repeat % 1 for source in recipe.sources
        ),
        "corpus_steps": recipe.corpus_steps,
        **{f"dedup.{step.name}": True for step in recipe.dedup.cuts},
    }
    return [key for key, used in is_used.items() if used]


def _displaced(build: Build, previous: ReleaseFolder) -> int:
    """Count the previous release's documents that are now removed as duplicates of documents that it lacks."""
    duplicates, released = build.duplicates, released_uids(previous, "append")
    is_copy = np.isin(duplicates.reason[duplicates.removed], [Reason.EXACT_DUPLICATE, Reason.NEAR_DUPLICATE])
    was_kept, twin_was_kept = (
        positions_in(released, duplicates.uid[documents[is_copy]]) >= 0
        for documents in (duplicates.removed, duplicates.twin)
    )
    return int(np.count_nonzero(was_kept & ~twin_was_kept))
