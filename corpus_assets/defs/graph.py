"""Lists the assets that a recipe has, and tells whether an edit has changed them."""

from corpus_assets.defs.asset import Asset
from corpus_assets.defs.assets.classifiers import classifier_assets
from corpus_assets.defs.assets.cleaned_text import cleaned_text
from corpus_assets.defs.assets.corpus_steps import corpus_step_assets
from corpus_assets.defs.assets.dedup_clusters import dedup_clusters
from corpus_assets.defs.assets.document_tokens import document_tokens
from corpus_assets.defs.assets.family_splits import family_splits
from corpus_assets.defs.assets.protected_text import protected_text
from corpus_assets.defs.assets.raw_sources import raw_sources
from corpus_assets.defs.assets.source_families import source_families
from corpus_assets.defs.assets.token_binaries import token_binaries
from corpus_assets.defs.assets.tokenizer import tokenizer
from corpus_assets.defs.assets.verification_report import verification_report
from corpus_assets.defs.sources import source_assets
from corpus_assets.pipeline.stages import stages_of
from corpus_assets.recipe.model import Recipe

RELOAD = "choose Reload definitions, and build again"
_ASSETS = [
    raw_sources,
    cleaned_text,
    dedup_clusters,
    protected_text,
    source_families,
    tokenizer,
    document_tokens,
    family_splits,
    token_binaries,
    verification_report,
]


def graph_of(recipe: Recipe) -> list[Asset]:
    """Return the assets of the stages that the recipe uses, each after those that it reads."""
    assets = {asset.name: asset for asset in [*_ASSETS, *classifier_assets(recipe), *corpus_step_assets(recipe)]}
    return [assets[name] for name, stage in stages_of(recipe).items() if stage.used(recipe)]


def outdated_graph(served: Recipe, now: Recipe) -> str | None:
    """Return a message if the recipe as it is now has other assets, edges or checks than Dagster has loaded."""
    changed = ", ".join(sorted({name for name, _ in _outline(now) ^ _outline(served)}))
    return f"{now.file}: it was edited, which changes the assets {changed}; {RELOAD}" if changed else None


def _outline(recipe: Recipe) -> set[tuple[str, str]]:
    """Return what a run's plan depends on: each asset's name with its key, its dependencies and its checks."""
    sources = {(source.key.path[-1], repr(source.key)) for source in source_assets(recipe)}
    return sources | {
        (asset.name, repr([asset.key(recipe), sorted(asset.deps(recipe)), sorted(asset.checks(recipe))]))
        for asset in graph_of(recipe)
    }
