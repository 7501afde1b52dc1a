"""Renders the dataset card from the manifest and the recipe, without reading any document."""

import itertools
import re
from pathlib import Path

import yaml
from markupsafe import Markup

from corpus_assets.outputs.registry import outputs_of
from corpus_assets.recipe.model import Recipe
from corpus_assets.release.layout import Json
from corpus_assets.release.manifest import (
    Manifest,
    OutputEntry,
)
from corpus_assets.release.mix_table import mix_tables
from corpus_assets.stages.provenance.jinja import render, render_text


def _plain(value: object) -> str:
    """Escape a value for Markdown. It uses character references, which work inside tables too, unlike backslashes."""
    if isinstance(value, Markup):
        return str(value)
    text = f"{value:,}" if isinstance(value, int) else re.sub(r"\s+", " ", str(value))
    return re.sub(r"[&<>\[\]`*|\\~$#]|(?<![^\W_])_|_(?![^\W_])|[\x00-\x1f\x7f-\x9f]", lambda m: f"&#{ord(m[0])};", text)


def recipe_text(settings: Json) -> str:
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, width=120)


def render_card(folder: Path, manifest: Manifest, recipe: Recipe) -> str:
    shown = recipe_text(manifest.settings)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", shown))])
    sections = []
    configs: list[Json] = []
    infos: list[Json] = []
    outputs = [(format, entry) for format, entry in outputs_of(manifest) if entry.parts]
    loadables = [format.dataset_info(folder, entry) for format, entry in outputs]
    # `datasets` reads all of a card's configs as one file type, so beside Parquet no other type gets one.
    has_parquet = any(entry.parts[0].file.endswith(".parquet") for _, entry in itertools.compress(outputs, loadables))
    suffix = ".parquet" if has_parquet else ""
    for (format, entry), loadable in zip(outputs, loadables, strict=True):
        config = None
        if loadable and entry.parts[0].file.endswith(suffix):
            config = _config_name(entry, [config["config_name"] for config in configs], manifest.phase_names)
            default = {"default": True} if entry.phase and not configs else {}
            configs.append({"config_name": config, "data_files": loadable[0]} | default)
            infos.append({"config_name": config} | loadable[1])
        text = ""
        if entry.phase or not manifest.phase_names:
            text = render_text(format.card, _plain, output=entry, first=Markup(entry.parts[0].file), config=config)
        elif config:
            text = f'`datasets.load_dataset` loads these as the config "{config}".'
        sections.append((entry, text.rstrip("\n"), format.row_heading))
    recipe_block = f"{fence}yaml\n{shown}{fence}"
    body = render(
        "card.md.jinja",
        _plain,
        release=manifest,
        mix=mix_tables(manifest.mix),
        recipe=recipe,
        sections=sections,
        recipe_block=recipe_block,
    )
    return f"---\n{yaml.safe_dump(_front_matter(manifest.name, configs, infos), sort_keys=False)}---\n\n{body}"


def _config_name(entry: OutputEntry, taken: list[str], phases: list[str]) -> str:
    """Name an output's config in `datasets`. The first output's is `default`, or its phase's name, or `heldouts`."""
    name = entry.phase or ("heldouts" if phases else "default")
    return entry.path.replace("/", "_") if name in taken else name


def _front_matter(name: str, configs: list[Json], infos: list[Json]) -> Json:
    """Return the card's YAML header, which lets `datasets.load_dataset` load outputs. The first is the default."""
    head = {"pretty_name": name, "task_categories": ["text-generation"]}
    if not configs:
        return head | {"viewer": False}  # the only Parquet files are provenance
    return head | {"configs": configs, "dataset_info": infos if len(infos) > 1 else infos[0]}
