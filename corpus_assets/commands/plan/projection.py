"""Projects a pilot's yield to the full build, by source and reason, with notes on how far to trust it."""

from collections import Counter
from dataclasses import dataclass

from corpus_assets.recipe.model import Recipe
from corpus_assets.release.manifest import Manifest, PilotEntry
from corpus_assets.stages.clean.source_warnings import SourceWarning, merged

_FEW_RECORDS, _FEW_PLACES = 30, 8


@dataclass(frozen=True)
class SourceYield:
    name: str
    records: int
    removed: dict[str, int]  # by reason
    documents: int
    tokens: int


@dataclass(frozen=True)
class Projection:
    sources: list[SourceYield]
    notes: list[str]


def project(pilot: Manifest, recipe: Recipe) -> Projection:
    """Scale a pilot's counts up to the full build of `recipe`.

    Every record had the same chance of being sampled, so each count is divided by that chance.
    """
    assert pilot.pilot
    share = pilot.pilot.share
    sources = []
    for source in pilot.counts.sources:
        removed = {reason: round(count / share) for reason, count in source.removed.items()}
        documents = round(source.documents / share)
        sources.append(
            SourceYield(
                source.name, documents + sum(removed.values()), removed, documents, round(source.tokens / share)
            )
        )
    notes = _sample_notes(pilot, pilot.pilot, recipe) if share < 1 else []
    return Projection(sources, notes + _limit_notes(sources, recipe))


def _sample_notes(pilot: Manifest, drawn: PilotEntry, recipe: Recipe) -> list[str]:
    notes = []
    if recipe.dedup.exact or recipe.dedup.near or recipe.dedup.cuts:
        notes.append(
            "Duplicates are undercounted, since a copy is seen only if its twin was drawn too. "
            f"The full build will keep fewer documents and {recipe.unit}."
        )
    if recipe.trains_tokenizer:
        notes.append("Tokens are counted with a tokenizer that was trained on the pilot, so they are approximate.")
    by_source = []
    for source in pilot.counts.sources:
        places = drawn.places.get(source.name)
        if source.records < _FEW_RECORDS:
            text = f"Source {source.name} gave only {source.records} records; raise --sample to judge it"
            by_source.append(SourceWarning("few records", source.name, text))
        elif places is not None and places < _FEW_PLACES:
            text = (
                f"Source {source.name} was read in only {places} place{'s' if places > 1 else ''}, "
                "so its figures are rough if its records are sorted or its files differ"
            )
            by_source.append(SourceWarning("few places", source.name, text))
    return notes + [f"{note}." for note in merged(by_source)]


def _limit_notes(sources: list[SourceYield], recipe: Recipe) -> list[str]:
    """Return notes on the two limits that a pilot does not apply: `max_unreadable` and the budget."""
    notes = [
        f"Source {source.name} is likely to stop the build: {source.removed['unreadable'] / source.records:.1%} of its "
        f"sample is unreadable, over its max_unreadable ({settings.max_unreadable:.2%})."
        for source, settings in zip(sources, recipe.sources, strict=True)
        if source.removed.get("unreadable", 0) > settings.max_unreadable * source.records
    ]
    if recipe.mixes:
        notes.append(
            f"The {'phases are' if recipe.phases else 'budget is'} not applied. `corpus plan` estimates the mix."
        )
    elif (budget := recipe.budget) and budget.tokens:
        supply, unit = Counter({source.name: source.tokens for source in sources}), recipe.unit
        wanted = {name: round(part * budget.tokens) for name, part in budget.given_shares.items()}
        notes.append(f"The budget is not applied. It takes {budget.tokens:,} of about {supply.total():,} {unit}.")
        if budget.tokens > supply.total():
            notes.append("The sources are likely to fall short of it.")
        notes += [
            f"Source {name} is likely to fall short of its share, {tokens:,} {unit}."
            for name, tokens in wanted.items()
            if tokens > supply[name]
        ]
    return notes
