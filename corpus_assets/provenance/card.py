"""The dataset card, from the manifest alone."""

import re
from pathlib import Path

import numpy as np
import yaml
from markupsafe import Markup

from corpus_assets.provenance.jinja import render
from corpus_assets.recipe.model import Recipe
from corpus_assets.release.layout import Json
from corpus_assets.release.manifest import (
    Manifest,
)


def _plain(value: object) -> str:
    """Makes every value literal in Markdown. Character references work inside tables too, unlike backslashes."""
    if isinstance(value, Markup):
        return str(value)
    text = f"{value:,}" if isinstance(value, int) else re.sub(r"\s+", " ", str(value))
    return re.sub(r"[&<>\[\]`*|\\~$#]|(?<![^\W_])_|_(?![^\W_])|[\x00-\x1f\x7f-\x9f]", lambda m: f"&#{ord(m[0])};", text)


def recipe_text(settings: Json) -> str:
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, width=120)


def render_card(folder: Path, manifest: Manifest, recipe: Recipe) -> str:
    shown = recipe_text(manifest.settings)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", shown))])
    body = render("card.md.jinja", _plain, release=manifest, recipe=recipe, recipe_block=f"{fence}yaml\n{shown}{fence}")
    return f"---\n{yaml.safe_dump(_front_matter(folder, manifest), sort_keys=False)}---\n\n{body}"


def _front_matter(folder: Path, manifest: Manifest) -> Json:
    """What `datasets.load_dataset` needs to load each Parquet output. The first is the default."""
    configs: list[Json] = []
    infos = []
    for output in manifest.outputs:
        if output.format == "parquet":
            name = output.path.replace("/", "_") if configs else "default"
            width = np.dtype(output.dtype).itemsize
            splits: list[Json] = []
            for split in dict.fromkeys(part.split for part in output.parts):
                rows = sum(part.rows for part in output.parts_in(split))
                tokens = sum(part.tokens for part in output.parts_in(split))
                splits.append({"name": split, "num_bytes": tokens * width + 4 * rows, "num_examples": rows})
            files = [{"split": split["name"], "path": f"{output.path}/{split['name']}-*.parquet"} for split in splits]
            configs.append({"config_name": name, "data_files": files})
            infos.append(
                {
                    "config_name": name,
                    "features": [{"name": "input_ids", "list": output.dtype}],
                    "splits": splits,
                    "download_size": sum((folder / part.file).stat().st_size for part in output.parts),
                    "dataset_size": sum(split["num_bytes"] for split in splits),
                }
            )
    head = {"pretty_name": manifest.name, "task_categories": ["text-generation"]}
    if not configs:
        return head | {"viewer": False}  # the only Parquet files are provenance
    return head | {"configs": configs, "dataset_info": infos if len(infos) > 1 else infos[0]}
