"""Our loader against megatron-core's GPTDataset on the same files. Runs where torch and megatron-core are installed.

python -m benchmarks.loader_speed RELEASE
"""

import itertools
import os
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace

import torch
from megatron.core.datasets.blended_megatron_dataset_builder import BlendedMegatronDatasetBuilder
from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig

from corpus_assets.loader import TokenLoader
from corpus_assets.loader.torch import TokenDataset

_SAMPLES = 10_000


def tokens_per_second(samples: Iterable[object], context: int) -> float:
    started = time.perf_counter()
    count = sum(1 for _ in itertools.islice(samples, _SAMPLES))
    return count * context / (time.perf_counter() - started)


def main(release: Path) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    prefixes = [str(file.with_suffix("")) for file in sorted(release.glob("train/*.bin"))]
    for context in (4096, 8192):
        with tempfile.TemporaryDirectory() as cache:
            config = GPTDatasetConfig(
                random_seed=1,
                sequence_length=context,
                blend_per_split=[(prefixes, None), None, None],
                path_to_cache=cache,
                tokenizer=SimpleNamespace(eod=0, vocab_size=32768, unique_identifiers={"name": "release"}),
                reset_position_ids=False,
                reset_attention_mask=False,
                eod_mask_loss=False,
                create_attention_mask=False,
            )
            theirs = BlendedMegatronDatasetBuilder(GPTDataset, [None] * 3, lambda: True, config).build()[0]
            ours = TokenDataset(TokenLoader(release, context))
            megatron = max(tokens_per_second(map(theirs.__getitem__, range(len(theirs))), context) for _ in range(3))
            loader = max(tokens_per_second(ours, context) for _ in range(3))
        print(
            f"context {context}: GPTDataset {megatron / 1e6:.0f}, TokenDataset {loader / 1e6:.0f} M tokens/s "
            f"({loader / megatron:.1f}x)"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
