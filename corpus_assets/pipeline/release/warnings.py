"""Words what a user should know before training on a release: missed quotas, lost records, new heldouts."""

import json
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from corpus_assets.heldouts.takedowns import EXCLUDED_TABLE
from corpus_assets.heldouts.warnings import heldout_warnings, takedown_warnings
from corpus_assets.pipeline.build import Build
from corpus_assets.recipe.mix import SOURCE
from corpus_assets.recipe.where.conditions import compared_texts
from corpus_assets.release import layout as release
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import Json
from corpus_assets.release.manifest import (
    Counts,
)
from corpus_assets.settings import suggestion
from corpus_assets.stages.clean.source_warnings import SourceWarning, merged

_NOT_LOST = ("over_budget", "joined", "skipped")
_SHARE_TOLERANCE = 0.01


def split_plan(build: Build) -> Json:
    """Return each quota with what it got. Frozen heldouts keep the plan that chose them."""
    previous, split = build.continuation.previous, build.recipe.split
    if previous and build.continuation.same_split:
        return dict(json.loads((previous.folder / release.SPLIT_PLAN).read_bytes()))
    quotas = [quota.model_dump(exclude_none=True) for quota in build.selection.info.quotas]
    unit = {} if build.recipe.unit == "tokens" else {"unit": build.recipe.unit}
    return {"seed": split and build.recipe.split_seed, "quotas": quotas} | unit


def _losses(counts: Counts) -> Iterator[SourceWarning]:
    """Warn of each source that lost most of its records. Those that are no documents, like requests, do not count."""
    for source in counts.sources:
        lost = {reason: count for reason, count in source.removed.items() if reason not in _NOT_LOST}
        records = source.records - source.removed.get("skipped", 0)
        if 2 * sum(lost.values()) > records:
            causes = ", ".join(f"{count:,} {reason}" for reason, count in lost.items())
            text = f"source {source.name} lost most of its {records:,} records: {causes}"
            yield SourceWarning("lost", source.name, text)


def _shortfalls(plan: Json) -> Iterator[SourceWarning]:
    unit = plan.get("unit", "tokens")
    for row in plan["quotas"]:
        if shortfall := row.get("shortfall"):
            text = f"{row['split']} has {row['tokens']:,} of the {row['quota']:,} {unit} wanted from {row['source']}"
            yield SourceWarning(shortfall, row["source"], f"{text}: {shortfall}")


def _passed_over(build: Build) -> Iterator[SourceWarning]:
    for position, step in enumerate(build.recipe.corpus_steps):
        for source, cause in build.step_pass(position).passed_over().items():
            text = f"corpus_steps: {step.name} passes over source {source}, since {cause}"
            yield SourceWarning(f"{position} {cause}", source, f"{text}; give it `sources` without that")


def _corpus_step_warnings(build: Build) -> Iterator[str]:
    """Yield the steps' own warnings, and warn of SQL that names a value, such as a topic, that a step never gives."""
    recipe = build.recipe
    statements = [mix.where for mix in recipe.mixes.values() if mix.where] + [*recipe.repeat_expressions.values()]
    for position, step in enumerate(recipe.corpus_steps):
        info = build.step_pass(position).outcome.info
        yield from (f"corpus_steps: {step.name}: {warning}" for warning in info.warnings)
        for column in info.columns if info.summary else ():
            known = [str(row[column]) for row in info.summary]
            for text in dict.fromkeys(text for sql in statements for text in compared_texts(sql, column)):
                if text not in known:
                    yield f"no document has the {column} {text!r} that SQL names; {suggestion(text, known, 'values')}"


def _missed_shares(build: Build) -> Iterator[str]:
    """Warn of the share that each phase misses most, and of a share of 0 that leaves nothing out, as a typo would."""
    for mix, phase in zip(build.recipe.mixes.values(), build.selection.info.mix, strict=False):
        total = phase.tokens
        worst = max(phase.strata, key=lambda stratum: abs(stratum.tokens / total - (stratum.share or 0)))
        if abs(worst.tokens / total - (worst.share or 0)) > _SHARE_TOLERANCE and not mix.takes_all:
            yield (
                f"{mix.key}: {mix.by} {' / '.join(worst.name)} has {worst.tokens / total:.1%} where "
                f"{worst.share:.1%} is wanted, since a stratum ran out or has too few documents to meet its share"
            )
        known = {value for stratum in phase.strata for value in stratum.name}
        for division in mix.divisions():
            for name in division.given_shares:
                if name not in known and division.by != SOURCE:
                    yield f"{mix.key}: shares names {name!r}, and no document that it admits has that {division.by}"


def _lost_masks(build: Build) -> Iterator[str]:
    recipe = build.recipe
    if build.tokenized.masked:
        for format in dict.fromkeys(output.format for output in recipe.token_outputs if not output.holds_masks):
            yield (
                f"outputs: {format} holds no loss masks, so a trainer that reads it learns every turn of the chats; "
                "use parquet or megatron"
            )
    for source in recipe.sources:
        if source.release and ReleaseFolder.open(recipe.resolve(str(source.release))).manifest.loss_tokens:
            yield (
                f"source {source.name} gives a release's tokens without their loss masks, so all are trained on; "
                "read the chats from their own files"
            )


def _damage_warnings(build: Build) -> Iterator[str]:
    for source in build.inputs.sources:
        if causes := build.raw.damaged.of(source):
            first = min(causes)
            yield (
                f"source {source.settings.name}: {len(causes):,} of {source.file_count:,} files are damaged or "
                f"missing, and gave no record; manifest.json lists them. The first is {first}: {causes[first]}"
            )


def warnings_of(build: Build, counts: Counts) -> list[str]:
    found = merged(_losses(counts)) + [*_damage_warnings(build), *_lost_masks(build), *_missed_shares(build)]
    if not build.recipe.pilot:  # whose quotas are too small for whole families
        found += merged(_shortfalls(split_plan(build)))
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
        found += _unmatched_exclusions(build) + takedown_warnings(build.edited)
    for classifier in build.inputs.classifiers:
        found += build.classifiers.warnings(classifier, build.cleaner.signer.screen)
    found += _repository_warnings(build) + merged(_passed_over(build)) + [*_corpus_step_warnings(build)]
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
    advice = "`corpus explain --group` finds a group's name"
    if any(map(build.raw.damaged.of, build.inputs.sources)):
        advice = (
            "if it is in a damaged or missing file, its text is unknown and its copies are still in this release; "
            "restore the file and build again, or exclude the copies too"
        )
    return [f"`exclude` names what no document has: {shown}; {advice}"]
