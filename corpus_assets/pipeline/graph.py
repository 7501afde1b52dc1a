"""The steps that a recipe has, in order, and what one reports. Dagster needs no more, so this imports no stage."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field

from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.sections import Dedup
from corpus_assets.release.layout import Json


@dataclass(frozen=True)
class Step:
    name: str
    partitioned: bool
    description: str


@dataclass
class StepReport:
    """Values are numbers, strings, or lists of rows."""

    values: Json = field(default_factory=dict)
    by_partition: dict[str, Json] = field(default_factory=dict)
    verification: Json | None = None


_STEPS = [
    Step("raw_sources", True, "The input files, checksummed and cut into pieces. A partition is a bucket of pieces."),
    Step(
        "cleaned_text", True, "Each piece's records, read, cleaned, screened against benchmarks and signed for dedup."
    ),
    Step("dedup_clusters", False, "The documents that are copies of others, each with the twin that survives it."),
    Step("source_families", False, "Families of related documents: groups, joined by copies and by derivation."),
    Step("tokenizer", False, "The tokenizer: loaded, kept from the last release, or trained clear of the heldouts."),
    Step("document_tokens", True, "Each piece's token ids, named by the tokenizer that made them."),
    Step("family_splits", False, "The exact token budget, and whole families given to train, validation and test."),
    Step("token_binaries", True, "The release's token files. Key i owns the shards j with j mod partitions = i."),
    Step(
        "verification_report", False, "The release, checked from its written bytes. `latest` moves only if it passes."
    ),
]


def steps_of(recipe: Recipe) -> list[Step]:
    used = {
        "dedup_clusters": recipe.dedup != Dedup(),
        "source_families": recipe.split or recipe.trains_tokenizer,
        "tokenizer": recipe.tokenizer,
        "family_splits": recipe.split or recipe.budget,
    }
    return [step for step in _STEPS if used.get(step.name, True)]


def key_ranges(partitions: Iterable[int]) -> str:
    """Partitions as Dagster spells them: 000...003, 007."""
    groups = itertools.groupby(enumerate(sorted(set(partitions))), lambda pair: pair[1] - pair[0])
    runs = [[f"{key:03d}" for _, key in run] for _, run in groups]
    return ", ".join(f"{run[0]}...{run[-1]}" if len(run) > 1 else run[0] for run in runs)
