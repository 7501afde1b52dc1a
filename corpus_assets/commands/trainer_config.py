"""Writes the data settings of stock trainers for a release's current location, for `corpus trainer-config`."""

import os
import shlex
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml

from corpus_assets.errors import CorpusError
from corpus_assets.outputs.registry import indexed_output
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import SMALL
from corpus_assets.release.manifest import Manifest

_NEMO_TARGET = "nemo_automodel.components.datasets.llm.megatron_dataset.MegatronPretrainingConfig"


def default_cache(release: ReleaseFolder) -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "corpus-assets/indexes" / release.id


def blends(
    release: ReleaseFolder, phase: str | None, length: int, weighted: Collection[str], small: bool
) -> tuple[dict[str, list[str]], list[str]]:
    """Return each split's Megatron file prefixes for a phase, and the files that are too short for one sample.

    Those files are left out, since they break both trainers. In the `weighted` splits, each prefix comes after its
    token count. Several prefixes without weights give one epoch.
    """
    paths: dict[str, list[str]] = {}
    files = [part for entry in indexed_output(release) if entry.phase in (phase, None) for part in entry.parts]
    for name, split in [("train", "train"), ("validation", SMALL if small else "validation"), ("test", "test")]:
        parts = [part for part in files if part.split == split and part.tokens > length]
        for part in parts:
            weight = [str(part.tokens)] if name in weighted and len(parts) > 1 else []
            paths.setdefault(name, []).extend([*weight, str(release.folder / part.file).removesuffix(".bin")])
    if "train" not in paths:
        shard = f"train shard of phase {phase}" if phase else "train shard"
        raise CorpusError(f"--seq-length: no {shard} has more than {length:,} tokens; lower it")
    return paths, [part.file for part in files if part.tokens <= length]


def phase_heading(manifest: Manifest, name: str, length: int) -> str:
    tokens = next(phase.tokens for phase in manifest.mix if phase.name == name)
    return f"# Phase {name}: {tokens:,} tokens, or about {tokens // length:,} samples"


def megatron_arguments(release: ReleaseFolder, paths: dict[str, list[str]], length: int, cache: Path) -> str:
    """Format Megatron-LM's command-line arguments for a release's data and tokenizer."""
    flags = {"train": "--train-data-path", "validation": "--valid-data-path", "test": "--test-data-path"}
    lines = [[flags[name], *prefixes] for name, prefixes in paths.items()]
    lines += [["--data-cache-path", str(cache)], ["--seq-length", str(length)]]
    if release.manifest.tokenizer:
        lines.append(
            ["--tokenizer-type", "HuggingFaceTokenizer", "--tokenizer-model", str(release.folder / "tokenizer")]
        )
    else:
        lines.append(["--tokenizer-type", "NullTokenizer", "--vocab-size", str(_megatron_eod(release.manifest))])
    return "\n".join(map(shlex.join, lines))


def _megatron_eod(manifest: Manifest) -> int | None:
    """Return the id that Megatron 0.16 will use as end of document. NullTokenizer uses its `--vocab-size`."""
    if manifest.tokenizer:
        role = manifest.tokenizer.roles.get("eos_token")
        return role.id if role else None
    eos = manifest.framing.eos
    return eos if eos is not None and eos >= manifest.largest_id else manifest.largest_id + 1


def megatron_warnings(manifest: Manifest) -> list[str]:
    """Return warnings for cases where the printed tokenizer flags may give Megatron the wrong end-of-document id."""
    eos, eod, found = manifest.framing.eos, _megatron_eod(manifest), []
    if eod != eos:
        found.append(
            f"documents end with id {eos}, but Megatron's EOD will be {eod}, so --eod-mask-loss, "
            "--reset-position-ids and --reset-attention-mask will not see their ends"
        )
    if not manifest.tokenizer:
        found.append(
            "the NullTokenizer flags are for Megatron 0.16; with one that has --null-tokenizer-eod-id, pass "
            f"--vocab-size {max(manifest.largest_id, eos or 0) + 1} --null-tokenizer-eod-id {eos}"
        )
    return found


def nemo_settings(release: ReleaseFolder, paths: dict[str, list[str]], length: int, cache: Path) -> str:
    """Format NeMo AutoModel's YAML settings for a release's data."""

    def dataset(split: str) -> dict[str, Any]:
        described = {"_target_": _NEMO_TARGET, "paths": {split: paths[split]}, "splits_to_build": split}
        return described | {"seq_length": length, "index_mapping_dir": str(cache)}

    settings = {"dataset": dataset("train")}
    if "validation" in paths:
        settings["validation_dataset"] = dataset("validation") | {"trainer_limit_val_batches": 1.0}
    note = f"# The tokenizer is in {release.folder / 'tokenizer'!s:.1000}".replace("\n", " ") + "\n"
    text = yaml.safe_dump(settings, sort_keys=False, width=10**6).rstrip()
    return note + text if release.manifest.tokenizer else text
