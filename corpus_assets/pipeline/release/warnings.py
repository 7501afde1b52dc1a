"""What a user should know about a release before training on it: missed quotas, lost records, new heldouts."""

import json

from corpus_assets.pipeline.build import Build
from corpus_assets.release import layout as release
from corpus_assets.release.layout import Json
from corpus_assets.release.manifest import (
    Counts,
)


def split_plan(build: Build) -> Json:
    """Quotas against results. Frozen heldouts keep the plan that chose them."""
    previous, split = build.continuation.previous, build.recipe.split
    if previous and build.continuation.same_split:
        return dict(json.loads((previous.folder / release.SPLIT_PLAN).read_bytes()))
    quotas = [quota.model_dump(exclude_none=True) for quota in build.selection.info.quotas]
    return {"seed": split and build.recipe.split_seed, "quotas": quotas}


def warnings_of(build: Build, counts: Counts) -> list[str]:
    found = []
    for source in counts.sources:
        lost = {reason: count for reason, count in source.removed.items() if reason != "over_budget"}
        if 2 * sum(lost.values()) > source.records:
            causes = ", ".join(f"{count:,} {reason}" for reason, count in lost.items())
            found.append(f"source {source.name} lost most of its {source.records:,} records: {causes}")
    found += [
        f"{row['split']} has {row['tokens']:,} of the {row['quota']:,} tokens wanted from {row['source']}: "
        f"{row['shortfall']}"
        for row in split_plan(build)["quotas"]
        if "shortfall" in row
    ]
    if build.continuation.previous and not build.continuation.same_split and len(counts.splits) > 1:
        found.append("the corpus was re-split, so models trained on earlier releases may have seen the new heldouts")
    if (
        build.continuation.previous
        and not build.recipe.split
        and len(build.continuation.previous.manifest.counts.splits) > 1
    ):
        found.append(
            f"the recipe has no split, so the heldouts of release {build.continuation.previous.id} are now in train"
        )
    recipe = build.recipe
    tokens = [source.name for source in recipe.sources if source.pretokenized]
    if 0 < len(tokens) < len(recipe.sources) and (recipe.screen or recipe.dedup.exact or recipe.dedup.near):
        found.append(f"{', '.join(tokens)} came as tokens, which are not screened or compared with text sources")
    return found
