"""`corpus trainer-config`: the data settings of stock trainers, for wherever a release now lies."""

import os
import shlex
from pathlib import Path
from typing import Any

import yaml

from corpus_assets.errors import CorpusError
from corpus_assets.outputs.registry import indexed_output
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import SMALL

_NEMO_TARGET = "nemo_automodel.components.datasets.llm.megatron_dataset.MegatronPretrainingConfig"


def default_cache(release: ReleaseFolder) -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "corpus-assets/indexes" / release.id


def blends(release: ReleaseFolder, length: int, weighted: bool, small: bool) -> tuple[dict[str, list[str]], list[str]]:
    """Each split's prefixes; and those left out, since one that cannot fill a sample breaks both trainers."""
    paths: dict[str, list[str]] = {}
    output = indexed_output(release)
    for name, split in [("train", "train"), ("validation", SMALL if small else "validation"), ("test", "test")]:
        own = [part for part in output.parts_in(split) if part.tokens > length]
        for part in own:
            weight = [str(part.tokens)] * (weighted and name == "train" and len(own) > 1)
            paths.setdefault(name, []).extend([*weight, str(release.folder / part.file).removesuffix(".bin")])
    if "train" not in paths:
        raise CorpusError(f"--seq-length: no train shard has more than {length:,} tokens; lower it")
    return paths, [part.file for part in output.parts if part.tokens <= length]


def megatron_arguments(release: ReleaseFolder, paths: dict[str, list[str]], length: int, cache: Path) -> str:
    flags = {"train": "--train-data-path", "validation": "--valid-data-path", "test": "--test-data-path"}
    lines = [[flags[name], *prefixes] for name, prefixes in paths.items()]
    lines += [["--data-cache-path", str(cache)], ["--seq-length", str(length)]]
    if release.manifest.tokenizer:
        lines.append(
            ["--tokenizer-type", "HuggingFaceTokenizer", "--tokenizer-model", str(release.folder / "tokenizer")]
        )
    else:
        lines.append(["--tokenizer-type", "NullTokenizer", "--vocab-size", str(release.manifest.largest_id + 1)])
    return "\n".join(map(shlex.join, lines))


def nemo_settings(release: ReleaseFolder, paths: dict[str, list[str]], length: int, cache: Path) -> str:
    def dataset(split: str) -> dict[str, Any]:
        described = {"_target_": _NEMO_TARGET, "paths": {split: paths[split]}, "splits_to_build": split}
        return described | {"seq_length": length, "index_mapping_dir": str(cache)}

    settings = {"dataset": dataset("train")}
    if "validation" in paths:
        settings["validation_dataset"] = dataset("validation") | {"trainer_limit_val_batches": 1.0}
    note = f"# The tokenizer is in {release.folder / 'tokenizer'!s:.1000}".replace("\n", " ") + "\n"
    return note * bool(release.manifest.tokenizer) + yaml.safe_dump(settings, sort_keys=False, width=10**6).rstrip()
