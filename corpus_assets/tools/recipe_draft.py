"""`corpus init`: a working, commented recipe for the files at hand."""

import json
import os
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from corpus_assets.cleaning.groups import Label, group_keys
from corpus_assets.ingest.documents import Tally, group_field, read_documents
from corpus_assets.ingest.pieces import pieces_of, spans_of
from corpus_assets.ingest.probe import leading_sample
from corpus_assets.ingest.source_files import list_sources
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.recipe.model import Recipe
from corpus_assets.tokenizer.settings import TokenizerSettings
from corpus_assets.tokenizer.trainer import train_up_to
from corpus_assets.tools.source_draft import survey

_BYTES_PER_TOKEN = 4
_SAMPLED_PIECES = 4
_TRIAL_BYTES = 2_000_000
_USUAL_VOCABULARY = 32768


@dataclass
class _Size:
    tokens: float = 0
    documents: float = 0


def draft_recipe(paths: list[str], encoding: str, folder: Path) -> str:
    """`folder` is where the recipe will be saved."""
    findings = survey(paths, encoding)
    sources = [finding.settings for finding in findings]
    texts = sum("token_ids" not in source for source in sources)
    stub = {"name": "draft", "sources": sources, "tokenizer": {"load": "any"}, "outputs": [{"format": "parquet"}]}
    recipe = Recipe.model_validate(stub)
    recipe._file = Path.cwd() / "recipe.yaml"
    size, trial = _measure(recipe)

    name = re.sub(r"\W", "_", sources[0]["name"] if len(sources) == 1 else "corpus")
    name = name if name[0].isalpha() else f"corpus_{name}"
    lines = [
        f"# About {size.tokens:,.0f} tokens in {size.documents:,.0f} documents. Paths start at this file's folder.",
        "# Check it with `corpus plan`, and run it with `corpus build`.",
        f"name: {_spelled(name)}",
        f"output: build/{name}",
        "seed: 1",
        f"partitions: {8 if size.tokens < 1e9 else 32}  # in Dagster; they never change the release",
        "sources:",
    ]
    for finding in findings:
        finding.settings["files"] = _relative(finding.settings["files"], folder)
        for number, (key, value) in enumerate(finding.settings.items()):
            remark = f"  # {ascii(finding.remarks[key])[1:-1]}" if key in finding.remarks else ""
            lines.append(f"  {'-' if number == 0 else ' '} {key}: {_spelled(value)}{remark}")
    if not texts:
        return "\n".join([*lines, "outputs:", "  - {format: parquet}  # other formats need each source's eos_id", ""])
    lines += [
        "# screen:  # benchmarks that must not be trained on",
        "#   - {files: HumanEval.jsonl.gz, fields: [prompt, canonical_solution]}",
        "dedup: {exact: true, near: true}",
    ]
    if texts < len(sources):
        lines.append("tokenizer: {load: PATH_OR_HUB_ID}  # name the one that made the token sources")
    else:
        lines.append(
            f"tokenizer: {{train: bpe, vocab_size: {_vocabulary_size(trial, size)}}}  # or {{load: PATH_OR_HUB_ID}}"
        )
    if size.documents >= 50:
        validation = min(int(float(f"{size.tokens * (0.01 if size.tokens > 1e7 else 0.05):.1g}")), 200_000_000)
        lines.append(f"split: {{validation: {validation:_}, test: {validation // 2:_}}}  # tokens, in whole families")
    shards = 1 if size.tokens < 1e6 or size.documents < 200 else 8 if size.tokens < 1e9 else 32
    return "\n".join(
        [*lines, "outputs:", f"  - {{format: megatron, shards: {shards}}}  # the world size must divide it", ""]
    )


def _spelled(value: Any) -> str:
    if isinstance(value, str) and not value.isprintable():
        return json.dumps(value)
    listed = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=10**9, sort_keys=False)
    return listed.strip()[1:-1]


def _relative(files: str | list[str], folder: Path) -> str | list[str]:
    if isinstance(files, list):
        return [str(_relative(file, folder)) for file in files]
    return files if "://" in files or os.path.isabs(os.path.expanduser(files)) else os.path.relpath(files, folder)


def _measure(recipe: Recipe) -> tuple[_Size, list[Ragged]]:
    """Also gives less text than the tokenizer's sample will hold: that of the smallest quarter of the groups."""
    size, trial = _Size(), []
    for source in list_sources(recipe):
        pieces = list(pieces_of(source, spans_of(source)))
        own, read = _Size(), 0.0
        groups: dict[int, list[bytes]] = defaultdict(list)
        for piece in pieces[:: max(len(pieces) // _SAMPLED_PIECES, 1)]:
            sample, share = leading_sample(piece)
            read += piece.size * share
            for documents in read_documents(sample, 2**32 - 1, _TRIAL_BYTES, Tally()):
                rows, field = documents.payload, group_field(source.settings)
                own.tokens += len(rows.values) / (1 if source.settings.pretokenized else _BYTES_PER_TOKEN)
                own.documents += int((rows.lengths > 0).sum())
                if not source.settings.pretokenized and own.tokens < 4 * _TRIAL_BYTES or not groups:
                    keys = (
                        [0] * len(rows)
                        if field is None
                        else group_keys(Label.of(documents.labels[field]), source.settings)[0].tolist()
                    )
                    for row, key in enumerate(keys):
                        if len(rows[row]):
                            groups[key or -len(groups)].append(rows[row][:100_000].tobytes())
        scale = sum(piece.size for piece in pieces) / max(read, 1)
        size.tokens, size.documents = size.tokens + own.tokens * scale, size.documents + own.documents * scale
        by_size = sorted(groups.values(), key=lambda texts: sum(map(len, texts)))
        chosen = by_size[::4] if len(by_size) >= 100 else by_size[: len(by_size) // 8 + 1]
        trial.append(Ragged.from_texts([text.decode(errors="ignore") for texts in chosen for text in texts]))
    return size, trial


def _vocabulary_size(trial: list[Ragged], size: _Size) -> int:
    filled = train_up_to(
        TokenizerSettings(train="bpe", vocab_size=_USUAL_VOCABULARY), lambda: trial
    ).tokenizer.get_vocab_size()
    if size.tokens > 2e7 and filled == _USUAL_VOCABULARY:
        return _USUAL_VOCABULARY
    return max(1 << (filled * 3 // 4).bit_length() - 1, 257)
