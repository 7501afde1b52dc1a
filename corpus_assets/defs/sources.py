"""Defines the source assets (input files, screens, tokenizers), and observes them so the UI marks what is stale."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import dagster as dg

from corpus_assets.defs import tags
from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.inputs import Inputs
from corpus_assets.pipeline.stage import ExampleFiles, Outside
from corpus_assets.readers.file_list import patterns_of
from corpus_assets.readers.files import InputFile
from corpus_assets.recipe.file import load_recipe
from corpus_assets.recipe.model import Recipe
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.stages.classifiers.declared import classifiers_of

_LOCAL_SECONDS, _REMOTE_SECONDS = 30, 600


class SourceAsset(NamedTuple):
    """An external asset that stands for files that a build reads."""

    key: dg.AssetKey
    description: str
    files: str
    state: Callable[[Inputs], Any]  # returns a value that changes when the files do


def _stamps(files: list[InputFile]) -> list[tuple[object, ...]]:
    return [(file.name, file.stamp, file.index and file.index.stamp) for file in files]


def input_assets(recipe: Recipe) -> list[SourceAsset]:
    """Return a source asset for each of the recipe's sources that is not fed by a user's own asset."""
    return [
        SourceAsset(
            dg.AssetKey([recipe.name, "sources", source.name]),
            "Input files that hold " + ("token ids." if source.pretokenized else "text."),
            source.release or ", ".join(patterns_of(source.files)[:20]),
            partial(lambda code, inputs: inputs.sources[code].watched_stamps(), code),
        )
        for code, source in enumerate(recipe.sources)
        if not source.asset
    ]


def screen_assets(recipe: Recipe) -> list[SourceAsset]:
    """Return a source asset for each screen, and one for any tokenizer that `clean.trash` names."""
    screens = [
        SourceAsset(
            dg.AssetKey([recipe.name, "screens", f"screen_{number}"]),
            "A benchmark or older heldouts that must not be trained on.",
            ", ".join(screen.files[:20]),
            partial(lambda number, inputs: _stamps(inputs.screens[number][1]), number),
        )
        for number, screen in enumerate(recipe.screen)
    ]
    if (trash := recipe.clean.trash) and trash.named_tokenizer:
        key, description = (
            dg.AssetKey([recipe.name, "trash_tokenizer_files"]),
            "The tokenizer that the trash filter counts with.",
        )
        screens.append(SourceAsset(key, description, trash.tokenizer, lambda inputs: inputs.ingredients["trash"]))
    return screens


def example_assets(recipe: Recipe) -> list[SourceAsset]:
    """Return a source asset for each classifier that learns from files."""

    def stamps(name: str, inputs: Inputs) -> list[Any]:
        return [_stamps(source.files) for source in inputs.examples[name]]

    return [
        SourceAsset(
            dg.AssetKey([recipe.name, "examples", classifier.name]),
            "The examples that a classifier learns from.",
            ", ".join(patterns[:20]),
            partial(stamps, classifier.name),
        )
        for classifier in classifiers_of(recipe)
        if (patterns := sum(classifier.train.example_files.values(), ()))
    ]


def tokenizer_assets(recipe: Recipe) -> list[SourceAsset]:
    """Return the source asset of the tokenizer that the recipe loads, or an empty list if it loads none."""
    if not (recipe.tokenizer and recipe.tokenizer.load):
        return []
    key, description = dg.AssetKey([recipe.name, "tokenizer_files"]), "The tokenizer that the recipe loads."
    return [SourceAsset(key, description, recipe.tokenizer.load, lambda inputs: inputs.ingredients["tokenizer"])]


def exclusion_assets(recipe: Recipe) -> list[SourceAsset]:
    """Return the source asset of the files that `exclude` names, or an empty list if it names none."""
    files = ", ".join(given for _, given in recipe.exclude if isinstance(given, str))
    key, description = dg.AssetKey([recipe.name, "exclusion_files"]), "The groups and uids that no release may hold."
    return [SourceAsset(key, description, files, lambda inputs: inputs.exclusions.digest)] if files else []


def source_assets(recipe: Recipe) -> list[SourceAsset]:
    kinds = [input_assets, screen_assets, example_assets, tokenizer_assets, exclusion_assets]
    return [asset for assets_of in kinds for asset in assets_of(recipe)]


def outside_keys(recipe: Recipe, outside: Outside | ExampleFiles) -> list[dg.AssetKey]:
    """Return the keys of the assets that stand for something that a stage reads from outside the build."""
    if isinstance(outside, ExampleFiles):
        return [asset.key for asset in example_assets(recipe) if asset.key.path[-1] == outside.classifier]
    assets_of = {
        Outside.SOURCES: input_assets,
        Outside.SCREENS: screen_assets,
        Outside.TOKENIZER: tokenizer_assets,
        Outside.EXCLUSIONS: exclusion_assets,
    }
    keys = [asset.key for asset in assets_of[outside](recipe)]
    if outside is Outside.SOURCES:
        keys += [dg.AssetKey(source.asset) for source in recipe.sources if source.asset]
    return keys


def source_specs(recipe: Recipe) -> list[dg.AssetSpec]:
    return [
        dg.AssetSpec(
            asset.key,
            description=asset.description,
            metadata={"files": dg.MetadataValue.text(asset.files)},
            group_name=recipe.name,
        )
        for asset in source_assets(recipe)
    ]


def changed_sources(inputs: Inputs, instance: dg.DagsterInstance) -> Iterator[dg.AssetMaterialization]:
    """Yield a materialization for each source asset that has changed since its last one, by listing its files.

    Dagster's stale marks follow the materializations of an external asset, and not its observations.
    """
    for source in source_assets(inputs.recipe):
        version = fingerprint(source.state(inputs))
        event = instance.get_latest_materialization_event(source.key)
        last = event and event.asset_materialization
        if not (last and (last.tags or {}).get(tags.DATA_VERSION) == version):
            yield dg.AssetMaterialization(source.key, tags={tags.DATA_VERSION: version})


def source_sensor(recipe: Recipe) -> dg.SensorDefinition:
    """Create a sensor that observes the source assets between runs. It starts no build."""

    def tick(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        try:
            inputs = Inputs(load_recipe(recipe.file), sampled=True)
            changes = list(changed_sources(inputs, context.instance))
            sources = inputs.sources
        except (CorpusError, OSError) as error:
            return dg.SensorResult(skip_reason=f"The inputs cannot be listed: {error}")
        changed = ", ".join(change.asset_key.to_user_string() for change in changes)
        count = sum(len(source.files) + source.unseen for source in sources)
        size = round(sum(sum(file.size for file in source.files) / source.seen_share for source in sources))
        seen = (
            f"Input files: {count:,}, of {'about ' if any(source.unseen for source in sources) else ''}{size:,} bytes. "
        )
        seen += f"Changed: {changed}. This sensor starts no build." if changes else "No change since the last look."
        return dg.SensorResult(asset_events=changes, skip_reason=seen)

    return dg.SensorDefinition(
        name=f"{recipe.name}_sources",
        description="Notices changed input files, so that the assets made from them are marked as unsynced.",
        evaluation_fn=tick,
        minimum_interval_seconds=_REMOTE_SECONDS if recipe.has_remote_files else _LOCAL_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
