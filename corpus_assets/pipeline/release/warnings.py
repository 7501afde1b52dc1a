"""Words what a user should know before training on a release: missed quotas, lost records, new heldouts."""

import json

import numpy as np
import pyarrow.compute as pc

from corpus_assets.heldouts.takedowns import EXCLUDED_TABLE
from corpus_assets.heldouts.warnings import heldout_warnings, quotation_warnings
from corpus_assets.pipeline.build import Build
from corpus_assets.release import layout as release
from corpus_assets.release.layout import Json
from corpus_assets.release.manifest import (
    Counts,
)


def split_plan(build: Build) -> Json:
    """Return each quota with what it got. Frozen heldouts keep the plan that chose them."""
    previous, split = build.continuation.previous, build.recipe.split
    if previous and build.continuation.same_split:
        return dict(json.loads((previous.folder / release.SPLIT_PLAN).read_bytes()))
    quotas = [quota.model_dump(exclude_none=True) for quota in build.selection.info.quotas]
    unit = {} if build.recipe.unit == "tokens" else {"unit": build.recipe.unit}
    return {"seed": split and build.recipe.split_seed, "quotas": quotas} | unit


def warnings_of(build: Build, counts: Counts) -> list[str]:
    found = []
    for source in counts.sources:
        intended = ["over_budget", "joined"] if source.name in build.recipe.repositories else ["over_budget"]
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
    if not build.recipe.pilot:
        found += heldout_warnings(build.continuation, build.tokenized, build.heldouts, build.cleaner.steps_of)
        found += _unmatched_exclusions(build) + quotation_warnings(build.duplicates)
    found += _repository_warnings(build)
    for position, step in enumerate(build.recipe.corpus_steps):
        found += [
            f"corpus_steps: {step.name} passes over source {source}, since {cause}; give it `sources` without that"
            for source, cause in build.step_pass(position).passed_over().items()
        ]
    recipe = build.recipe
    tokens = [source.name for source in recipe.sources if source.pretokenized]
    if 0 < len(tokens) < len(recipe.sources) and (recipe.screen or recipe.dedup.exact or recipe.dedup.near):
        found.append(f"{', '.join(tokens)} came as tokens, which are not screened or compared with text sources")
    return found


def _repository_warnings(build: Build) -> list[str]:
    found, named = [], build.inputs.exclusions.uids
    if count := sum(int(joined.repeats_path.sum()) for joined in build.deduplicated.joined.values()):
        found.append(
            f"repositories: {count:,} files have the path of another in their repository, and all are kept; "
            "if they are revisions, choose one with `where`"
        )
    joined = (rows for block, rows in build.corpus.input_ranges() if block.piece.source.repositories)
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
    matched = [table["entry"] for table in build.duplicates.tables(EXCLUDED_TABLE)]
    entries = build.inputs.exclusions.entries
    unmatched = entries.filter(pc.invert(pc.is_in(entries, matched[0].combine_chunks()))) if matched else entries
    if not len(unmatched):
        return []
    shown = ", ".join(unmatched[:5].to_pylist())
    if len(unmatched) > 5:
        shown += f" and {len(unmatched) - 5:,} more"
    return [f"`exclude` names what no document has: {shown}; `corpus explain --group` finds a group's name"]
