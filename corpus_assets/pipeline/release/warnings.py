"""What a user should know about a release before training on it: missed quotas, lost records, new heldouts."""

import json

import numpy as np
import pyarrow.compute as pc

from corpus_assets.heldouts.changes import (
    contaminated_heldouts,
    excluded_heldouts,
    relatives_trained_on,
)
from corpus_assets.heldouts.uncut_table import lost_uncut_texts
from corpus_assets.pipeline.build import Build
from corpus_assets.release import layout as release
from corpus_assets.release.layout import Json
from corpus_assets.release.manifest import (
    Counts,
)
from corpus_assets.stages.dedup.duplicates import EXCLUDED
from corpus_assets.stages.repositories.joined_text import repeated_paths


def split_plan(build: Build) -> Json:
    """Quotas against results. Frozen heldouts keep the plan that chose them."""
    previous, split = build.continuation.previous, build.recipe.split
    if previous and build.continuation.same_split:
        return dict(json.loads((previous.folder / release.SPLIT_PLAN).read_bytes()))
    quotas = [quota.model_dump(exclude_none=True) for quota in build.selection.info.quotas]
    unit = {} if build.recipe.unit == "tokens" else {"unit": build.recipe.unit}
    return {"seed": split and build.recipe.split_seed, "quotas": quotas} | unit


def warnings_of(build: Build, counts: Counts) -> list[str]:
    found = []
    for source in counts.sources:
        intended = ["over_budget", *["joined"] * (source.name in build.recipe.repositories)]
        lost = {reason: count for reason, count in source.removed.items() if reason not in intended}
        if 2 * sum(lost.values()) > source.records:
            causes = ", ".join(f"{count:,} {reason}" for reason, count in lost.items())
            found.append(f"source {source.name} lost most of its {source.records:,} records: {causes}")
    plan = split_plan(build)
    unit = plan.get("unit", "tokens")
    found += [
        f"{row['split']} has {row['tokens']:,} of the {row['quota']:,} {unit} wanted from {row['source']}: "
        f"{row['shortfall']}"
        for row in plan["quotas"]
        if "shortfall" in row and not build.recipe.pilot  # whose quotas are too small for whole families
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
    found += [] if build.recipe.pilot else _heldout_warnings(build) + _unmatched_exclusions(build)
    found += _repository_warnings(build)
    recipe = build.recipe
    tokens = [source.name for source in recipe.sources if source.pretokenized]
    if 0 < len(tokens) < len(recipe.sources) and (recipe.screen or recipe.dedup.exact or recipe.dedup.near):
        found.append(f"{', '.join(tokens)} came as tokens, which are not screened or compared with text sources")
    return found


def _heldout_warnings(build: Build) -> list[str]:
    previous, data, found = build.continuation.previous, build.tokenized, []
    if not (previous and build.continuation.heldouts):
        return []
    if count := contaminated_heldouts(data):
        found.append(f"a screen matches {count:,} of the frozen heldouts, which stay; `exclude` can remove them")
    if count := excluded_heldouts(data):
        found.append(
            f"`exclude` removes {count:,} of the heldouts, so losses differ from those on release {previous.id}"
        )
    if count := relatives_trained_on(data, previous.folder):
        found.append(
            f"release {previous.id} had {count:,} relatives of its heldouts in train, which are now removed; "
            "a model that was trained on it scores too well on them"
        )
    if data.corpus.near and (count := lost_uncut_texts(data)):
        found.append(
            f"{count:,} heldouts were cut by line or substring dedup, and neither release {previous.id} nor the inputs "
            f"have their uncut text, so a near copy of it can reach train; list the release's {release.HELDOUTS} "
            "under `screen` to prevent that"
        )
    if build.continuation.encodes_heldouts_anew and data.tokenizer and previous.manifest.tokenizer:
        found.append("the same heldouts are encoded anew with the new tokenizer, so compare models by bits per byte")
    return found


def _repository_warnings(build: Build) -> list[str]:
    found, named = [], build.inputs.exclusions.uids
    if count := repeated_paths(build.texts):
        found.append(
            f"repositories: {count:,} files have the path of another in their repository, and all are kept; "
            "if they are revisions, choose one with `where`"
        )
    joined = (rows for block, rows in build.corpus.ranges() if block.piece and block.piece.source.repositories)
    if (
        len(named)
        and not build.continuation.previous
        and any(np.isin(build.duplicates.uid[rows], named).any() for rows in joined)
    ):
        found.append(
            "`exclude` names files of repositories by uid, and no earlier release says what they were joined with, "
            "so only those files are removed; name a repository under exclude.groups to remove all of it"
        )
    return found


def _unmatched_exclusions(build: Build) -> list[str]:
    matched = [table["entry"] for table in build.duplicates.tables(EXCLUDED)]
    entries = build.inputs.exclusions.entries
    unmatched = entries.filter(pc.invert(pc.is_in(entries, matched[0].combine_chunks()))) if matched else entries
    if not len(unmatched):
        return []
    shown = ", ".join(unmatched[:5].to_pylist()) + f" and {len(unmatched) - 5:,} more" * (len(unmatched) > 5)
    return [f"`exclude` names what no document has: {shown}; `corpus explain --group` finds a group's name"]
